package pgtext

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pooler"
)

const statementLimit = 30 * time.Second

var (
	// A URL may change these. The second frees the locks of a client that has vanished, and is longer than
	// any request that a call waits for.
	defaultSettings = []setting{{"statement_timeout", "30s"}, {"idle_in_transaction_session_timeout", "6min"}}
	// Values are read in these formats, whatever a URL says.
	fixedSettings = []setting{{"client_encoding", "UTF8"}, {"DateStyle", "ISO"}}
)

// ConnectForTools opens a session for tool calls, on a twin or live. Each Commit clears it, so that
// nothing passes from one call to the next. The settings of the URL hold in each transaction that Begin
// opens: a pooler would refuse or drop them at start-up. The further ones must not change what a tool does.
func ConnectForTools(ctx context.Context, url string, further map[string]string) (*Conn, error) {
	cfg, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	parameters := ownParameters(url, cfg.RuntimeParams)
	options, rest := splitOptions(parameters["options"])
	delete(parameters, "options")
	// Every pooler knows these three.
	startup := map[string]string{"application_name": "shipyard", "client_encoding": "UTF8", "DateStyle": "ISO"}
	if maps.Copy(startup, further); rest != "" {
		startup["options"] = rest
	}
	c, err := connect(ctx, cfg, startup)
	if err != nil {
		return nil, err
	}
	c.clearOnCommit, c.cleared, c.statementLimit = true, true, statementLimit
	if err := c.adopt(ctx, options, parameters); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// adopt finds out what answers the connection, and tries the URL's settings on it.
func (c *Conn) adopt(ctx context.Context, options []setting, parameters map[string]string) (err error) {
	c.expectAnswer(nil)
	if c.pooled, err = pooler.Between(ctx, c.pg); err != nil {
		return err
	}
	named, err := c.knownSettings(ctx, parameters)
	if err != nil {
		return err
	}
	if c.settings = setLocally(defaultSettings); c.pooled || len(options)+len(named) > 0 {
		// The formats from start-up are not enough: a pooler forgets them at the first RESET ALL.
		c.settings = setLocally(slices.Concat(defaultSettings, options, named, fixedSettings))
		_, err = c.Look(ctx, c.settings)
	}
	return err
}

// An Isolation is a way to begin a transaction.
type Isolation string

// The ways in which a tool's transaction begins.
const (
	ReadCommitted        Isolation = "begin isolation level read committed"
	Serializable         Isolation = "begin isolation level serializable"
	SerializableReadOnly Isolation = "begin isolation level serializable read only"
)

const (
	eachLock   = " from pg_catalog.unnest($1::text[]) name, pg_catalog.hashtextextended(name, 0) key"
	takeLocks  = "select pg_catalog.pg_advisory_xact_lock(key)" + eachLock
	carryLocks = "select pg_catalog.pg_advisory_lock(key)" + eachLock
	takeOver   = "select pg_catalog.pg_advisory_xact_lock(key), pg_catalog.pg_advisory_unlock(key)" + eachLock
)

// Begin returns the statements that open a transaction on a session of ConnectForTools. They must be sent
// together. The transaction holds the named locks, and sees all that their earlier holders committed.
func (c *Conn) Begin(isolation Isolation, locks ...string) []Statement {
	const usual = 8
	statements := append(make([]Statement, 0, usual), Statement{SQL: string(isolation)})
	if c.pooled {
		// Another client may have left something in this session.
		statements = append(statements, SQL("reset role"), SQL("reset all"))
	}
	if statements = append(statements, c.settings); len(locks) == 0 {
		return statements
	}
	names := ArrayLiteral(locks)
	wait := SQL(takeLocks, names)
	wait.MayWait = true
	if statements = append(statements, wait); isolation == ReadCommitted {
		return statements
	}
	// The snapshot is from before the wait, so the locks are handed to a new transaction. The session has
	// them only within this round trip, in which no pooler can give it to another client.
	return append(statements, SQL(carryLocks, names), SQL("commit and chain"), SQL(takeOver, names), c.settings)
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
