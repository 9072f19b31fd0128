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

// ClearSession is DISCARD ALL, except that it keeps this package's prepared statements.
func (c *Conn) ClearSession(ctx context.Context) error {
	if err := c.Rollback(ctx); err != nil {
		return err
	}
	results, err := c.Run(ctx, clearSession...)
	if err == nil && string(results[len(results)-1].Rows[0][1]) == "t" {
		return c.Forget(ctx)
	}
	return err
}
