package toolcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// mostOffenders limits the rows of a live invariant, in bytes.
const mostOffenders = 8 << 20

func (t *tool) mayQuery() bool { return t.SQL != nil || t.Script != "" }

// newWatch is nil if nothing depends on what the call writes. In a gate, the twin's own journal has the rows.
func (c *call) newWatch() *liverows.Watch {
	_, rehearsing := c.Env.(Rehearsal)
	switch {
	case c.recorder() != nil && (c.tool.mayQuery() || rehearsing || c.undoing):
		return &liverows.Watch{Layouts: &c.Toolbox.layouts}
	case c.rowLimit() != nil || c.guarded():
		return &liverows.Watch{}
	}
	return nil
}

// rowLimit is the tool's policy with the lowest max_rows, or nil.
func (c *call) rowLimit() (lowest *rule) {
	if c.WithoutPolicies || c.tool.ReadOnly {
		return nil
	}
	for _, r := range c.tool.policies {
		if r.MaxRows != nil && (lowest == nil || *r.MaxRows < *lowest.MaxRows) {
			lowest = r
		}
	}
	return lowest
}

// guarded reports whether live invariants hold the call, as they do in a gate and live alike.
func (c *call) guarded() bool {
	return len(c.Toolbox.database.Invariants) > 0 && !c.tool.ReadOnly && !c.WithoutPolicies &&
		(c.undoing || c.tool.mayQuery() && !c.tool.ReachesOutside())
}

// checkRows notes what the transaction has written, and returns an error if that must not be committed.
func (c *call) checkRows(ctx context.Context) error {
	if c.tx.watch == nil {
		return nil
	}
	written, err := c.tx.watch.Finish(ctx, c.tx.conn)
	if err != nil {
		return c.classify(err, true)
	}
	c.hideSecrets(written)
	if c.Written = written; c.sent {
		return nil // Nothing is rolled back after a send.
	}
	if c.undoing && len(written.GetCounts()) > 0 {
		return toolError("a trigger that the undo set off has deferred more writes, which it cannot check")
	}
	if err := c.checkRowLimit(written); err != nil {
		return err
	}
	if c.guarded() && (len(written.GetCounts()) > 0 || c.undoing || !c.tx.watch.Counting) {
		return c.checkInvariants(ctx)
	}
	return nil
}

// hideSecrets keeps a variable that a script has written to a row out of the record.
func (c *call) hideSecrets(written *gatev1.Written) {
	if len(c.secrets) == 0 {
		return
	}
	for _, change := range written.GetChanges() {
		for _, cell := range liverows.Cells(change) {
			if masked := c.secrets.Mask(cell.GetText()); masked != cell.GetText() {
				cell.Text, written.Missing = &masked, "a row holds one of the tool's variables, whose values are never stored"
			}
		}
	}
}

func (c *call) checkRowLimit(written *gatev1.Written) error {
	r := c.rowLimit()
	if r == nil {
		return nil
	}
	limit := fmt.Sprintf("Policy %s limits a call to %s", r.Name, words.Count(*r.MaxRows, "row", "rows"))
	switch rows, bounded := liverows.Total(written); {
	case !c.tx.watch.Counting:
		c.step.Policy = r.Name
		return fmt.Errorf("policy %s cannot be evaluated: the database has track_counts off", r.Name)
	case !bounded:
		return r.denial(limit + ", and this one would empty or alter a whole table. Nothing was changed.")
	case rows > *r.MaxRows:
		return r.denial(fmt.Sprintf("%s, and this one would change %d. Nothing was changed.", limit, rows))
	}
	return nil
}

const (
	// Row-level security is switched off, which makes Postgres refuse a query that it would otherwise cut short.
	// The last two settings stay as they were at the start, whatever the call has set since.
	setUpInvariants = `select pg_catalog.set_config('role', $1, true), pg_catalog.set_config('row_security', 'off', true),
		pg_catalog.set_config('search_path', coalesce($2, pg_catalog.current_setting('search_path')), true),
		pg_catalog.set_config('timezone', coalesce($3, pg_catalog.current_setting('timezone')), true)`
	// A twin's login has one role, which sees every row. It stands in for a live login that does.
	becomeTwinOwner = `select pg_catalog.set_config('role', pg_catalog.pg_get_userbyid(roleid), true)
		from pg_catalog.pg_auth_members where pg_catalog.pg_get_userbyid(member) = session_user`
)

// offenders counts the rows of each live invariant, as the role that Shipyard logs in as.
func (c *call) offenders(ctx context.Context) ([]map[string]int, error) {
	invariants := c.Toolbox.database.Invariants
	statements := []pgtext.Statement{
		pgtext.SQL("savepoint shipyard_invariants"),
		{SQL: setUpInvariants, Args: [][]byte{[]byte(c.tx.watch.Role), c.tx.searchPath, c.tx.timeZone}},
	}
	if _, rehearsing := c.Env.(Rehearsal); rehearsing {
		statements = append(statements, pgtext.SQL(becomeTwinOwner))
	}
	opening := len(statements)
	for _, invariant := range invariants {
		statements = append(statements, pgtext.Statement{SQL: invariant.SQL, MaxBytes: mostOffenders, MayWait: true})
	}
	statements, err := c.followClock(ctx, statements)
	if err != nil {
		return nil, err
	}
	results, err := c.tx.conn.Run(ctx, append(
		statements, pgtext.SQL("rollback to shipyard_invariants"), pgtext.SQL("release shipyard_invariants"))...)
	if conflict(err) {
		return nil, err
	}
	if err != nil {
		// Not wrapped, so that it is never taken for the tool's own error.
		return nil, errors.New("a live invariant cannot be checked: " + err.Error())
	}
	c.tx.searchPath, c.tx.timeZone = results[1].Rows[0][2], results[1].Rows[0][3]
	counts := make([]map[string]int, len(invariants))
	for i, result := range results[opening : opening+len(invariants)] {
		if result.Cut {
			return nil, fmt.Errorf("live invariant %q has more than %d MiB of offenders", invariants[i].Label, mostOffenders>>20)
		}
		counts[i] = map[string]int{}
		for _, row := range result.Rows {
			counts[i][fmt.Sprintf("%#v", row)]++
		}
	}
	return counts, nil
}

// checkInvariants names no offender, since it may be another person's row.
func (c *call) checkInvariants(ctx context.Context) error {
	now, err := c.offenders(ctx)
	for i, counts := range now {
		for row, count := range counts {
			if label := cmp.Or(c.Toolbox.database.Invariants[i].Label, "no offending rows"); count > c.tx.offenders[i][row] {
				return &ending{
					gatev1.Outcome_OUTCOME_BLOCKED, "invariant: " + label,
					fmt.Sprintf("This would break the invariant %q. Nothing was changed.", label),
				}
			}
		}
	}
	return err
}

// noteWritten leaves in Written only what the finished call may have done.
func (c *call) noteWritten(err error) {
	written := cmp.Or(c.Written, &gatev1.Written{})
	if err != nil && !c.mayHaveActed {
		written = &gatev1.Written{}
	} else if err != nil {
		written.Changes, written.Missing = nil, "the call failed, and may not have committed its rows"
	}
	if c.Written = written; !c.sent || c.tool.ReadOnly {
		return
	}
	for _, request := range c.step.GetRequests() {
		address, _, _ := strings.Cut(request.GetUrl(), "?")
		written.Sent = append(written.Sent, request.GetMethod()+" "+words.Clip(address, 200))
	}
	if proxy := c.tool.Proxy; proxy != nil {
		written.Sent = append(written.Sent, "a call of "+proxy.Tool+" to upstream "+proxy.Upstream)
	}
}
