package liverows

import (
	"slices"

	"github.com/tidwall/match"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Ignore has the entries of database.ignore that are about tables and have no where.
type Ignore []*gatev1.Allowance

func matches(glob, name string) bool { return glob == name || match.Match(name, glob) }

// column reports whether updates of a column are noise.
func (all Ignore) column(table, column string) bool {
	return slices.ContainsFunc(all, func(a *gatev1.Allowance) bool {
		return matches(a.GetName(), table) &&
			slices.ContainsFunc(a.GetColumns(), func(glob string) bool { return matches(glob, column) })
	})
}

// kind reports whether all changes of a kind to a table are noise.
func (all Ignore) kind(table, kind string) bool {
	return slices.ContainsFunc(all, func(a *gatev1.Allowance) bool {
		return matches(a.GetName(), table) && len(a.GetColumns()) == 0 &&
			(len(a.GetChanges()) == 0 || slices.Contains(a.GetChanges(), kind))
	})
}

func (all Ignore) count(c *gatev1.TableCount) bool {
	for kind, rows := range map[string]int64{"inserted": c.GetInserted(), "updated": c.GetUpdated(), "deleted": c.GetDeleted()} {
		if rows > 0 && !all.kind(c.GetTable(), kind) {
			return false
		}
	}
	return !c.GetWhole()
}

func (all Ignore) change(c *twinv1.Change) bool {
	return all.kind(c.GetTable(), KindOf(c)) || all.same(c.GetTable(), c.GetColumns(), c.GetBefore(), c.GetAfter())
}

// same compares two states of a row, either of which may be no row.
func (all Ignore) same(table string, columns []string, a, b *twinv1.Row) bool {
	if a == nil || b == nil {
		return a == b
	}
	for i, column := range columns {
		if !SameCell(a.GetCells()[i], b.GetCells()[i]) && !all.column(table, column) {
			return false
		}
	}
	return true
}

// SameCell tells null from empty text.
func SameCell(a, b *twinv1.Cell) bool {
	return (a.Text == nil) == (b.Text == nil) && a.GetText() == b.GetText()
}
