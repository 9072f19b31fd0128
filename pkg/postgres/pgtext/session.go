package pgtext

import (
	"context"
	"maps"
	"slices"
)

// ConnectForTools opens a session for tool calls, on a twin or live. Each Commit clears it, so that
// nothing passes from one call to the next. The further settings must not change what a tool does.
func ConnectForTools(ctx context.Context, url string, further map[string]string) (*Conn, error) {
	settings := map[string]string{
		"application_name": "shipyard", "client_encoding": "UTF8", "DateStyle": "ISO", "statement_timeout": "30s",
	}
	maps.Copy(settings, further)
	conn, err := Connect(ctx, url, settings)
	if err == nil {
		conn.clearOnCommit, conn.cleared = true, true
	}
	return conn, err
}

var clearSession = []Statement{
	SQL("close all"), SQL("reset role"), SQL("reset all"), SQL("unlisten *"), SQL("discard temp"),
	SQL("discard sequences"),
	SQL("select pg_catalog.pg_advisory_unlock_all(), exists (select from pg_catalog.pg_prepared_statement() where from_sql)"),
}

func preparedBySQL(clearing []Result) bool {
	return string(clearing[len(clearing)-1].Rows[0][1]) == "t"
}

// Commit ends a transaction.
var Commit = SQL("commit")

// Mark comes first in a read-only transaction, and Undo just before its Commit, to take back all between them.
var (
	Mark = SQL("savepoint shipyard_mark")
	Undo = SQL("rollback to shipyard_mark")
)

// clearingAfter leaves out what an Undo has done. Locks and prepared statements outlive it.
func clearingAfter(statements []Statement) []Statement {
	if n := len(statements); n > 1 && statements[n-2].SQL == Undo.SQL {
		return clearSession[len(clearSession)-1:]
	}
	return clearSession
}

// Cleared reports whether nothing has run since the session was cleared.
func (c *Conn) Cleared() bool { return c.cleared }

// ClearSession rolls back any open transaction and does what DISCARD ALL does, in one round trip. It keeps
// this package's prepared statements, and sends nothing if the session is already clear.
func (c *Conn) ClearSession(ctx context.Context) error {
	if c.cleared {
		return nil
	}
	statements := clearSession
	if c.InTransaction() {
		statements = slices.Concat([]Statement{SQL("rollback")}, clearSession)
	}
	results, err := c.run(ctx, statements)
	if err == nil && preparedBySQL(results) {
		err = c.Forget(ctx)
	}
	c.cleared = err == nil
	return err
}
