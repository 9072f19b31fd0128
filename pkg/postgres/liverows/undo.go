package liverows

import (
	"context"
	"errors"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
)

// mostWrites is how often an undo writes a row that the team's triggers keep changing.
const mostWrites = 4

// lockNotAvailable ends a reversal at once, since each further try would wait as long.
const lockNotAvailable = "55P03"

// An Obstacle keeps a call from being undone. Its row may be nil.
type Obstacle struct {
	Reason string
	Row    *twinv1.Change
}

// An Undo reverses calls within a transaction whose watch is recording. Constraints and triggers stay on, so it
// does not trust its own statements: the journal tells it where each row stands.
type Undo struct {
	Conn   *pgtext.Conn
	Watch  *Watch
	Ignore Ignore

	tables Tables
}

// A row is one that the call wrote, or that the undo's triggers and cascades have.
type row struct {
	// Change gives its table and columns.
	*twinv1.Change
	table *Table
	// A state is nil for no row. Start is where the undo found it, and want is where it must end.
	start, now, want *twinv1.Row
	// own means that the undo may write it. It writes only what the call did, and leaves out what is ignored.
	own    bool
	writes int
	// stuck is why its last write was not made.
	stuck []Obstacle
}

// A reversal is the undo of one call.
type reversal struct {
	*Undo
	rows []*row
	// present finds rows by their values, and absent by the key that they should have again.
	present, absent map[string][]*row
	counts          []*gatev1.TableCount
	obstacles       []Obstacle
}

// Reverse returns what it has changed. If anything is in the way, it has changed nothing.
func (u *Undo) Reverse(ctx context.Context, call *gatev1.Written) (*gatev1.Written, []Obstacle, error) {
	if u.tables == nil {
		u.tables = Tables{}
	}
	r := &reversal{Undo: u, present: map[string][]*row{}, absent: map[string][]*row{}}
	if _, err := u.Conn.Run(ctx, pgtext.SQL("savepoint shipyard_call"), checkConstraints); err != nil {
		return nil, nil, err
	}
	err := r.run(ctx, call)
	if reason := refusal(err); reason != "" {
		r.block(reason, nil)
	} else if err != nil {
		return nil, nil, err
	}
	release := pgtext.SQL("release shipyard_call")
	if len(r.obstacles) > 0 {
		return nil, r.obstacles, u.Watch.Restart(ctx, u.Conn, pgtext.SQL("rollback to shipyard_call"), release)
	}
	_, err = u.Conn.Run(ctx, release)
	return r.written(), nil, err
}

var (
	deferConstraints = pgtext.SQL("set constraints all deferred")
	checkConstraints = pgtext.SQL("set constraints all immediate")
)

// refusal is empty unless the database turned a statement down for a reason that trying again would not mend.
func refusal(err error) string {
	if fault := pgtext.QueryFault(err); fault != nil && fault.Code[:2] != "40" && fault.Routine != "RevalidateCachedQuery" {
		return "the database refuses: " + fault.Message
	}
	return ""
}

func (r *reversal) block(reason string, change *twinv1.Change) {
	r.obstacles = append(r.obstacles, Obstacle{reason, change})
}

func (r *reversal) run(ctx context.Context, call *gatev1.Written) error {
	r.requireWhole(call, "the call")
	for _, change := range call.GetChanges() {
		table, err := r.tables.Named(ctx, r.Conn, change.GetTable())
		if err != nil {
			return err
		}
		own := !r.Ignore.change(change)
		if table == nil || !slices.Equal(table.Stored(), change.GetColumns()) {
			if own {
				r.block("table "+change.GetTable()+" is gone, or its columns have changed since", nil)
				return nil
			}
			continue
		}
		r.rows = append(r.rows, &row{
			Change: change, table: table, start: change.GetAfter(), want: change.GetBefore(), own: own,
		})
	}
	if err := r.lockRows(ctx); err != nil || len(r.obstacles) > 0 {
		return err
	}
	// Constraints are put off only if they stand in the way. The triggers that then run last may move rows again.
	done, err := r.converge(ctx)
	if !done && err == nil {
		if err = r.write(ctx, deferConstraints); err == nil {
			done, err = r.converge(ctx)
		}
		if done && err == nil {
			if err = r.write(ctx, checkConstraints); err == nil {
				_, err = r.converge(ctx)
			}
		}
	}
	if err == nil {
		r.judge()
	}
	return err
}

// requireWhole blocks the undo unless every row that matters has been recorded.
func (r *reversal) requireWhole(written *gatev1.Written, writer string) {
	for _, count := range written.GetCounts() {
		switch {
		case r.Ignore.count(count):
		case written.GetMissing() != "":
			r.block("the rows were not recorded: "+written.GetMissing(), nil)
			return
		case count.GetUnrecorded() > 0:
			r.block("the rows were not recorded: "+rowtext.WhyUnrecorded(count), nil)
		case count.GetUncovered():
			r.block(writer+" writes to "+count.GetTable()+", which the journal does not cover", nil)
		}
	}
}

// lockRows keeps others off the rows, and makes sure that they are as the call left them.
func (r *reversal) lockRows(ctx context.Context) error {
	var own []*row
	var reads []pgtext.Statement
	for _, each := range r.rows {
		if each.own {
			own, reads = append(own, each), append(reads, each.lock())
		} else {
			r.move(each, each.start)
		}
	}
	results, err := r.Conn.Run(ctx, reads...)
	if err != nil {
		return err
	}
	// One row may have taken the key that another had.
	taken, claimed := map[string]bool{}, map[string]int{}
	for _, each := range own {
		taken[each.key(each.start)] = true
	}
	for i, each := range own {
		found, err := rowsOf(results[i])
		if err != nil {
			return err
		}
		// In a table with no key, each of several equal rows needs one of its own.
		if key := each.key(each.start); each.start != nil {
			found, claimed[key] = found[min(claimed[key], len(found)):], claimed[key]+1
		}
		switch {
		case each.start == nil && len(found) > 0 && !taken[each.key(each.want)]:
			r.block("a row has been inserted since in the place of a deleted one", each.change(nil, found[0]))
		case each.start == nil:
			r.move(each, nil)
		case len(found) == 0:
			r.block("the row has been deleted or changed since, or the role cannot see it", each.change(each.start, nil))
		case !r.Ignore.same(each.GetTable(), each.GetColumns(), each.start, found[0]):
			r.block("the row has changed since", each.change(each.start, found[0]))
		default:
			each.start = found[0]
			r.move(each, each.start)
		}
	}
	return nil
}

func (r *reversal) settled(each *row) bool {
	return r.Ignore.same(each.GetTable(), each.GetColumns(), each.now, each.want)
}

// pending has the rows that are not back yet. Of those that must go or come, the first free keys for the others.
func (r *reversal) pending() (deletesAndInserts, updates []*row) {
	var deletes, inserts []*row
	for _, each := range r.rows {
		switch {
		case !each.own || r.settled(each):
		case each.want == nil:
			deletes = append(deletes, each)
		case each.now == nil:
			inserts = append(inserts, each)
		default:
			updates = append(updates, each)
		}
	}
	slices.Reverse(deletes)
	return append(deletes, inserts...), updates
}

// converge writes rows until all are back, or none can be written. Updates wait for the rest, since triggers often
// make them anyway, as when a balance follows its payments.
func (r *reversal) converge(ctx context.Context) (done bool, err error) {
	for pass, progress := 0, true; progress && err == nil && len(r.obstacles) == 0; pass++ {
		first, updates := r.pending()
		if len(first)+len(updates) == 0 {
			return true, nil
		}
		if pass%2 == 1 { // Going to and fro soon finds the order of a long chain.
			slices.Reverse(first)
			slices.Reverse(updates)
		}
		if progress, err = r.restoreSome(ctx, first); !progress && err == nil {
			progress, err = r.restoreSome(ctx, updates)
		}
		if !progress && err == nil && len(first) > 0 && len(updates) > 0 {
			progress, err = r.restore(ctx, append(first, updates...)...)
		}
	}
	return false, err
}

func (r *reversal) restoreSome(ctx context.Context, rows []*row) (progress bool, err error) {
	for _, each := range rows {
		made, err := r.restore(ctx, each)
		if err != nil {
			return false, err
		}
		progress = progress || made
	}
	// Rows that refer to each other can only come and go in one statement.
	if !progress && len(rows) > 1 {
		return r.restore(ctx, rows...)
	}
	return progress, nil
}

// restore tries to put rows back with one statement. It reports whether that has brought the undo nearer.
func (r *reversal) restore(ctx context.Context, rows ...*row) (progress bool, err error) {
	if slices.ContainsFunc(rows, func(each *row) bool { return r.settled(each) || each.writes >= mostWrites }) {
		return false, nil
	}
	for _, each := range rows {
		stuck, adopted, err := r.dependents(ctx, each, len(rows) > 1)
		if err != nil || len(stuck) > 0 {
			each.stuck = stuck
			return adopted, err
		}
	}
	savepoint, release := pgtext.SQL("savepoint shipyard_row"), pgtext.SQL("release shipyard_row")
	statement, fits := restoring(rows, r.Ignore)
	if !fits {
		return false, nil
	}
	err = r.write(ctx, savepoint, statement, release)
	if reason := refusal(err); reason != "" && pgtext.QueryFault(err).Code != lockNotAvailable {
		if len(rows) == 1 {
			rows[0].stuck = []Obstacle{{reason, rows[0].change(rows[0].now, rows[0].want)}}
		}
		return false, r.Watch.Restart(ctx, r.Conn, pgtext.SQL("rollback to shipyard_row"), release)
	}
	for _, each := range rows {
		each.writes, each.stuck = each.writes+1, nil
	}
	return true, err
}

// dependents names the rows that refer to one which is to be deleted, and that a cascade would take along. One
// that the call inserted is adopted, even if it is ignored. With together, the undo's own rows are not in the way.
func (r *reversal) dependents(ctx context.Context, parent *row, together bool) (stuck []Obstacle, adopted bool, err error) {
	if parent.want != nil {
		return nil, false, nil
	}
	for _, reference := range parent.table.Children {
		table, err := r.tables.Named(ctx, r.Conn, reference.Table)
		if err != nil || table == nil {
			return nil, false, errors.Join(err, errors.New("a table that refers to "+parent.GetTable()+" cannot be found"))
		}
		results, err := r.Conn.Run(ctx, referring(table, reference, parent))
		if err != nil {
			return nil, false, err
		}
		found, err := rowsOf(results[0])
		if err != nil {
			return nil, false, err
		}
		child := &row{Change: &twinv1.Change{Table: table.Name, Columns: table.Stored(), PrimaryKey: table.Key}}
		for _, values := range found {
			known := append(slices.Clip(r.present[child.values(values)]), child)[0]
			if !known.own && known.start != nil && known.want == nil && known.table != nil {
				known.own, adopted = true, true
			}
			if known != parent && (!together || !known.own || r.settled(known)) {
				stuck = append(stuck, Obstacle{
					"a row depends on one that the call inserted into " + parent.GetTable(), child.change(nil, values),
				})
			}
		}
	}
	return stuck, adopted, nil
}

// write runs statements, and follows each row that they and their triggers have changed.
func (r *reversal) write(ctx context.Context, statements ...pgtext.Statement) error {
	written, err := r.Watch.after(ctx, r.Conn, statements...)
	if err != nil {
		return err
	}
	r.requireWhole(written, "the undo")
	r.counts = append(r.counts, written.GetCounts()...)
	// A move to another partition may show as a delete and an insert, so deletes are followed first.
	var others []*twinv1.Change
	for _, change := range written.GetChanges() {
		if change.GetAfter() == nil {
			r.move(r.leave(change), nil)
		} else {
			others = append(others, change)
		}
	}
	// One row may become what another was, so all leave their places before any arrives.
	moved := make([]*row, len(others))
	for i, change := range others {
		moved[i] = r.leave(change)
	}
	for i, change := range others {
		r.move(moved[i], change.GetAfter())
	}
	return nil
}

// leave finds the row that a change is about, or begins to follow it, and takes it out of its index.
func (r *reversal) leave(change *twinv1.Change) *row {
	other := &row{Change: change, start: change.GetBefore(), want: change.GetBefore()}
	index, key := r.present, other.values(change.GetBefore())
	if change.GetBefore() == nil {
		index, key = r.absent, other.key(change.GetAfter())
	}
	candidates := index[key]
	if len(candidates) == 0 {
		r.rows = append(r.rows, other)
		return other
	}
	// Of equal rows, it is the one that was meant to end up so.
	i := max(0, slices.IndexFunc(candidates, func(each *row) bool {
		return r.Ignore.same(each.GetTable(), each.GetColumns(), each.want, change.GetAfter())
	}))
	found := candidates[i]
	index[key] = slices.Delete(candidates, i, i+1)
	return found
}

func (r *reversal) move(each *row, to *twinv1.Row) {
	if each.now = to; to != nil {
		r.present[each.values(to)] = append(r.present[each.values(to)], each)
	} else if each.want != nil {
		r.absent[each.key(each.want)] = append(r.absent[each.key(each.want)], each)
	}
}

// judge names each row that is not where it must be.
func (r *reversal) judge() {
	for _, each := range r.rows {
		switch {
		case r.settled(each):
		case each.own && len(each.stuck) > 0:
			r.obstacles = append(r.obstacles, each.stuck...)
		case each.own:
			r.block("a trigger or a rule keeps the row from its earlier values; if the difference is noise, "+
				"add it to database.ignore", each.change(each.want, each.now))
		case !r.Ignore.change(each.change(each.start, each.now)):
			r.block("a trigger or a cascade of the undo would change another row; if that is noise, "+
				"add it to database.ignore", each.change(each.start, each.now))
		}
	}
}

func (r *reversal) written() *gatev1.Written {
	written := &gatev1.Written{}
	for _, each := range r.rows {
		if !(Ignore{}).same(each.GetTable(), each.GetColumns(), each.start, each.now) {
			written.Changes = append(written.Changes, each.change(each.start, each.now))
		}
	}
	for _, count := range r.counts {
		i := slices.IndexFunc(written.GetCounts(), func(c *gatev1.TableCount) bool { return c.GetTable() == count.GetTable() })
		if i < 0 {
			written.Counts = append(written.Counts, count)
			continue
		}
		total := written.GetCounts()[i]
		total.Inserted += count.GetInserted()
		total.Updated += count.GetUpdated()
		total.Deleted += count.GetDeleted()
		total.Unrecorded += count.GetUnrecorded()
	}
	return written
}
