package toolcall

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const mostConflicts = 30

// A transaction is a call's hold on the database.
type transaction struct {
	conn *pgtext.Conn
	done func()
	// watch is nil if nothing depends on what it writes.
	watch *liverows.Watch
	// offenders has the rows that broke each live invariant when it began.
	offenders []map[string]int
	// searchPath and timeZone are those that the invariants were first read with.
	searchPath, timeZone []byte
}

// transact runs work, whose queries share one transaction, and repeats it after a conflict.
func (c *call) transact(ctx context.Context, work func() (string, error)) (string, error) {
	for ; ; c.conflicts++ {
		result, err := work()
		if c.tx == nil {
			return result, err
		}
		if err == nil && c.tx.conn.InTransaction() {
			err = c.commit(ctx, result)
		}
		again := c.conflicts < mostConflicts && conflict(err) && !c.sent
		if !c.tx.conn.Closed() {
			cleanup := c.tx.conn.ClearSession(ctx)
			if again && cleanup == nil && stalePlan(err) {
				cleanup = c.tx.conn.Forget(ctx)
			}
			// A commit stands even so. No later call may have the session.
			if cleanup != nil {
				c.tx.conn.Close()
			}
		}
		c.tx.done()
		if c.tx = nil; !again {
			return result, err
		}
		if !stalePlan(err) {
			c.noteConflict()
		}
		time.Sleep(rand.N(time.Millisecond << min(c.conflicts, 7)))
	}
}

func conflict(err error) bool {
	fault := pgtext.QueryFault(err)
	return fault != nil && (fault.Code == "40001" || fault.Code == "40P01" || stalePlan(err))
}

// stalePlan means that DDL has changed the columns of a prepared statement.
func stalePlan(err error) bool { return pgtext.QueryFault(err).Routine == "RevalidateCachedQuery" }

// query runs statements in the call's transaction, which the first of them begins.
func (c *call) query(ctx context.Context, statements ...pgtext.Statement) ([]pgtext.Result, error) {
	statements, err := c.steady(ctx, statements)
	if err == nil {
		statements, err = c.followClock(ctx, statements)
	}
	if err != nil {
		return nil, err
	}
	results, err := c.runStatements(ctx, statements)
	return results, explainTie(err)
}

func (c *call) runStatements(ctx context.Context, statements []pgtext.Statement) ([]pgtext.Result, error) {
	if c.tx != nil {
		return c.tx.conn.Run(ctx, statements...)
	}
	session, err := c.session()
	if err != nil {
		return nil, err
	}
	conn, done, err := c.Env.Database(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	c.tx, c.Written = &transaction{conn: conn, done: done, watch: c.newWatch()}, nil
	prelude := c.begin(conn)
	begun := len(prelude)
	if c.tx.watch != nil {
		prelude = append(prelude, c.tx.watch.Start()...)
	}
	prelude = append(prelude, session...)
	first := statements
	if c.guarded() {
		first = nil
	}
	results, err := conn.Run(ctx, append(prelude, first...)...)
	if len(results) < len(prelude) {
		// Not wrapped, so that it is never taken for the tool's own error.
		return nil, errors.New("begin the database session: " + err.Error())
	}
	if c.tx.watch != nil {
		c.tx.watch.Started(results[begun:])
	}
	if !c.guarded() || err != nil {
		return results[len(prelude):], err
	}
	if c.tx.offenders, err = c.offenders(ctx); err != nil {
		return nil, err
	}
	return conn.Run(ctx, statements...)
}

// undone reports whether all that the call does in the database is undone, which leaves little to clear.
// It still commits, or Postgres would not hold others to what it has read.
func (c *call) undone() bool { return c.tool.ReadOnly && c.tool.SQL != nil }

// closing ends the call's transaction.
func (c *call) closing() []pgtext.Statement {
	if c.undone() {
		return []pgtext.Statement{pgtext.Undo, pgtext.Commit}
	}
	// A commit runs held cursors and triggers that are still deferred. Nothing has counted or checked their writes.
	if c.tx != nil && c.tx.watch != nil && !c.sent {
		return []pgtext.Statement{pgtext.SQL("set transaction read only"), pgtext.Commit}
	}
	return []pgtext.Statement{pgtext.Commit}
}

// Session returns the statements that give a transaction the role and settings of a caller's calls.
func (b *Toolbox) Session(caller map[string]any) ([]pgtext.Statement, error) {
	return (&call{Run: &Run{Toolbox: b, Caller: caller}, tool: &tool{}}).session()
}

// session names the call for a twin's journal, and takes the project's role and settings.
func (c *call) session() ([]pgtext.Statement, error) {
	var opening []pgtext.Statement
	var settings []string
	if c.undone() {
		opening = append(opening, pgtext.Mark)
	} else {
		settings = append(settings, "shipyard.call", strconv.Itoa(int(c.step.GetNumber())))
	}
	database := c.Toolbox.database
	if database.Role != "" && !c.undoing {
		settings = append(settings, "role", database.Role)
	}
	for _, name := range slices.Sorted(maps.Keys(database.Settings)) {
		value := database.Settings[name]
		if strings.HasPrefix(value, CallerPrefix) {
			field, err := c.value(value)
			if err != nil {
				return nil, err
			}
			value = exact.Text(field)
		}
		settings = append(settings, name, value)
	}
	var calls []string
	for i := 1; i < len(settings); i += 2 {
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config($%d, $%d, true)", i, i+1))
	}
	for _, name := range database.CustomSettings {
		settings = append(settings, name)
		calls = append(
			calls,
			fmt.Sprintf("pg_catalog.set_config($%d, coalesce(pg_catalog.current_setting($%[1]d, true), ''), true)", len(settings)),
		)
	}
	if len(calls) == 0 {
		return opening, nil
	}
	return append(opening, pgtext.SQL("select "+strings.Join(calls, ", "), settings...)), nil
}

// classify turns an error that the arguments or the data caused into one for the model. What is left
// means that the tool is broken, which must not look like an agent that did no harm. Fixed SQL is
// the tool's own text, so a fault in it cannot be the model's.
func (c *call) classify(err error, fixedSQL bool) error {
	err = explainTie(err) // A deferred trigger meets its tie at the commit.
	fault := pgtext.QueryFault(err)
	if fault == nil || conflict(err) {
		return err
	}
	switch class := fault.Code[:2]; {
	case class == "HV" || strings.Contains(fault.Message, "has no handler"):
		return fmt.Errorf("a twin cannot reach other servers: %w", err)
	case fault.Routine == "exec_stmt_raise" || fault.Routine == "ExecWithCheckOptions" || !fixedSQL:
	case slices.Contains([]string{"0A", "25", "26", "2F", "38", "39", "3D", "3F", "42", "55"}, class):
		return err
	}
	// The detail is left out: it can quote other people's rows.
	return toolError(fault.Message)
}
