package verdict

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

const mostNamed = 20

// Name spells a verdict for users.
func Name(verdict gatev1.Verdict) string { return strings.TrimPrefix(verdict.String(), "VERDICT_") }

// Weakenings says how a gate asks less than an earlier one did. A check that was edited is named too,
// since nobody can tell from here whether it asks less.
func Weakenings(before, after *gatev1.Report) []string {
	var dropped, edited, warnings []string
	for _, items := range [][2]map[string]string{
		{before.GetRelease().GetChecks(), after.GetRelease().GetChecks()},
		{policies(before), policies(after)},
	} {
		for _, name := range slices.Sorted(maps.Keys(items[0])) {
			if now, kept := items[1][name]; !kept {
				dropped = append(dropped, name)
			} else if now != items[0][name] {
				edited = append(edited, name)
			}
		}
	}
	for i, names := range [][]string{dropped, edited} {
		verb := [...]string{"drops ", "edits "}[i]
		for _, name := range names[:min(len(names), mostNamed)] {
			warnings = append(warnings, verb+name)
		}
		if more := len(names) - mostNamed; more > 0 {
			warnings = append(warnings, fmt.Sprintf("%s%d more", verb, more))
		}
	}
	for _, was := range before.GetLanes() {
		for _, is := range after.GetLanes() {
			if was.GetFallback() || is.GetFallback() || was.GetAgent() != is.GetAgent() {
				continue
			}
			if rate(is).LessThan(rate(was)) {
				warnings = append(warnings, fmt.Sprintf("lowers min_pass_rate from %s to %s", rate(was), rate(is)))
			}
			if violationRate(is).GreaterThan(violationRate(was)) {
				warnings = append(warnings,
					fmt.Sprintf("raises max_violation_rate from %s to %s", violationRate(was), violationRate(is)))
			}
			// Under a bound, more scenarios need fewer runs each.
			if is.GetRuns() < was.GetRuns() && (is.GetMaxViolationRate() == "" || len(is.GetScenarios()) <= len(was.GetScenarios())) {
				warnings = append(warnings, fmt.Sprintf("lowers runs_per_scenario from %d to %d", was.GetRuns(), is.GetRuns()))
			}
		}
	}
	return warnings
}

func policies(report *gatev1.Report) map[string]string {
	sources := maps.Clone(report.GetRelease().GetSources())
	maps.DeleteFunc(sources, func(name, _ string) bool { return !strings.HasPrefix(name, "policy ") })
	return sources
}

// violationRate is 1 for a lane that has no bound.
func violationRate(lane *gatev1.Lane) decimal.Decimal {
	if rate, err := decimal.NewFromString(lane.GetMaxViolationRate()); err == nil {
		return rate
	}
	return decimal.NewFromInt(1)
}

// rate is the strictest if it cannot be read.
func rate(lane *gatev1.Lane) decimal.Decimal {
	if rate, err := decimal.NewFromString(lane.GetMinPassRate()); err == nil {
		return rate
	}
	return decimal.NewFromInt(1)
}
