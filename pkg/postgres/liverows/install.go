// Package liverows counts, records, compares and reverses the rows that a transaction writes to a live database.
// Counting needs nothing there. The rest needs the journal, which the team installs.
package liverows

import (
	"context"
	_ "embed"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// Schema holds the journal.
	Schema = "shipyard_journal"
	// mostBytes limits the entries of one call. Each counts for 200 bytes more than its rows.
	mostBytes = 8 << 20
)

//go:embed install.sql
var install string

const noteEntry = `
      returning set_config('shipyard.journal_end', entry.ctid::text, true) || set_config('shipyard.journal_size',
        (size + 200 + octet_length(concat(entry.old, entry.new)))::text, true) into noted`

// InstallSQL lets the role use the journal, or whoever runs it if the role is empty. With no tables it covers all.
func InstallSQL(role string, tables []string) string {
	grantee, wanted := "current_user", "null"
	if role != "" {
		grantee = pgtext.Ident(role)
	}
	if len(tables) > 0 {
		// A dollar sign could end the block that the list stands in.
		wanted = strings.ReplaceAll(pgtext.Literal(pgtext.ArrayLiteral(tables)), "$", `\x24`)
	}
	return strings.NewReplacer(":role", grantee, ":tables", wanted, ":most_bytes", strconv.Itoa(mostBytes)).
		Replace(journal.Expand(install, Schema+".entries", noteEntry))
}

// UninstallSQL removes all that InstallSQL adds.
const UninstallSQL = `-- Removes Shipyard's journal and its triggers. Run this as the role that installed it.
-- It waits for each table's readers and writers, and gives up after five seconds.
do $$
begin
  perform set_config('lock_timeout', '5s', true);
  drop schema if exists shipyard_journal cascade;
end $$;
`

const (
	// mayUse is null if the journal is not installed.
	mayUse = `(select pg_catalog.has_function_privilege(p.oid, 'execute')
			and pg_catalog.has_schema_privilege(p.pronamespace, 'usage')
		from pg_catalog.pg_proc p
		where p.proname = 'take' and p.pronamespace = pg_catalog.to_regnamespace('shipyard_journal'))`
	isCovered = `exists (select from pg_catalog.pg_trigger
		where tgrelid = c.oid and tgname = '!shipyard_journal' and tgenabled in ('A', 'O'))`
	isUsers = `n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard', 'shipyard_journal')`
	// tableName is that of table c in schema n, as users spell it.
	tableName = `case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end`
)

// whyUnusable explains the value of mayUse. It is empty if the journal can be used.
func whyUnusable(may []byte) string {
	switch string(may) {
	case "t":
		return ""
	case "f":
		return "the role that Shipyard logs in as may not use the journal; see shipyard journal install --role"
	}
	return "the journal is not installed in the live database; see shipyard journal install"
}

// Coverage says why a session cannot use the journal, or else which tables that lacks.
func Coverage(ctx context.Context, conn *pgtext.Conn) (unusable string, uncovered []string, err error) {
	results, err := conn.Run(ctx, append(conn.Begin(pgtext.ReadCommitted), pgtext.SQL("select "+mayUse), pgtext.SQL(
		"select "+tableName+` from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
		where c.relkind = 'r' and `+isUsers+" and not "+isCovered+" order by 1"), pgtext.Commit)...)
	if err != nil {
		return "", nil, err
	}
	results = results[len(results)-3:]
	if unusable = whyUnusable(results[0].Rows[0][0]); unusable != "" {
		return unusable, nil, nil
	}
	for _, row := range results[1].Rows {
		uncovered = append(uncovered, string(row[0]))
	}
	return "", uncovered, nil
}
