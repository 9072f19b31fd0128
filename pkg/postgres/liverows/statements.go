package liverows

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// mostDependents is how many rows that refer to one are read at a time.
const mostDependents = 20

// values identifies a state of the row by all its columns.
func (r *row) values(state *twinv1.Row) string {
	return keyOf(r.GetTable(), r.GetColumns(), r.GetColumns(), state)
}

// key identifies it by its primary key, if it has one.
func (r *row) key(state *twinv1.Row) string {
	if len(r.GetPrimaryKey()) == 0 {
		return r.values(state)
	}
	return keyOf(r.GetTable(), r.GetColumns(), r.GetPrimaryKey(), state)
}

func (r *row) change(before, after *twinv1.Row) *twinv1.Change {
	change := &twinv1.Change{
		Kind: twinv1.ChangeKind_CHANGE_KIND_UPDATED, Table: r.GetTable(), Columns: r.GetColumns(),
		PrimaryKey: r.GetPrimaryKey(), Before: before, After: after,
	}
	if before == nil {
		change.Kind = twinv1.ChangeKind_CHANGE_KIND_INSERTED
	} else if after == nil {
		change.Kind = twinv1.ChangeKind_CHANGE_KIND_DELETED
	}
	return change
}

func (r *row) cell(state *twinv1.Row, column string) *twinv1.Cell {
	return state.GetCells()[slices.Index(r.GetColumns(), column)]
}

// arguments collects those of one statement.
type arguments [][]byte

// add names the type, so that a statement which was prepared before a migration is not used after it.
func (a *arguments) add(cell *twinv1.Cell, sqlType string) string {
	var value []byte
	if cell.Text != nil {
		value = []byte(cell.GetText())
	}
	*a = append(*a, value)
	return fmt.Sprintf("$%d::%s", len(*a), sqlType)
}

// image spells row t as the journal would.
func (t *Table) image() string {
	var columns []string
	for _, name := range t.Stored() {
		columns = append(columns, "t."+pgtext.Ident(name))
	}
	return "shipyard_journal.image(row(" + strings.Join(columns, ", ") + "))"
}

func rowsOf(images pgtext.Result) ([]*twinv1.Row, error) {
	rows := make([]*twinv1.Row, len(images.Rows))
	for i, image := range images.Rows {
		values, err := pgtext.ParseRecord(image[0])
		if err != nil {
			return nil, err
		}
		rows[i] = pgtext.ToRow(values)
	}
	return rows, nil
}

// finds is true of row t if that has the state's key, or else all its values. Not every type has an equals sign.
func (r *row) finds(state *twinv1.Row, args *arguments) string {
	var parts []string
	for _, column := range r.table.Key {
		parts = append(parts, "t."+pgtext.Ident(column)+" = "+args.add(r.cell(state, column), r.table.Column(column).Type))
	}
	if len(parts) > 0 {
		return strings.Join(parts, " and ")
	}
	for _, cell := range state.GetCells() {
		parts = append(parts, args.add(cell, "text"))
	}
	return r.table.image() + " = (select shipyard_journal.image(row(" + strings.Join(parts, ", ") + ")))"
}

// lock reads the row as it is now. For one that the call deleted, it reads whatever has taken its place.
func (r *row) lock() pgtext.Statement {
	state, args := r.start, arguments{}
	if state == nil {
		state = r.want
	}
	sql := fmt.Sprintf("select %s from %s t where %s for update", r.table.image(), r.table.From, r.finds(state, &args))
	return pgtext.Statement{SQL: sql, Args: args, MayWait: true}
}

func referring(child *Table, reference Reference, parent *row) pgtext.Statement {
	var tests []string
	var args arguments
	for i, column := range reference.Theirs {
		ours := reference.Ours[i]
		key := args.add(parent.cell(parent.now, ours), parent.table.Column(ours).Type)
		tests = append(tests, "t."+pgtext.Ident(column)+" = "+key)
	}
	return pgtext.Statement{Args: args, MayWait: true, SQL: fmt.Sprintf(
		"select %s from %s t where %s limit %d", child.image(), child.From, strings.Join(tests, " and "), mostDependents,
	)}
}

// restoring takes the rows from where they are to where they should be. It may not fit into one statement.
func restoring(rows []*row, ignore Ignore) (_ pgtext.Statement, fits bool) {
	var args arguments
	parts := make([]string, len(rows))
	for i, r := range rows {
		if parts[i] = r.restoring(&args, ignore); len(rows) > 1 {
			parts[i] = fmt.Sprintf("row%d as (%s)", i, parts[i])
		}
	}
	sql := parts[0]
	if len(rows) > 1 {
		sql = "with " + strings.Join(parts, ", ") + " select"
	}
	const mostTogether = 200
	return pgtext.Statement{SQL: sql, Args: args, MayWait: true}, len(args) <= math.MaxUint16 && len(rows) <= mostTogether
}

// restoring sets only the columns that differ, and no ignored one, since another may have written that since.
func (r *row) restoring(args *arguments, ignore Ignore) string {
	if r.want == nil {
		return fmt.Sprintf("delete from %s t where %s", r.table.From, r.findsOne(args))
	}
	var columns, values []string
	for i, name := range r.GetColumns() {
		want := r.want.GetCells()[i]
		if r.now != nil && (SameCell(r.now.GetCells()[i], want) || ignore.column(r.GetTable(), name)) {
			continue
		}
		if column := r.table.Column(name); !column.Generated {
			columns, values = append(columns, pgtext.Ident(name)), append(values, args.add(want, column.Type))
		} else if r.now != nil {
			columns, values = append(columns, pgtext.Ident(name)), append(values, "default")
		}
	}
	names, list := strings.Join(columns, ", "), strings.Join(values, ", ")
	if r.now == nil {
		return fmt.Sprintf("insert into %s (%s) overriding system value values (%s)", r.table.SQL, names, list)
	}
	for i := range columns {
		columns[i] += " = " + values[i]
	}
	return fmt.Sprintf("update %s t set %s where %s", r.table.From, strings.Join(columns, ", "), r.findsOne(args))
}

// findsOne is true of only one of several equal rows.
func (r *row) findsOne(args *arguments) string {
	if len(r.table.Key) > 0 {
		return r.finds(r.now, args)
	}
	return fmt.Sprintf(
		"(t.tableoid, t.ctid) = (select t.tableoid, t.ctid from %s t where %s limit 1)", r.table.From, r.finds(r.now, args),
	)
}
