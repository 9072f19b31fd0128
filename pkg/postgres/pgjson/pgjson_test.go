package pgjson_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// echo returns a function that passes a value to Postgres as a type, and encodes what comes back.
func echo(t *testing.T, numericAsText bool) func(value any, sqlType string) string {
	settings := map[string]string{"DateStyle": "ISO"}
	settings["TimeZone"] = "Asia/Tokyo"
	conn, err := pgtext.Connect(t.Context(), pgtest.URL(t), settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return func(value any, sqlType string) string {
		results, err := conn.Run(
			t.Context(),
			pgtext.Statement{SQL: "select $1::" + sqlType, Args: [][]byte{pgjson.Argument(value, sqlType == "jsonb")}},
		)
		if err != nil {
			return err.Error()
		}
		text, err := pgjson.Encoder{
			Conn:          conn,
			NumericAsText: numericAsText,
		}.Value(
			t.Context(),
			results[0].Fields[0].DataTypeOID,
			results[0].Rows[0][0],
		)
		if err != nil {
			return err.Error()
		}
		return text
	}
}

func TestValues(t *testing.T) {
	plain, forScripts := echo(t, false), echo(t, true)
	for _, tc := range []struct{ given, sqlType, want, script string }{
		{`5.0`, "int", `5`, `5`}, {`1e2`, "bigint", `100`, `100`}, {`null`, "jsonb", `null`, `null`},
		{`""`, "text", `""`, `""`},
		{`9007199254740993`, "bigint", `9007199254740993`, `"9007199254740993"`}, {`10.50`, "numeric", `10.50`, `"10.50"`},
		{`1e-7`, "numeric", `0.0000001`, `"0.0000001"`}, {`"NaN"`, "float8", `"NaN"`, `"NaN"`},
		{`"a"`, "jsonb", `"a"`, `"a"`},
		{`[[1.5],[null]]`, "numeric[]", `[[1.5],[null]]`, `[["1.5"],[null]]`},
		{`[{"a":1}]`, "json[]", `[{"a":1}]`, `[{"a":1}]`},
		{`"2026-03-31T00:00:00Z"`, "timestamptz", `"2026-03-31T09:00:00+09:00"`, `"2026-03-31T09:00:00+09:00"`},
		{`"[0:1]={1,2}"`, "int[]", `[1,2]`, `[1,2]`}, {`"{[1,3)}"`, "int4multirange", `"{[1,3)}"`, `"{[1,3)}"`},
	} {
		value, _ := exact.Parse(tc.given)
		if got, script := plain(value, tc.sqlType), forScripts(value, tc.sqlType); got != tc.want || script != tc.script {
			t.Errorf("%v gives %s, and %s for a script", tc, got, script)
		}
	}
}

func TestValuesSurvivePostgres(t *testing.T) {
	through := echo(t, false)
	text := rapid.OneOf(rapid.StringMatching(`[^\x00]{0,8}`), rapid.StringMatching(`(NULL|null|[{}",\\ '\n]){0,3}`))
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		number := json.Number(rapid.StringMatching(`-?(0|[1-9]\d{0,40})(\.\d{1,40})?(e-?\d{1,2})?`).Draw(t, "number"))
		for sqlType, value := range map[string]any{
			"text": a, "text[]": []any{a, nil, b}, "varchar[]": []any{[]any{a}, []any{b}}, "numeric": number,
			"numeric[]": []any{number}, "jsonb": map[string]any{a: []any{b, number}},
		} {
			got := through(value, sqlType)
			if back, err := exact.Parse(got); err != nil || !exact.Equal(back, value) {
				t.Fatalf("the %s %s came back as %s", sqlType, exact.String(value), got)
			}
		}
	})
}
