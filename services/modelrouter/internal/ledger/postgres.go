package ledger

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pooler"
)

// The lock is needed because CREATE TABLE IF NOT EXISTS fails when two sessions race.
const createTable = `
SELECT pg_advisory_xact_lock(hashtext('model_router_ledger'));
CREATE TABLE IF NOT EXISTS model_router_ledger (
	only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
	document text NOT NULL DEFAULT ''
);
INSERT INTO model_router_ledger DEFAULT VALUES ON CONFLICT DO NOTHING`

// Waiting for the row must not fail under a stricter default, and a replica that freezes while it
// holds the row must not stop the others.
var begin = pgx.TxOptions{
	BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'",
}

// Postgres is a Store for replicas on many machines.
type Postgres struct {
	url     string
	pool    *pgxpool.Pool
	created bool
}

// NewPostgres connects to nothing.
func NewPostgres(url string) *Postgres { return &Postgres{url: url} }

// Update implements Store.
func (p *Postgres) Update(ctx context.Context, change func([]byte, time.Time) ([]byte, error)) error {
	if err := p.open(ctx); err != nil {
		return err
	}
	tx, err := p.pool.BeginTx(ctx, begin)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	var before []byte
	var now time.Time
	err = tx.QueryRow(ctx, "SELECT document, clock_timestamp() FROM (SELECT document FROM model_router_ledger FOR UPDATE) locked").
		Scan(&before, &now)
	if err != nil {
		p.created = false // Someone may have deleted the row or the table.
		return err
	}
	after, err := change(before, now)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	if _, err := tx.Exec(ctx, "UPDATE model_router_ledger SET document = $1", string(after)); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func (p *Postgres) open(ctx context.Context) error {
	if p.pool == nil {
		config, err := pgxpool.ParseConfig(p.url)
		if err != nil {
			return errors.New("its Postgres URL is not valid") // The parser's words may quote a password.
		}
		config.MinConns, config.MaxConns = 0, 1
		pooler.Allow(config)
		if p.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
			return err
		}
	}
	if p.created {
		return nil
	}
	err := pgx.BeginTxFunc(ctx, p.pool, begin, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, createTable)
		return err
	})
	p.created = err == nil
	return err
}

// Close implements Store.
func (p *Postgres) Close() {
	if p.pool != nil {
		p.pool.Close()
	}
}
