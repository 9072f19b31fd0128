package compile

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// parents indexes the rows that a foreign key may point at.
type parents struct {
	byKey map[string]*setupRow
	// keyless rows get their key from a default, so any value may mean one of them.
	keyless []*setupRow
}

type rowOrder struct {
	rows    []*setupRow
	indexes map[string]*parents
	placed  map[*setupRow]bool
}

// inForeignKeyOrder puts each row after those that it points at, and otherwise keeps the written
// order, which decides generated ids. A cycle is broken at a nullable key, or left to a deferred one.
func inForeignKeyOrder(rows []*setupRow) []*setupRow {
	o := rowOrder{rows: rows, indexes: map[string]*parents{}, placed: map[*setupRow]bool{}}
	var ordered []*setupRow
	place := func(row *setupRow) { ordered, o.placed[row] = append(ordered, row), true }
	for pending := slices.Clone(rows); len(pending) > 0; {
		before, stalled := len(ordered), map[*twinv1.Table]bool{}
		for _, row := range pending {
			keyless := row.key(row.table.GetPrimaryKey()) == ""
			if keyless && stalled[row.table] || len(o.unmet(row)) > 0 {
				stalled[row.table] = stalled[row.table] || keyless
				continue
			}
			place(row)
		}
		if len(ordered) == before {
			row := pending[max(0, slices.IndexFunc(pending, o.canWait))]
			if o.canWait(row) {
				row.late = slices.Compact(slices.Sorted(slices.Values(o.unmet(row))))
			}
			place(row)
		}
		pending = slices.DeleteFunc(pending, func(row *setupRow) bool { return o.placed[row] })
	}
	return ordered
}

func (o *rowOrder) canWait(row *setupRow) bool {
	return row.key(row.table.GetPrimaryKey()) != "" &&
		!slices.ContainsFunc(o.unmet(row), func(name string) bool { return findColumn(row.table, name).GetNotNull() })
}

// unmet lists the row's columns that point at a row which is not placed yet.
func (o *rowOrder) unmet(row *setupRow) []string {
	var columns []string
	for _, key := range row.table.GetForeignKeys() {
		value := row.key(key.GetColumns())
		if value == "" {
			continue
		}
		index := o.index(key)
		for len(index.keyless) > 0 && o.placed[index.keyless[0]] {
			index.keyless = index.keyless[1:]
		}
		parent := index.byKey[value]
		if parent == nil && len(index.keyless) > 0 {
			parent = index.keyless[0]
		}
		if parent != nil && parent != row && !o.placed[parent] {
			columns = append(columns, key.GetColumns()...)
		}
	}
	return columns
}

func (o *rowOrder) index(key *twinv1.ForeignKey) *parents {
	name := key.GetTable() + "\x00" + strings.Join(key.GetReferencedColumns(), "\x00")
	if o.indexes[name] == nil {
		index := &parents{byKey: map[string]*setupRow{}}
		for _, row := range o.rows {
			if row.table.GetName() != key.GetTable() && !slices.Contains(row.table.GetAncestors(), key.GetTable()) {
				continue
			}
			if value := row.key(key.GetReferencedColumns()); value != "" {
				index.byKey[value] = row
			} else {
				index.keyless = append(index.keyless, row)
			}
		}
		o.indexes[name] = index
	}
	return o.indexes[name]
}
