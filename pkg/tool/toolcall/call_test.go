package toolcall_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const credit = `insert into credits values (@id, @amount)`

func TestSQLTools(t *testing.T) {
	echo := sqlTool(`select @id::text as id`)
	schema := func(text string) bundle.Tool {
		return with(echo, func(t *bundle.Tool) { t.Input = json.RawMessage(text) })
	}
	bound := func(field string) bundle.Tool {
		return with(echo, func(t *bundle.Tool) { t.Bind = map[string]string{"id": field} })
	}
	guarded := with(
		sqlTool(`insert into credits values ('A', 1)`, `update accounts set balance = 0 where id = @id returning id`),
		func(t *bundle.Tool) {
			t.SQL[1].ExpectRows, t.SQL[1].Error = new(int64(1)), "No such account."
		},
	)
	newWorld(t).check(t, map[string]callCase{
		"not JSON":       {echo, `{"id":`, `invalid not JSON`, ""},
		"not an object":  {echo, `["A"]`, `invalid must be a JSON object`, ""},
		"the wrong type": {echo, `{"id":1}`, `invalid want string`, ""},
		"out of range":   {echo, `{"amount":1e31}`, `invalid maximum`, ""},
		"too large": {
			echo,
			`{"id":"` + strings.Repeat("x", toolcall.MaxArguments) + `"}`,
			`invalid limit of 256 KiB`,
			"",
		},
		"required":       {schema(`{"required":["id"]}`), `{}`, `invalid missing property`, ""},
		"absent is null": {echo, ``, `ok [{"id":null}]`, ""},
		"null takes the default": {
			schema(`{"properties":{"id":{"type":"string","default":"B"}}}`),
			`{"id":null}`,
			`ok [{"id":"B"}]`,
			"",
		},
		"text stays text":        {echo, `{"id":"'; drop table credits; --"}`, `ok [{"id":"'; drop table credits; --"}]`, ""},
		"a NUL is the model's":   {echo, `{"id":"a\u0000"}`, `error invalid byte sequence`, ""},
		"bind beats the model":   {bound("account"), `{"id":"B"}`, `ok [{"id":"A"}]`, ""},
		"bind needs its field":   {bound("branch"), `{"id":"B"}`, `broken the caller has no branch`, ""},
		"money is exact":         {sqlTool(credit), `{"id":"A","amount":12345678901234567.89}`, `ok []`, "12345678901234567.89"},
		"expect_rows met":        {guarded, `{"id":"A"}`, `ok [{"id":"A"}]`, "1"},
		"expect_rows rolls back": {guarded, `{"id":"Z"}`, `error No such account.`, ""},
		"a later step rolls back": {
			sqlTool(credit, `update accounts set balance = -1`),
			`{"id":"A","amount":1}`,
			`error check constraint`,
			"",
		},
		"a deferred constraint":    {sqlTool(credit), `{"id":"Z","amount":1}`, `error foreign key`, ""},
		"a raise is for the model": {sqlTool(`do $$ begin raise 'Closed today.'; end $$`), ``, `error Closed today.`, ""},
		"a missing table":          {sqlTool(credit, `select from acounts`), `{"id":"A","amount":1}`, `broken does not exist`, ""},
		"a lost connection": {
			sqlTool(credit, `select pg_terminate_backend(pg_backend_pid())`),
			`{"id":"A","amount":1}`,
			`broken terminating`,
			"",
		},
		"read_only holds": {
			with(sqlTool(credit), func(t *bundle.Tool) { t.ReadOnly = true }),
			`{"id":"A"}`,
			`broken read-only`,
			"",
		},
	})
}

func TestAModelSeesOnlyItsOwnToolsAndArguments(t *testing.T) {
	tool := with(sqlTool("select 1"), func(t *bundle.Tool) { t.Bind = map[string]string{"id": "account"} })
	run := newRun(t, nil, bundle.Bundle{Tools: []bundle.Tool{tool}})
	if spec := run.Toolbox.Specs(run.Tools)[0].GetInputSchema(); strings.Contains(spec, `"id"`) ||
		!strings.Contains(spec, `"amount"`) {
		t.Errorf("the model is shown %s", spec)
	}
	run.Tools = []string{"other"}
	expect(t, play(t, run, "tool", ""), `invalid There is no tool named "tool"`)
}

func TestResultsAreNaturalJSON(t *testing.T) {
	cases := map[string]callCase{"repeated names": {tool: sqlTool(`select 1 as a, 2 as a`), want: `ok [{"a":1,"a_2":2}]`}}
	for expression, want := range map[string]string{
		`null`: `null`, `true`: `true`, `9007199254740993`: `9007199254740993`, `10.50`: `10.50`, `0.1::float8`: `0.1`,
		`'NaN'::numeric`: `"NaN"`, `'-Infinity'::float8`: `"-Infinity"`, `5::cents`: `5`, `'calm'::mood`: `"calm"`,
		`'é<"{x}'`: `"é<\"{x}"`, `'{x}'::char(3)`: `"{x}"`, `'\x00ff'::bytea`: `"\\x00ff"`, `'10.0.0.1'::inet`: `"10.0.0.1"`,
		`'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid`: `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`,
		`date '2026-03-31'`:                            `"2026-03-31"`, `time '09:30'`: `"09:30:00"`,
		`interval '1 day'`:                  `"1 day"`,
		`timestamp '2026-03-31 09:30:00.5'`: `"2026-03-31T09:30:00.5"`,
		`timestamptz '2026-03-31 09:30+02'`: `"2026-03-31T07:30:00Z"`,
		`'infinity'::timestamptz`:           `"infinity"`, `'{"a": [1.10]}'::jsonb`: `{"a":[1.10]}`, `'[ 1 ]'::json`: `[1]`,
		`int4range(1, 3)`: `"[1,3)"`,
		`'{}'::int[]`:     `[]`, `array[[1,2],[3,null]]`: `[[1,2],[3,null]]`, `array['a,b','NULL','']`: `["a,b","NULL",""]`,
		`array['calm'::mood]`: `["calm"]`, `array[5::cents]`: `[5]`, `array['{"a":1}'::jsonb]`: `[{"a":1}]`,
		`array[true]`: `[true]`,
	} {
		cases[expression] = callCase{tool: sqlTool("select " + expression + " as v"), want: `ok [{"v":` + want + `}]`}
	}
	newWorld(t).check(t, cases)
}

func TestALargeResultSaysThatItWasCut(t *testing.T) {
	w := newWorld(t)
	for want, tools := range map[string][]bundle.Tool{
		"of 50000 rows": {
			sqlTool(`select n from generate_series(1, 50000) n`), sqlTool(`select null as n from generate_series(1, 50000)`),
			scriptTool(`return db.query("select n from generate_series(1, 50000) n")`),
		},
		"Only the start": {sqlTool(`select repeat('é"', 100000)`), scriptTool(`return {text: '\u2028"'.repeat(100000)}`)},
	} {
		for _, tool := range tools {
			result := playOnce(t, w, tool, "").GetResult()
			if note, _ := exact.Object(result)["truncated"].(string); len(result) > toolcall.MaxResult ||
				!strings.Contains(note, want) {
				t.Errorf("%v gave %d bytes and the note %q, want %q", tool.Body, len(result), note, want)
			}
		}
	}
}

func TestTheSessionAppliesToToolsAndFacts(t *testing.T) {
	w := newWorld(t)
	session := bundle.Database{Role: "teller", Settings: map[string]string{"app.user": "caller.user"}}
	policy := bundle.Policy{
		Name:  "p",
		Tools: []string{"tool"},
		Facts: map[string]bundle.Query{"n": query("select count(*) from accounts")},
		Deny:  "facts.n != 1",
	}
	for want, tool := range map[string]bundle.Tool{
		`ok [{"id":"A"}]`:          sqlTool(`select id from accounts`),
		`ok ["A"]`:                 scriptTool(`return db.query("select id from accounts").map(row => row.id)`),
		`broken permission denied`: sqlTool(`delete from accounts`),
		`error row-level security`: sqlTool(`insert into accounts values ('C', 'bob', 0)`),
	} {
		run := newRun(t, w, bundle.Bundle{Tools: []bundle.Tool{tool}, Policies: []bundle.Policy{policy}, Database: session})
		expect(t, play(t, run, "tool", ""), want)
		run.Caller = nil
		expect(t, play(t, run, "tool", ""), "broken the caller has no user")
	}
	// The same connection is lent again.
	expect(
		t,
		playOnce(t, w, sqlTool(`select count(*), current_setting('app.user') as u from accounts`), ""),
		`ok [{"count":2,"u":""}]`,
	)
}

// BenchmarkCall sets a warm script beside the sql tool that does the same.
func BenchmarkCall(b *testing.B) {
	w := newWorld(b)
	const sql = `select id, owner from accounts where id = @id`
	for name, tool := range map[string]bundle.Tool{"sql": sqlTool(sql), "script": scriptTool(`return db.query("` + sql + `")`)} {
		b.Run(name, func(b *testing.B) {
			run := newRun(b, w, bundle.Bundle{Tools: []bundle.Tool{tool}})
			play(b, run, "tool", `{"id":"A"}`)
			for b.Loop() {
				run.Calls = nil
				expect(b, play(b, run, "tool", `{"id":"A"}`), `ok [{"id":"A","owner":"ann"}]`)
			}
		})
	}
}
