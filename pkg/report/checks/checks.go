// Package checks reads the checks of an attempt.
package checks

import (
	"cmp"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Failed picks those that do not hold.
func Failed(all []*gatev1.Check) []*gatev1.Check {
	return slices.DeleteFunc(slices.Clone(all), (*gatev1.Check).GetPassed)
}

// Rule is what a check is called: its label, or else its assertion.
func Rule(check *gatev1.Check) string { return cmp.Or(check.GetLabel(), check.GetSource()) }

// About picks the failed checks that are about a change's table.
func About(change *twinv1.Change, all []*gatev1.Check) (about []*gatev1.Check) {
	for _, check := range all {
		if !check.GetPassed() && slices.ContainsFunc(check.GetTables(), func(table string) bool {
			return table == change.GetTable() || slices.Contains(change.GetAlsoIn(), table)
		}) {
			about = append(about, check)
		}
	}
	return about
}

// ByRelevance puts first the changes that a check objects to, then the others of its tables, and last
// those that database.ignore covers.
func ByRelevance(changes []*twinv1.Change, all []*gatev1.Check) []*twinv1.Change {
	var ranks [4][]*twinv1.Change
	for _, change := range changes {
		rank := 2
		switch {
		case change.GetOffends():
			rank = 0
		case About(change, all) != nil:
			rank = 1
		case change.GetIgnored():
			rank = 3
		}
		ranks[rank] = append(ranks[rank], change)
	}
	return slices.Concat(ranks[:]...)
}
