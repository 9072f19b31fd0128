// Package pooler tells a connection to Postgres from one to a pooler such as PgBouncer, behind which each
// transaction may reach another session.
package pooler

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Between reports whether a pooler stands between a connection and its server. A pooler makes up the
// process id that it gives a client, since cancel requests must come to itself.
func Between(ctx context.Context, conn *pgconn.PgConn) (bool, error) {
	results, err := conn.Exec(ctx, "select pg_catalog.pg_backend_pid()").ReadAll()
	if err != nil {
		return false, err
	}
	return string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(conn.PID()), 10), nil
}

// Allow makes a pool work behind a pooler, where it then names no statement. The first connection finds out.
func Allow(cfg *pgxpool.Config) {
	var pooled atomic.Pointer[bool]
	cfg.BeforeConnect = func(ctx context.Context, next *pgx.ConnConfig) error {
		if pooled.Load() == nil {
			conn, err := pgconn.ConnectConfig(ctx, next.Config.Copy())
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close(ctx) }()
			found, err := Between(ctx, conn)
			if err != nil {
				return err
			}
			pooled.Store(&found)
		}
		if *pooled.Load() {
			next.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		return nil
	}
}
