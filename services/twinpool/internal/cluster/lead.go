package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	renewEvery = time.Second
	// Postgres ends the session of a leader that has frozen, and with it its lock.
	leadTimeout = "8s"
	adminName   = "shipyard twin pool"
)

var errDeposed = errors.New("another twin pool has taken this Postgres over, or it was made anew")

// A lead is the right to use a Postgres that several pools can reach. The lock says who may take it.
// The name in shipyard_cluster fences the last leader, whose new sessions are refused.
type lead struct {
	name string
	cfg  *pgx.ConnConfig
	conn *pgx.Conn
}

// takeLead waits for the lead, and makes cfg's sessions depend on it.
func takeLead(ctx context.Context, cfg *pgxpool.Config, standby func()) (*lead, error) {
	l := &lead{name: rand.Text(), cfg: cfg.ConnConfig.Copy()}
	l.cfg.RuntimeParams["idle_session_timeout"] = leadTimeout
	cfg.ConnConfig.RuntimeParams["application_name"], cfg.AfterConnect = adminName, l.check
	for reached := false; ; reached = true {
		locked, err := l.lock(ctx)
		if locked {
			break
		}
		if err != nil && !reached {
			return nil, err
		}
		if standby(); !pause(ctx) {
			l.hangUp()
			return nil, ctx.Err()
		}
	}
	_, err := l.conn.Exec(ctx, bootstrap)
	if err == nil {
		_, err = l.conn.Exec(ctx, "update shipyard_cluster set leader = $1", l.name)
	}
	if err == nil {
		_, err = l.conn.Exec(
			ctx,
			"select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = $1 and usename = current_user",
			adminName,
		)
	}
	if err != nil {
		l.hangUp()
	}
	return l, err
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(renewEvery):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// lock takes the lock, or keeps it.
func (l *lead) lock(ctx context.Context) (locked bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*renewEvery)
	defer cancel()
	if l.conn == nil || l.conn.IsClosed() {
		if l.conn, err = pgx.ConnectConfig(ctx, l.cfg); err != nil {
			return false, err
		}
	}
	err = l.conn.QueryRow(ctx, "select pg_try_advisory_lock(1)").Scan(&locked)
	return locked, err
}

func (l *lead) check(ctx context.Context, conn *pgx.Conn) error {
	var made, leads bool
	err := conn.QueryRow(ctx, "select to_regclass('shipyard_cluster') is not null").Scan(&made)
	if made {
		err = conn.QueryRow(ctx, "select leader = $1 from shipyard_cluster", l.name).Scan(&leads)
	}
	if err == nil && !leads {
		return errDeposed
	}
	return err
}

func (l *lead) hangUp() {
	if l.conn != nil {
		_ = l.conn.Close(context.Background())
	}
}

// KeepLead returns when ctx ends, or with an error once the lead is lost. It outlasts a restart of Postgres.
func (c *Cluster) KeepLead(ctx context.Context) error {
	for l := c.lead; l != nil && pause(ctx); {
		locked, err := l.lock(ctx)
		if err == nil && (!locked || errors.Is(l.check(ctx, l.conn), errDeposed)) {
			return errDeposed
		}
	}
	return nil
}
