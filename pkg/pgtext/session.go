package pgtext

import "context"

// ToolSettings are those of every session that tools use, on a twin or live.
func ToolSettings() map[string]string {
	return map[string]string{
		"application_name": "shipyard", "client_encoding": "UTF8", "DateStyle": "ISO", "statement_timeout": "30s",
	}
}

var clearSession = []Statement{
	SQL("close all"), SQL("reset role"), SQL("reset all"), SQL("unlisten *"), SQL("discard temp"), SQL("discard sequences"),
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

// Cleared reports whether nothing has run since a commit cleared the session.
func (c *Conn) Cleared() bool { return c.cleared }

// ClearSession is DISCARD ALL, except that it keeps this package's prepared statements.
func (c *Conn) ClearSession(ctx context.Context) error {
	if err := c.Rollback(ctx); err != nil {
		return err
	}
	results, err := c.Run(ctx, clearSession...)
	if err == nil && preparedBySQL(results) {
		return c.Forget(ctx)
	}
	return err
}
