// Package checks reads the checks of an attempt.
package checks

import (
	"cmp"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// Failed picks those that do not hold.
func Failed(all []*gatev1.Check) []*gatev1.Check {
	return slices.DeleteFunc(slices.Clone(all), (*gatev1.Check).GetPassed)
}

// Rule is what a check is called: its label, or else its assertion.
func Rule(check *gatev1.Check) string { return cmp.Or(check.GetLabel(), check.GetSource()) }
