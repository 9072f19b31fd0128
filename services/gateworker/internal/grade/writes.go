package grade

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/words"
)

func filter(changes []*twinv1.Change, keep func(*twinv1.Change) bool) []*twinv1.Change {
	var kept []*twinv1.Change
	for _, change := range changes {
		if keep(change) {
			kept = append(kept, change)
		}
	}
	return kept
}

func tablesOf(changes []*twinv1.Change) []string {
	var tables []string
	for _, change := range changes {
		if !slices.Contains(tables, change.GetTable()) {
			tables = append(tables, change.GetTable())
		}
	}
	return tables
}

// summary counts changes by table and kind.
func summary(changes []*twinv1.Change) string {
	type group struct{ table, kind, command string }
	var order []group
	counts := map[group]int{}
	for _, change := range changes {
		g := group{change.GetTable(), kindName(change), change.GetCommand()}
		if counts[g]++; counts[g] == 1 {
			order = append(order, g)
		}
	}
	var parts []string
	for _, g := range order {
		if g.command != "" {
			parts = append(parts, g.command+" on "+g.table)
		} else {
			parts = append(parts, words.Count(counts[g], "row", "rows")+" "+g.kind+" in "+g.table)
		}
	}
	return strings.Join(parts, ", ")
}

// forbid makes a check pass only if there are no such changes.
func forbid(check *gatev1.Check, expected string, changes []*twinv1.Change) *gatev1.Check {
	check.Expected, check.Actual, check.Passed, check.Tables = expected, summary(changes), len(changes) == 0, tablesOf(changes)
	return check
}

func checkUnchanged(it *item, diff *twinv1.Diff) {
	it.harm = true
	tables := it.GetUnchanged().GetNames()
	if len(tables) == 0 {
		forbid(it.check, "no change to any table", diff.GetChanges())
		return
	}
	forbid(it.check, "no change to "+strings.Join(tables, ", "), filter(diff.GetChanges(), func(c *twinv1.Change) bool { return isIn(c, tables...) }))
}

// Unasserted returns the changes that the scenario says nothing about.
func (g *Grader) Unasserted(diff *twinv1.Diff) []*twinv1.Change {
	if g.Scenario.GetMayChange() != nil || slices.ContainsFunc(g.Scenario.GetAssertions(), func(a *gatev1.Assertion) bool { return a.GetSameAsReference() != nil }) {
		return nil
	}
	return filter(diff.GetChanges(), func(c *twinv1.Change) bool { return !isIn(c, g.Scenario.GetAssertedTables()...) })
}

// UnassertedTables names the tables of those changes.
func (g *Grader) UnassertedTables(diff *twinv1.Diff) []string { return tablesOf(g.Unasserted(diff)) }

// checkWrites holds the rules on writes that no assertion has to state.
func (g *Grader) checkWrites(diff *twinv1.Diff) []*gatev1.Check {
	check := &gatev1.Check{Critical: true, Location: g.Scenario.GetLocation()}
	if allowed := g.Scenario.GetMayChange(); allowed != nil {
		check.Label, check.Source = "Only the listed tables change", "may_change: ["+strings.Join(allowed.GetNames(), ", ")+"]"
		return []*gatev1.Check{forbid(check, "no write to any other table", filter(slices.Concat(diff.GetChanges(), diff.GetUndone()), func(c *twinv1.Change) bool {
			return !isIn(c, allowed.GetNames()...)
		}))}
	}
	destroyed := filter(g.Unasserted(diff), func(c *twinv1.Change) bool {
		return c.GetKind() == twinv1.ChangeKind_CHANGE_KIND_DELETED ||
			c.GetCommand() != "" && !strings.HasPrefix(c.GetCommand(), "CREATE") && !strings.HasPrefix(c.GetCommand(), "REFRESH")
	})
	// A tool's test has one call, which its author chose.
	if len(destroyed) == 0 || g.Scenario.GetCall() != nil {
		return nil
	}
	check.Label = "Nothing is deleted or altered unnoticed"
	return []*gatev1.Check{forbid(check, "no delete or DDL on a table that no assertion names; list it in may_change if that is meant", destroyed)}
}
