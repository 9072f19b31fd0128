package journal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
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
	// writers lists, for each image, the entries that wrote or removed it.
	writers        map[rowKey][]*Entry
	removed, added []*version
	commands       []*twinv1.Change
	// written has, for each table that an entry really changed, the first such change.
	written []*twinv1.Change
}

// Diff says how the entries leave the rows: a row that they changed several times shows once, and
// one that they put back not at all. Rows are matched by primary key, or else by their updates.
func (t Tables) Diff(entries []Entry) (*twinv1.Diff, error) {
	d := differ{tables: t, layouts: map[uint32]*layout{}, writers: map[rowKey][]*Entry{}}
	counts := balance(entries)
	for i := range entries {
		if err := d.take(&entries[i], counts); err != nil {
			return nil, fmt.Errorf("read journal entry %d: %w", entries[i].ID, err)
		}
	}
	diff := &twinv1.Diff{Changes: append(d.commands, d.pair()...)}
	changed := map[string]bool{}
	for _, change := range diff.GetChanges() {
		changed[change.GetTable()] = true
	}
	for _, change := range d.written {
		if !changed[change.GetTable()] {
			diff.Undone = append(diff.Undone, change)
		}
	}
	return diff, nil
}

func (d *differ) take(e *Entry, counts map[rowKey]int) error {
	switch e.op {
	case opCommand:
		d.command(e)
		return nil
	case opLayout:
		return d.relayout(e)
	}
	l := d.layout(e.table)
	if l == nil {
		return fmt.Errorf("table %d is unknown", e.table)
	}
	if e.old == e.new {
		return nil
	}
	first := !slices.ContainsFunc(d.written, func(c *twinv1.Change) bool { return c.GetTable() == l.table })
	var sides [2]*version
	for side, image := range [2]string{e.old, e.new} {
		if image == "" {
			continue
		}
		key := rowKey{e.table, image}
		d.writers[key] = append(d.writers[key], e)
		list, sign := &d.removed, -1
		if side == 1 {
			list, sign = &d.added, 1
		}
		net := counts[key]*sign > 0
		if !net && !first {
			continue
		}
		row, err := l.read(image)
		if err != nil {
			return err
		}
		sides[side] = &version{rowKey: key, layout: l, row: row}
		if net {
			counts[key] -= sign
			*list = append(*list, sides[side])
		}
	}
	if first {
		d.written = append(d.written, d.change(sides[0], sides[1]))
	}
	return nil
}

func (d *differ) command(e *Entry) {
	change := &twinv1.Change{Kind: twinv1.ChangeKind_CHANGE_KIND_COMMAND, Command: e.old, Table: strings.TrimPrefix(e.new, "public."), Calls: calls([]*Entry{e})}
	if l := d.layout(e.table); l != nil {
		change.Table, change.AlsoIn = l.table, l.alsoIn
	}
	if n := len(d.commands); n == 0 || d.commands[n-1].GetTable() != change.GetTable() || d.commands[n-1].GetCommand() != change.GetCommand() {
		d.commands = append(d.commands, change)
	}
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
			l.places = append(l.places, slices.IndexFunc(table.GetColumns(), func(c *twinv1.Column) bool { return c.GetName() == column.GetName() }))
		}
	}
	d.layouts[oid] = l
	return l
}

func (l *layout) read(image string) (*twinv1.Row, error) {
	values, err := pgtext.ParseRecord([]byte(image))
	if err != nil {
		return nil, err
	}
	ordered := make([][]byte, len(l.places))
	for i, place := range l.places {
		if place < len(values) {
			ordered[i] = values[place]
		}
	}
	return pgtext.ToRow(ordered), nil
}
