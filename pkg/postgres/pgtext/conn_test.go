package pgtext_test

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func connect(t *testing.T, url string) (run func(statements ...pgtext.Statement) ([]pgtext.Result, error)) {
	conn, err := pgtext.Connect(t.Context(), url, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return func(statements ...pgtext.Statement) ([]pgtext.Result, error) {
		return conn.Run(t.Context(), statements...)
	}
}

func TestRowsNeverComeWithOldColumns(t *testing.T) {
	run, sql := connect(t, pgtest.URL(t)), pgtext.SQL
	for _, name := range []string{"a", "b"} {
		results, err := run(sql("begin"), sql("declare c cursor for select 1 as "+name), sql("fetch c"), pgtext.Commit)
		if err != nil || results[2].Fields[0].Name != name {
			t.Fatalf("cursor of %s: %v %v", name, results, err)
		}
	}
	if _, err := run(
		sql("create table t as select 1 as a"),
		sql("select * from t"),
		sql("alter table t rename a to b"),
	); err != nil {
		t.Fatal(err)
	}
	if results, err := run(sql("select * from t")); pgtext.QueryFault(err) == nil {
		t.Errorf("after a rename: %v %v", results, err)
	}
}

// The reader sees the batch closed and empty, so the late receipt must not join it.
func TestWhatAnUndoneTransactionReadStillBindsOthers(t *testing.T) {
	url, sql := pgtest.URL(t), pgtext.SQL
	late, closer, reader := connect(t, url), connect(t, url), connect(t, url)
	must := func(_ []pgtext.Result, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const begin = "begin isolation level serializable"
	must(late(sql("create table batch as select true as open"), sql("create table receipts (n int)")))
	must(late(sql(begin), sql("select open from batch")))
	must(closer(sql(begin), sql("update batch set open = false"), pgtext.Commit))
	must(
		reader(
			sql(begin+" read only"),
			pgtext.Mark,
			sql("select open, (select count(*) from receipts) from batch"),
			pgtext.Undo,
			pgtext.Commit,
		),
	)
	if _, err := late(sql("insert into receipts values (1)"), pgtext.Commit); pgtext.QueryFault(err) == nil ||
		pgtext.QueryFault(err).Code != "40001" {
		t.Errorf("the late receipt: %v", err)
	}
}
