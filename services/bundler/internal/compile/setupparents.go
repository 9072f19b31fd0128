package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// deepestParents bounds a chain of rows that each need a new parent.
const deepestParents = 32

// matching is the condition that some columns of a table equal some of a row.
func (s *sqlBuilder) matching(table *twinv1.Table, columns []string, row *setupRow, from []string) string {
	conditions := []string{"true"}
	for i, name := range columns {
		conditions = append(conditions, pgtext.Ident(name)+" = "+s.value(findColumn(table, name), row.values[from[i]]))
	}
	return strings.Join(conditions, " and ")
}

func (f *filler) inSeed(table *twinv1.Table, columns []string, row *setupRow, from []string) bool {
	sql := &sqlBuilder{compiler: f.compiler}
	query := fmt.Sprintf("select 1 from %s where %s limit 1", table.GetSqlName(), sql.matching(table, columns, row, from))
	return f.schema.ask(sql.statement(query)) != nil
}

// findParent points the row at a parent, as far as it does not name one, and makes that parent if there is none.
// It takes the setup's first, or else the seed's. Where the key is unique, no other row may point at it yet.
func (f *filler) findParent(row *setupRow, key *twinv1.ForeignKey, parents *twinv1.Table, waiting []*setupRow) {
	var named, theirs []string
	unique := false
	for i, name := range key.GetColumns() {
		if !row.filled[name] || row.linked[name] {
			named, theirs = append(named, name), append(theirs, key.GetReferencedColumns()[i])
		}
		unique = unique || f.schema.rulesOf(row.table).Columns[name].Unique
	}
	whole := len(named) == len(key.GetColumns())
	for _, parent := range f.rows {
		if parent.table != parents && !slices.Contains(parent.table.GetAncestors(), parents.GetName()) {
			continue
		}
		generated := parent.key(theirs) == "" && !slices.ContainsFunc(theirs, func(name string) bool {
			return parent.values[name] == nil && f.schema.rulesOf(parents).Columns[name].Required
		})
		switch same := sameKey(parent, theirs, row, named); {
		case whole && (same || generated): // Any value may be the one that a default gives.
			return
		case same && (!unique || !f.isTaken(parent, key, row)) && (parent != row || len(waiting) > 1):
			f.link(row, key, parent, waiting)
			return
		}
	}
	if whole && f.inSeed(parents, theirs, row, named) || !whole && f.linkToSeed(row, key, parents, unique, theirs, named) {
		return
	}
	if len(waiting) > deepestParents {
		f.Add(
			row.Pos,
			"a row of %s needs more than %d new parents; give %s",
			row.table.GetName(),
			deepestParents,
			key.GetColumns()[0],
		)
		return
	}
	parent := newSetupRow(row.Pos, parents)
	for i, name := range theirs {
		parent.values[name] = row.values[named[i]]
	}
	if whole {
		parent.wanted = theirs
	}
	parent.made, f.rows = true, append(f.rows, parent)
	f.link(row, key, parent, waiting)
}

// sameKey goes by the text, so that 7 and "7" are one key.
func sameKey(a *setupRow, ofA []string, b *setupRow, ofB []string) bool {
	return slices.EqualFunc(ofA, ofB, func(x, y string) bool {
		return a.values[x] != nil && b.values[y] != nil && a.values[x].Text == b.values[y].Text
	})
}

func (f *filler) isTaken(parent *setupRow, key *twinv1.ForeignKey, row *setupRow) bool {
	return slices.ContainsFunc(f.rows, func(other *setupRow) bool {
		settled := !other.filled[key.GetColumns()[0]] || other.linked[key.GetColumns()[0]]
		return other != row && other.table == row.table && settled &&
			sameKey(other, key.GetColumns(), parent, key.GetReferencedColumns())
	})
}

// link gives a parent a key of its own, if a default would have, since the row must name it.
func (f *filler) link(row *setupRow, key *twinv1.ForeignKey, parent *setupRow, waiting []*setupRow) {
	for _, name := range key.GetReferencedColumns() {
		if parent.values[name] == nil {
			if values := f.values(parent, findColumn(parent.table, name), ""); len(values) > 0 {
				parent.fill(name, values[0])
			}
		}
	}
	f.complete(parent, waiting...)
	for i, name := range key.GetColumns() {
		if value := parent.values[key.GetReferencedColumns()[i]]; row.filled[name] && value != nil {
			row.values[name], row.linked[name] = value, true
		}
	}
}

func (f *filler) linkToSeed(
	row *setupRow,
	key *twinv1.ForeignKey,
	parents *twinv1.Table,
	unique bool,
	theirs, named []string,
) bool {
	sql := &sqlBuilder{compiler: f.compiler}
	list := func(prefix string, names []string) string {
		var idents []string
		for _, name := range names {
			idents = append(idents, prefix+pgtext.Ident(name))
		}
		return strings.Join(idents, ", ")
	}
	wanted := list("parent.", key.GetReferencedColumns())
	condition := sql.matching(parents, theirs, row, named) + " and (" + wanted + ") is not null"
	if unique {
		condition += fmt.Sprintf(" and not exists (select from %s child where (%s) = (%s))",
			row.table.GetSqlName(), list("child.", key.GetColumns()), wanted)
	}
	query := fmt.Sprintf("select %s from %s parent where %s order by %[1]s limit 1", wanted, parents.GetSqlName(), condition)
	parent := newSetupRow(row.Pos, parents)
	for i, value := range f.schema.ask(sql.statement(query)) {
		parent.fill(key.GetReferencedColumns()[i], value)
	}
	if parent.complete = true; len(parent.values) == 0 || unique && f.isTaken(parent, key, row) {
		return false
	}
	f.link(row, key, parent, nil)
	return true
}
