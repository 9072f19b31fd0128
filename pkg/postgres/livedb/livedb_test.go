package livedb_test

import (
	"context"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

func TestNothingPassesFromOneCallToTheNext(t *testing.T) {
	url := pgtest.URL(t)
	pool := livedb.New(func(context.Context) (string, error) { return url, nil })
	defer pool.CloseIdle()
	begin, litter := pgtext.SQL("begin"), pgtext.SQL("select set_config('app.user', 'ann', false), pg_advisory_lock(1)")
	for name, tc := range map[string]struct {
		trips [][]pgtext.Statement
		fails bool
	}{
		"a commit":            {trips: [][]pgtext.Statement{{begin, litter, pgtext.SQL("create temp table t ()"), pgtext.Commit}}},
		"a prepared one":      {trips: [][]pgtext.Statement{{begin, pgtext.SQL("prepare mine as select"), pgtext.Commit}}},
		"work after a commit": {trips: [][]pgtext.Statement{{begin, pgtext.Commit}, {litter}}},
		"an undone prepare":   {trips: [][]pgtext.Statement{{begin, pgtext.Mark, pgtext.SQL("prepare mine as select"), pgtext.Undo, pgtext.Commit}}},
		"an undo": {trips: [][]pgtext.Statement{{
			pgtext.SQL("begin read only"), pgtext.Mark, litter, pgtext.SQL("listen news"),
			pgtext.SQL("declare kept cursor with hold for select 1"), pgtext.SQL("set role pg_monitor"),
			pgtext.Undo, pgtext.Commit,
		}}},
		"a commit that fails": {fails: true, trips: [][]pgtext.Statement{{
			begin, litter, pgtext.SQL("create temp table t (n int unique deferrable initially deferred)"),
			pgtext.SQL("insert into t values (1), (1)"), pgtext.Commit,
		}}},
	} {
		// This takes the one session every time, and gives it back before it returns.
		conn, done, err := pool.TakeApart(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, trip := range tc.trips {
			if results, err := conn.Run(t.Context(), trip...); (err != nil) != tc.fails ||
				err == nil && len(results) != len(trip) {
				t.Errorf("%s: %d results, and %v", name, len(results), err)
			}
		}
		done()
		again, done, err := pool.TakeApart(t.Context())
		if err != nil || again != conn {
			t.Fatalf("%s: the session was not kept: %v", name, err)
		}
		left, err := again.Run(t.Context(), pgtext.SQL(`select concat(current_setting('app.user', true), to_regclass('t'),
			nullif(current_user, session_user), (select min(name) from pg_cursors where is_holdable), (select min(c) from pg_listening_channels() c),
			(select min(objid::int) from pg_locks where locktype = 'advisory'), (select min(name) from pg_prepared_statements where from_sql))`))
		if done(); err != nil || len(left[0].Rows[0][0]) > 0 {
			t.Errorf("%s left something: %v %v", name, left, err)
		}
	}
}
