package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const createTable = `select pg_advisory_xact_lock(hashtext('shipyard_state'));
	create table if not exists shipyard_state (
		server text, key text collate "C", value bytea not null, expires timestamptz, primary key (server, key))`

// A postgres table keeps nothing in a session, so it works behind a pooler.
type postgres struct {
	pool   *pgxpool.Pool
	server string
}

func openPostgres(ctx context.Context, url, server string) (*postgres, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the URL is not one of Postgres") // The parser's words may quote a password.
	}
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	// A role that may use the table need not be allowed to make it.
	var exists bool
	if err = pool.QueryRow(ctx, "select to_regclass('shipyard_state') is not null").Scan(&exists); err == nil && !exists {
		_, err = pool.Exec(ctx, createTable)
	}
	if err != nil {
		pool.Close()
		return nil, withoutURL(err)
	}
	return &postgres{pool, server}, nil
}

// withoutURL drops the errors that quote parts of the URL, which is a secret.
func withoutURL(err error) error {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); !ok {
		return err
	}
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Errorf("its database refused the connection, with SQLSTATE %s", refused.Code)
	}
	return errors.New("its database cannot be reached")
}

func (p *postgres) close() { p.pool.Close() }

func (p *postgres) transact(ctx context.Context, work func(rows) error) error {
	// A replica that freezes while it has the lock must not stop the others.
	const begin = `begin isolation level read committed;
		set local idle_in_transaction_session_timeout = '10s'; set local synchronous_commit = on`
	return withoutURL(pgx.BeginTxFunc(ctx, p.pool, pgx.TxOptions{BeginQuery: begin}, func(t pgx.Tx) error {
		r := &postgresRows{ctx: ctx, tx: t, server: p.server}
		const lock = "select clock_timestamp() from pg_advisory_xact_lock(hashtextextended('shipyard_state ' || $1, 0))"
		if err := t.QueryRow(ctx, lock, p.server).Scan(&r.at); err != nil {
			return err
		}
		return work(r)
	}))
}

type postgresRows struct {
	ctx    context.Context
	tx     pgx.Tx
	server string
	at     time.Time
}

func (r *postgresRows) now() time.Time { return r.at }

func (r *postgresRows) scan(prefix string, visit func(string, []byte) bool) error {
	found, err := r.tx.Query(r.ctx, `select key, value from shipyard_state
		where server = $1 and key >= $2 and key < $2 || '~' and (expires is null or expires > $3) order by key`,
		r.server, prefix, r.at)
	if err != nil {
		return err
	}
	defer found.Close()
	for found.Next() {
		var key string
		var value []byte
		if err := found.Scan(&key, &value); err != nil || !visit(key, value) {
			return err
		}
	}
	return found.Err()
}

func (r *postgresRows) write(writes []write) error {
	all := &pgx.Batch{}
	for _, w := range writes {
		if w.value == nil {
			all.Queue("delete from shipyard_state where server = $1 and key = $2", r.server, w.key)
			continue
		}
		var expires *time.Time
		if !w.expires.IsZero() {
			expires = &w.expires
		}
		all.Queue(`insert into shipyard_state values ($1, $2, $3, $4)
			on conflict (server, key) do update set value = excluded.value, expires = excluded.expires`,
			r.server, w.key, w.value, expires)
	}
	return r.tx.SendBatch(r.ctx, all).Close()
}

func (r *postgresRows) dropExpired() error {
	_, err := r.tx.Exec(r.ctx, "delete from shipyard_state where server = $1 and expires <= $2", r.server, r.at)
	return err
}
