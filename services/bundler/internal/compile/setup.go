package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A setupRow is one row of a scenario's setup.
type setupRow struct {
	yamldoc.Pos
	table  *twinv1.Table
	values map[string]node
	// late names the columns that are filled in after every row exists, to break a cycle.
	late []string
	// filled has the columns that the scenario does not name, and linked those of them that point at a parent.
	filled, linked map[string]bool
	// made means that only another row's need for a parent put it there.
	made, complete bool
	// wanted has the columns by which a made row was named. A trigger may have inserted such a row by then.
	wanted []string
}

func newSetupRow(at yamldoc.Pos, table *twinv1.Table) *setupRow {
	return &setupRow{Pos: at, table: table, values: map[string]node{}, filled: map[string]bool{}, linked: map[string]bool{}}
}

// key identifies the row by some columns. It is empty unless the row gives them all.
func (r *setupRow) key(columns []string) string {
	var key strings.Builder
	for _, column := range columns {
		value := r.values[column]
		if value == nil || value.Kind == yamldoc.Null {
			return ""
		}
		key.WriteString(strconv.Quote(value.Flow()))
	}
	return key.String()
}

// setup writes the rows first, and then runs the SQL.
func (c *compiler) setup(entries []yamldoc.Entry[[]node]) []*gatev1.SetupStep {
	parts := &setupParts{compiler: c, byKey: map[string]*setupRow{}}
	parts.add(entries)
	f := &filler{compiler: c, rows: slices.Clone(parts.rows), numbers: map[*twinv1.Column]int{}}
	for _, row := range inForeignKeyOrder(parts.rows) {
		f.complete(row)
	}
	f.fixRandomKeys()
	var steps, late []*gatev1.SetupStep
	for _, row := range inForeignKeyOrder(f.rows) {
		steps = append(steps, c.write(row)...)
		if len(row.late) > 0 {
			late = append(late, c.update(row, row.late))
		}
	}
	return slices.Concat(steps, late, parts.sql)
}

func (c *compiler) setupRow(table *twinv1.Table, n node) *setupRow {
	row := newSetupRow(n.Pos, table)
	if n.Kind != yamldoc.Map {
		c.Add(n.Pos, "a row must be a mapping of columns to values, but is %v", n.Kind)
	}
	for i, key := range n.Keys {
		column, value := findColumn(table, key.Value), n.Items[i]
		if column == nil && timeSigns[key.Value] != "" {
			column, value = c.timeColumn(table, key),
				&yamldoc.Node{Pos: key.Pos, Kind: yamldoc.Map, Keys: []text{key}, Items: []node{value}}
		} else {
			column = c.schema.column(table, key)
		}
		switch {
		case column == nil:
		case column.GetGenerated():
			c.Add(key.Pos, "column %q is generated, and cannot be set", column.GetName())
		case row.values[column.GetName()] != nil:
			c.Add(key.Pos, "this sets %q a second time", column.GetName())
		default:
			row.values[column.GetName()] = value
		}
	}
	return row
}

// timeColumn is the column that a bare days_ago sets.
func (c *compiler) timeColumn(table *twinv1.Table, key text) *twinv1.Column {
	if column := findColumn(table, "created_at"); isTime(column) {
		return column
	}
	times := slices.DeleteFunc(slices.Clone(table.GetColumns()), func(column *twinv1.Column) bool { return !isTime(column) })
	if len(times) != 1 {
		c.Add(
			key.Pos,
			"table %q has no created_at and %d time columns; write COLUMN: {%s: N}",
			table.GetName(),
			len(times),
			key.Value,
		)
		return nil
	}
	return times[0]
}

// write inserts a row, or updates the seed's row that has its primary key.
func (c *compiler) write(row *setupRow) []*gatev1.SetupStep {
	var steps, advances []*gatev1.SetupStep
	var names, values, updated []string
	insert := &sqlBuilder{compiler: c}
	for _, column := range row.table.GetColumns() {
		name, value := column.GetName(), row.values[column.GetName()]
		if value == nil || slices.Contains(row.late, name) {
			continue
		}
		names, values = append(names, pgtext.Ident(name)), append(values, insert.value(column, value))
		if !slices.Contains(row.table.GetPrimaryKey(), name) && !row.filled[name] && !row.made {
			updated = append(updated, name)
		}
		// Or a tool's insert would later be handed this id, and fail for a reason of our making.
		if _, err := strconv.ParseInt(value.Text, 10, 64); err == nil && column.GetSequence() != "" {
			advance := &sqlBuilder{compiler: c}
			advances = append(advances, row.step(advance, `select setval(seqrelid, %[1]s) from pg_sequence, %[2]s
				where seqrelid = %[3]s and seqincrement > 0 and %[1]s between last_value and seqmax`,
				advance.arg(value.Text, "bigint"), column.GetSequence(), advance.arg(column.GetSequence(), "regclass")))
		}
	}
	table := row.table.GetSqlName()
	if len(names) == 0 {
		return []*gatev1.SetupStep{row.step(insert, "insert into %s default values", table)}
	}
	unless := ""
	key := row.table.GetPrimaryKey()
	if len(row.wanted) > 0 {
		key = row.wanted
	}
	if row.key(key) != "" {
		unless = fmt.Sprintf(
			" where not exists (select from %s where %s)",
			table,
			insert.assignments(row, key, " and "),
		)
		if len(updated) > 0 {
			steps = append(steps, c.update(row, updated))
		}
	}
	steps = append(
		steps,
		row.step(
			insert,
			"insert into %s (%s) overriding system value select %s%s",
			table,
			strings.Join(names, ", "),
			strings.Join(values, ", "),
			unless,
		),
	)
	return append(steps, advances...)
}

func (c *compiler) update(row *setupRow, columns []string) *gatev1.SetupStep {
	sql := &sqlBuilder{compiler: c}
	return row.step(
		sql,
		"update %s set %s where %s",
		row.table.GetSqlName(),
		sql.assignments(row, columns, ", "),
		sql.assignments(row, row.table.GetPrimaryKey(), " and "),
	)
}

func (s *sqlBuilder) assignments(row *setupRow, columns []string, separator string) string {
	var parts []string
	for _, name := range columns {
		parts = append(parts, pgtext.Ident(name)+" = "+s.value(findColumn(row.table, name), row.values[name]))
	}
	return strings.Join(parts, separator)
}

func (r *setupRow) step(sql *sqlBuilder, format string, args ...any) *gatev1.SetupStep {
	return &gatev1.SetupStep{Statement: sql.statement(fmt.Sprintf(format, args...)), Location: r.Location()}
}
