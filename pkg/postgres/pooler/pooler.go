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

// Allow makes a pool work behind a pooler, where it then names no statement. The connection that finds
// out was made to name them, so it is replaced.
func Allow(cfg *pgxpool.Config) {
	const unnamed = pgx.QueryExecModeCacheDescribe
	var pooled atomic.Bool
	cfg.BeforeConnect = func(_ context.Context, next *pgx.ConnConfig) error {
		if pooled.Load() {
			next.DefaultQueryExecMode = unnamed
		}
		return nil
	}
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if conn.Config().DefaultQueryExecMode == unnamed {
			return nil
		}
		found, err := Between(ctx, conn.PgConn())
		if found {
			pooled.Store(true)
			return conn.Close(ctx)
		}
		return err
	}
	cfg.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) { return !conn.IsClosed(), nil }
}
