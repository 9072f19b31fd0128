package pgtext_test

import (
	"reflect"
	"strconv"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func TestConn(t *testing.T) {
	conn, err := pgtext.ConnectForTools(t.Context(), pgtest.URL(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	run := func(t *testing.T, statements ...pgtext.Statement) []pgtext.Result {
		t.Helper()
		results, err := conn.Run(t.Context(), statements...)
		if err != nil {
			t.Fatal(err)
		}
		return results
	}

	t.Run("any text survives an array and a record", func(t *testing.T) {
		for _, text := range []string{"", "NULL", ` a, (b) {c} `, `"q" \ \\`, "two\nlines", "naïve 😀"} {
			row := run(t, pgtext.SQL("select row(a[1], a[2]) from (select $1::text[]) s (a)", pgtext.ArrayLiteral([]any{text, nil})))[0].Rows[0]
			if got, err := pgtext.ParseRecord(row[0]); err != nil || !reflect.DeepEqual(got, [][]byte{[]byte(text), nil}) {
				t.Errorf("%q came back as %q, %v", text, got, err)
			}
		}
	})
	t.Run("a failure keeps the results before it, and can be run again", func(t *testing.T) {
		for range 2 {
			results, err := conn.Run(t.Context(), pgtext.SQL("select 1"), pgtext.SQL("select 1 / $1::int", "0"), pgtext.SQL("select 3"))
			if len(results) != 1 || pgtext.QueryFault(err) == nil {
				t.Fatalf("got %d results and %v", len(results), err)
			}
		}
		run(t, pgtext.SQL("select 3"))
	})
	t.Run("a deferred constraint fails the batch", func(t *testing.T) {
		run(t, pgtext.SQL("create table once (n int unique deferrable initially deferred)"))
		if _, err := conn.Run(t.Context(), pgtext.SQL("insert into once values (1), (1)")); pgtext.QueryFault(err) == nil {
			t.Fatalf("got %v", err)
		}
	})
	t.Run("rows past the limit are counted and not kept", func(t *testing.T) {
		result := run(t, pgtext.Statement{SQL: "select 'abcd' from generate_series(1, 100)", MaxBytes: 9})[0]
		if !result.Cut || result.Count != 100 || len(result.Rows) != 2 {
			t.Fatalf("got %+v", result)
		}
	})
	t.Run("statements past the limit run unprepared, and then it starts afresh", func(t *testing.T) {
		var batch []pgtext.Statement
		for n := range 1100 {
			batch = append(batch, pgtext.SQL("select "+strconv.Itoa(n)))
		}
		results := run(t, append(batch, pgtext.SQL("select count(*) from pg_prepared_statements"))...)
		if last, prepared := string(results[1099].Rows[0][0]), string(results[1100].Rows[0][0]); last != "1099" ||
			prepared != "400" {
			t.Fatalf("the last gave %s, with %s prepared", last, prepared)
		}
		if prepared := string(run(t, pgtext.SQL("select count(*) from pg_prepared_statements"))[0].Rows[0][0]); prepared != "1" {
			t.Fatalf("%s are prepared, want a fresh start", prepared)
		}
	})
	t.Run("a lost session is not the statement's fault", func(t *testing.T) {
		_, err := conn.Run(t.Context(), pgtext.SQL("select pg_terminate_backend(pg_backend_pid())"))
		if err == nil || pgtext.QueryFault(err) != nil || !conn.Closed() {
			t.Fatalf("got %v, closed: %v", err, conn.Closed())
		}
	})
}
