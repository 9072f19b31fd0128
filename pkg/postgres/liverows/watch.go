package liverows

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	counters = `pg_catalog.pg_stat_get_xact_tuples_inserted(c.oid), pg_catalog.pg_stat_get_xact_tuples_updated(c.oid),
		pg_catalog.pg_stat_get_xact_tuples_deleted(c.oid)`
	// The counters also hold what the session's earlier transactions wrote, until it next reports them.
	readBaseline = `select c.oid, ` + counters + ` from pg_catalog.pg_class c
		where c.relkind = 'r' and c.oid >= 16384 and (` + counters + `) <> (0, 0, 0)`
	// A table that is truncated or altered has a strong lock, and its row in pg_class is this transaction's, or
	// that of a trigger which was switched off. One that is dropped has no such row.
	readWritten = `select l.relation, coalesce(root.name, '(a dropped table)'), ` + counters + `,
			c.oid is null or l.strong and (pg_catalog.age(c.xmin) <= 0 or exists (
				select from pg_catalog.pg_trigger t where tgrelid = c.oid and pg_catalog.age(t.xmin) <= 0 offset 0)),
			` + isCovered + `,
			pg_catalog.concat(c.oid, ' ', c.xmin, ' ', root.name, array(
				select attname from pg_catalog.pg_attribute where attrelid = c.oid and attnum > 0 order by attnum))
		from (
			select relation, pg_catalog.bool_or(mode <> 'RowExclusiveLock') as strong from pg_catalog.pg_locks
			where pid = pg_catalog.pg_backend_pid() and locktype = 'relation' and relation >= 16384
				and mode in ('RowExclusiveLock', 'ShareRowExclusiveLock', 'AccessExclusiveLock')
			group by relation) l
		left join lateral (select oid, xmin, relkind from pg_catalog.pg_class where oid = l.relation offset 0) c on true
		left join lateral (
			select ` + tableName + ` as name
			from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
			where c.oid = coalesce(pg_catalog.pg_partition_root(l.relation)::oid, l.relation) and ` + isUsers + `
			offset 0) root on true
		where c.relkind = 'r' and root.name is not null or c.oid is null and l.strong`
	readSession = `select pg_catalog.current_setting('role'), pg_catalog.current_setting('track_counts')`
	switchOn    = `select may, pg_catalog.set_config('shipyard.journal', case when may then 'on' else 'off' end, true)
		from (select ` + mayUse + ` as may offset 0) journal`
	readState = `select pg_catalog.current_setting('shipyard.journal', true),
		pg_catalog.current_setting('shipyard.journal_size', true),
		(extract(epoch from pg_catalog.clock_timestamp()) * 1000000)::bigint, current_date - date '1970-01-01'`
	// It has the columns that journal.Parse reads.
	takeEntries = `select -place, op, relid, 1, old, new, null, statement
		from shipyard_journal.take() with ordinality entries (op, relid, old, new, statement, place) order by place desc`
)

// NotCounted is why nothing at all is known of a call's rows.
const NotCounted = "the database has track_counts off, so what a call writes cannot be told"

// A Watch follows what one transaction writes.
type Watch struct {
	// Layouts is nil if the rows are only to be counted.
	Layouts *Layouts
	// Unusable says why the journal is not recording, once the watch has started.
	Unusable string
	// Counting is false on a server that has track_counts off.
	Counting bool
	// Role is the one that the transaction began with.
	Role string

	baseline map[string][3]int64
}

// Start returns the statements that must run before the transaction writes or takes another role.
func (w *Watch) Start() []pgtext.Statement {
	statements := []pgtext.Statement{pgtext.SQL(readSession), pgtext.SQL(readBaseline)}
	if w.Layouts != nil {
		statements = append(statements, pgtext.SQL(switchOn))
	}
	return statements
}

// Started takes the results of Start.
func (w *Watch) Started(results []pgtext.Result) {
	w.Role, w.Counting = string(results[0].Rows[0][0]), string(results[0].Rows[0][1]) == "on"
	if w.setBaseline(results[1]); w.Layouts != nil {
		w.Unusable = whyUnusable(results[2].Rows[0][0])
	}
}

func (w *Watch) setBaseline(result pgtext.Result) {
	w.baseline = make(map[string][3]int64, len(result.Rows))
	for _, row := range result.Rows {
		w.baseline[string(row[0])] = [3]int64{integer(row[1]), integer(row[2]), integer(row[3])}
	}
}

// Restart runs the statements, and then counts afresh. A rollback to a savepoint takes no count back.
func (w *Watch) Restart(ctx context.Context, conn *pgtext.Conn, first ...pgtext.Statement) error {
	results, err := conn.Run(ctx, append(first, pgtext.SQL(readBaseline))...)
	if err == nil {
		w.setBaseline(results[len(first)])
	}
	return err
}

func integer(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64) // Postgres has spelt it, or it is null.
	return n
}

// Recording reports whether the journal has the transaction's rows.
func (w *Watch) Recording() bool { return w.Layouts != nil && w.Unusable == "" }

// A locked table is one that the transaction may have written to. A partition goes by its root's name.
type locked struct {
	oid, name, stamp string
	writes           int64
	covered          bool
	// count is shared by the partitions of a table.
	count *gatev1.TableCount
}

// Finish runs the deferred triggers, and says what the transaction has written. That is then back in the role
// that it began with, and has no entry left in the journal.
func (w *Watch) Finish(ctx context.Context, conn *pgtext.Conn) (*gatev1.Written, error) {
	// A deferred trigger may defer others in its turn, and Postgres does not say whether any are left.
	return w.after(ctx, conn, checkConstraints, checkConstraints, checkConstraints,
		pgtext.SQL("select pg_catalog.set_config('role', $1, true)", w.Role))
}

// after runs the statements, and says what has been written since it last did.
func (w *Watch) after(ctx context.Context, conn *pgtext.Conn, statements ...pgtext.Statement) (*gatev1.Written, error) {
	own := len(statements)
	statements = append(statements, pgtext.SQL(readWritten), pgtext.SQL(readState))
	if w.Recording() {
		statements = append(statements, pgtext.SQL(takeEntries))
	}
	results, err := conn.Run(ctx, statements...)
	if err != nil {
		return nil, err
	}
	state := results[own+1].Rows[0]
	written := &gatev1.Written{UnixMicros: integer(state[2]), Day: int32(integer(state[3])), Missing: w.Unusable}
	tables := w.count(written, results[own])
	switch {
	case !w.Counting:
		written.Missing = NotCounted
	case !w.Recording():
	case string(state[0]) != "on":
		written.Missing = "the call reset the setting that switches the journal on"
	case integer(state[1]) > mostBytes:
		written.Missing = fmt.Sprintf("the call wrote more than the %d MiB of rows that are recorded for one", mostBytes>>20)
	case slices.ContainsFunc(written.GetCounts(), (*gatev1.TableCount).GetWhole):
		written.Missing = "the call truncated, made, altered or dropped a table, which the journal does not record"
	default:
		err = w.addChanges(ctx, conn, written, tables, results[own+2])
	}
	return written, err
}

// count adds up the partitions of each table, and moves the baseline.
func (w *Watch) count(written *gatev1.Written, result pgtext.Result) (tables []locked) {
	byName := map[string]*gatev1.TableCount{}
	for _, row := range result.Rows {
		table := locked{oid: string(row[0]), name: string(row[1]), covered: string(row[6]) == "t", stamp: string(row[7])}
		was, now := w.baseline[table.oid], [3]int64{integer(row[2]), integer(row[3]), integer(row[4])}
		w.baseline[table.oid] = now
		whole := string(row[5]) == "t"
		if was == now && !whole {
			continue
		}
		count := byName[table.name]
		if count == nil {
			count = &gatev1.TableCount{Table: table.name}
			byName[table.name], written.Counts = count, append(written.Counts, count)
		}
		for i, total := range []*int64{&count.Inserted, &count.Updated, &count.Deleted} {
			*total += now[i] - was[i]
			table.writes += now[i] - was[i]
		}
		count.Whole = count.GetWhole() || whole
		count.Uncovered = count.GetUncovered() || w.Recording() && !table.covered
		table.count = count
		tables = append(tables, table)
	}
	slices.SortFunc(written.GetCounts(), func(a, b *gatev1.TableCount) int { return cmp.Compare(a.GetTable(), b.GetTable()) })
	return tables
}

func (w *Watch) addChanges(
	ctx context.Context, conn *pgtext.Conn, written *gatev1.Written, tables []locked, taken pgtext.Result,
) error {
	tables = slices.DeleteFunc(tables, func(t locked) bool { return !t.covered })
	catalog, err := w.Layouts.catalog(ctx, conn, tables)
	if err != nil {
		return err
	}
	entries, err := journal.Parse(taken)
	if err != nil {
		return err
	}
	diff, err := catalog.Diff(entries)
	if err != nil {
		written.Missing = "the journal cannot be read: " + err.Error()
		return nil
	}
	for _, change := range diff.GetChanges() {
		change.Calls = nil
	}
	written.Changes = diff.GetChanges()
	recorded := map[string]int64{}
	for _, entry := range taken.Rows {
		recorded[string(entry[2])]++
	}
	for _, table := range tables {
		table.count.Unrecorded += max(0, table.writes-recorded[table.oid])
	}
	return nil
}

// Total is the number of rows written. It is not bounded if a table was replaced as a whole.
func Total(written *gatev1.Written) (rows int64, bounded bool) {
	bounded = true
	for _, count := range written.GetCounts() {
		rows += count.GetInserted() + count.GetUpdated() + count.GetDeleted()
		bounded = bounded && !count.GetWhole()
	}
	return rows, bounded
}

// KindOf is inserted, updated or deleted.
func KindOf(change *twinv1.Change) string {
	return strings.ToLower(strings.TrimPrefix(change.GetKind().String(), "CHANGE_KIND_"))
}

// Cells has those of both sides of a change.
func Cells(change *twinv1.Change) []*twinv1.Cell {
	return slices.Concat(change.GetBefore().GetCells(), change.GetAfter().GetCells())
}
