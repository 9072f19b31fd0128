package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A layout says how to read the images of one table.
type layout struct {
	table      string
	alsoIn     []string
	columns    []string
	primaryKey []string
	// places gives each column's place in an image. A partition may order them differently.
	places []int
}

// A version is a row as it was at the start, or as it is at the end.
type version struct {
	rowKey
	layout *layout
	row    *twinv1.Row
	paired bool
}

// differ works out one diff.
type differ struct {
	tables  Tables
	layouts map[uint32]*layout
	// made lists, for each image, the entries that wrote it.
	made map[rowKey][]*Entry
	// movedFrom has the delete of each insert that moved a row to another partition.
	movedFrom      map[*Entry]*Entry
	histories      histories
	removed, added []*version
	// others has the changes that are no rows.
	others []*twinv1.Change
}

func (t Tables) differ() *differ {
	return &differ{
		tables: t, layouts: map[uint32]*layout{}, made: map[rowKey][]*Entry{}, movedFrom: map[*Entry]*Entry{},
		histories: histories{},
	}
}

// Diff says how the entries leave the rows: a row that they changed several times shows once, and
// one that they put back shows as undone. Rows are matched by their updates, or else by primary key.
func (t Tables) Diff(entries []Entry) (*twinv1.Diff, error) {
	d, counts := t.differ(), balance(entries)
	var started []*history
	for i := range entries {
		e := &entries[i]
		if err := d.take(e, counts); err != nil {
			return nil, fmt.Errorf("read journal entry %d: %w", e.ID, err)
		}
		if !e.isRow() || e.old == e.new {
			continue
		}
		if i > 0 && d.moves(&entries[i-1], e) {
			d.movedFrom[e] = &entries[i-1]
		}
		if h := d.histories.add(e, d.movedFrom[e]); h.first == e {
			h.layout, started = d.layout(e.table), append(started, h)
		}
	}
	diff := &twinv1.Diff{Changes: append(d.others, d.pair()...)}
	for _, h := range started {
		if h.merged != nil || h.shown {
			continue
		}
		before, err := h.layout.version(h.first.table, h.first.old)
		after, afterErr := h.layout.version(h.first.table, h.first.new)
		if err = cmp.Or(err, afterErr); err != nil {
			return nil, fmt.Errorf("read journal entry %d: %w", h.first.ID, err)
		}
		diff.Undone = append(diff.Undone, d.change(before, after))
	}
	return diff, nil
}

// moves reports whether two entries are the halves of an update that changed a row's partition.
func (d *differ) moves(from, to *Entry) bool {
	return from.op == opDelete && to.op == opInsert && from.writer == to.writer && from.statement == to.statement &&
		from.table != to.table && d.layout(from.table).table == d.layout(to.table).table
}

func (d *differ) take(e *Entry, counts map[rowKey]int) error {
	switch e.op {
	case opLayout:
		return d.relayout(e)
	case opCommand, opNotify, opSequence:
		if e.op == opSequence && e.writer == 0 {
			d.addLostSettings(e)
		} else {
			d.addOther(d.other(e))
		}
		return nil
	}
	l := d.layout(e.table)
	if l == nil {
		return fmt.Errorf("table %d is unknown", e.table)
	}
	if e.old == e.new {
		return nil
	}
	for side, image := range [2]string{e.old, e.new} {
		key, list, sign := rowKey{e.table, image}, &d.removed, -1
		if side == 1 && image != "" {
			list, sign, d.made[key] = &d.added, 1, append(d.made[key], e)
		}
		if counts[key]*sign <= 0 {
			continue
		}
		v, err := l.version(e.table, image)
		if err != nil {
			return err
		}
		counts[key], *list = counts[key]-sign, append(*list, v)
	}
	return nil
}

// other is the change of an entry that is no row.
func (d *differ) other(e *Entry) *twinv1.Change {
	change := &twinv1.Change{Table: e.old, After: pgtext.ToRow([][]byte{[]byte(e.new)})}
	switch e.op {
	case opNotify:
		change.Kind, change.Command, change.Columns = twinv1.ChangeKind_CHANGE_KIND_NOTIFY, "NOTIFY", []string{"payload"}
	case opSequence:
		change.Kind, change.Command, change.Columns = twinv1.ChangeKind_CHANGE_KIND_SEQUENCE, "SETVAL", []string{"value"}
	default:
		change = &twinv1.Change{
			Kind:    twinv1.ChangeKind_CHANGE_KIND_COMMAND,
			Command: e.old,
			Table:   strings.TrimPrefix(e.new, "public."),
		}
		if l := d.layout(e.table); l != nil {
			change.Table, change.AlsoIn = l.table, l.alsoIn
		}
	}
	if e.writer != 0 {
		setWriters(change, []int64{e.writer})
	}
	return change
}

// addOther leaves out a further entry of one command.
func (d *differ) addOther(change *twinv1.Change) {
	if n := len(d.others); change.GetKind() == twinv1.ChangeKind_CHANGE_KIND_COMMAND && n > 0 {
		if last := d.others[n-1]; last.GetTable() == change.GetTable() && last.GetCommand() == change.GetCommand() &&
			slices.Equal(last.GetCalls(), change.GetCalls()) {
			return
		}
	}
	d.others = append(d.others, change)
}

// relayout follows DDL that made a table or changed its columns. Its key is no longer known.
func (d *differ) relayout(e *Entry) error {
	l := &layout{table: e.old}
	if known := d.layout(e.table); known != nil {
		l.table, l.alsoIn = known.table, known.alsoIn
	}
	if err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(e.new), &l.columns); err != nil {
		return err
	}
	for place := range l.columns {
		l.places = append(l.places, place)
	}
	d.layouts[e.table] = l
	return nil
}

func (d *differ) layout(oid uint32) *layout {
	table := d.tables.byOID[oid]
	if l, ok := d.layouts[oid]; ok || table == nil {
		return l
	}
	root := d.tables.root(table)
	l := &layout{table: root.GetName(), primaryKey: root.GetPrimaryKey()}
	for _, name := range append([]string{table.GetName()}, table.GetAncestors()...) {
		if name != l.table {
			l.alsoIn = append(l.alsoIn, name)
		}
	}
	for _, column := range root.GetColumns() {
		if column.GetVirtualExpression() == "" {
			l.columns = append(l.columns, column.GetName())
			l.places = append(
				l.places,
				slices.IndexFunc(table.GetColumns(), func(c *twinv1.Column) bool { return c.GetName() == column.GetName() }),
			)
		}
	}
	d.layouts[oid] = l
	return l
}

// values orders an image's values as the layout's columns are.
func (l *layout) values(image string) ([][]byte, error) {
	values, err := pgtext.ParseRecord([]byte(image))
	ordered := make([][]byte, len(l.places))
	for i, place := range l.places {
		if place < len(values) {
			ordered[i] = values[place]
		}
	}
	return ordered, err
}

// version is nil for no image.
func (l *layout) version(table uint32, image string) (*version, error) {
	if image == "" {
		return nil, nil
	}
	values, err := l.values(image)
	return &version{rowKey: rowKey{table, image}, layout: l, row: pgtext.ToRow(values)}, err
}
