package pooler_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pooler"
)

// Connections that open together each find the pooler, and none of them may reach a caller.
func TestANewPoolServesABurstOnEveryRoute(t *testing.T) {
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		url := reach(pgtest.URL(t))
		for _, size := range [][2]int32{{0, 1}, {1, 1}, {0, 8}, {8, 8}} {
			cfg, err := pgxpool.ParseConfig(url)
			if err != nil {
				t.Fatal(err)
			}
			cfg.MinConns, cfg.MaxConns = size[0], size[1]
			pooler.Allow(cfg)
			pool, err := pgxpool.NewWithConfig(t.Context(), cfg)
			if err != nil {
				t.Fatal(err)
			}
			var queries errgroup.Group
			for n := range 64 {
				queries.Go(func() error { return pool.QueryRow(t.Context(), "select $1::int", n).Scan(new(int)) })
			}
			if err := queries.Wait(); err != nil {
				t.Errorf("with %d to %d connections: %v", size[0], size[1], err)
			}
			pool.Close()
		}
	})
}
