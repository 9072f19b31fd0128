package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/pressly/goose/v3/lock"
)

// A migrationLock makes replicas migrate one at a time. Goose's own lock belongs to a session, and so
// excludes nobody behind a pooler. This one belongs to a transaction on a connection of its own.
type migrationLock struct {
	config *pgconn.Config
	conn   *pgconn.PgConn
}

func (l *migrationLock) SessionLock(ctx context.Context, _ *sql.Conn) (err error) {
	if l.conn, err = pgconn.ConnectConfig(ctx, l.config); err != nil {
		return err
	}
	// A replica that waited inside a transaction would take from a pooler the session that the first one needs.
	for {
		results, err := l.conn.Exec(ctx, fmt.Sprintf(`begin isolation level read committed;
			set local idle_in_transaction_session_timeout = '10min';
			select pg_try_advisory_xact_lock(%d)`, lock.DefaultLockID)).ReadAll()
		if err == nil && string(results[2].Rows[0][0]) == "t" {
			return nil
		}
		if err == nil {
			err = l.conn.Exec(ctx, "rollback").Close()
		}
		if err != nil {
			return errors.Join(err, l.conn.Close(ctx))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (l *migrationLock) SessionUnlock(ctx context.Context, _ *sql.Conn) error {
	return errors.Join(l.conn.Exec(ctx, "rollback").Close(), l.conn.Close(ctx))
}
