package store

import (
	"archive/zip"
	"fmt"
	"io"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestReplicasMigrateAndWorkTogetherOnEveryRoute(t *testing.T) {
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		const replicas, each = 10, 10
		ctx, url := t.Context(), reach(pgtest.URL(t))
		var all errgroup.Group
		for replica := range replicas {
			all.Go(func() error {
				s, err := Open(ctx, url)
				if err != nil {
					return err
				}
				defer s.Close()
				for i := range each {
					run := AddRunParams{ID: fmt.Sprint(replica, "/", i), Project: "p", Agent: "a", Caller: []byte("{}")}
					if err := s.Transact(ctx, func(q *Queries) error { _, err := q.AddRun(ctx, run); return err }); err != nil {
						return err
					}
				}
				return s.Dump(ctx, zip.NewWriter(io.Discard))
			})
		}
		if err := all.Wait(); err != nil {
			t.Fatal(err)
		}
		s, err := Connect(ctx, url)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		var runs, repeated, locks int
		err = s.pool.QueryRow(ctx, `select (select count(*) from runs),
			(select count(*) - count(distinct version_id) from goose_db_version),
			(select count(*) from pg_locks where locktype = 'advisory')`).Scan(&runs, &repeated, &locks)
		if err != nil || runs != replicas*each || repeated != 0 || locks != 0 {
			t.Errorf("%d runs, %d repeated migrations, %d locks held, %v", runs, repeated, locks, err)
		}
	})
}
