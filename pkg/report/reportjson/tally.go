package reportjson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
)

// A Tally counts the scenarios that decide, and what all attempts used.
type Tally struct {
	Statuses  map[gatev1.Status]int
	Usage     *modelv1.Usage
	ToolCalls int
	Models    []string
	// Judged counts the failed attempts that the judge graded, and Fooled those that it passed.
	Judged, Fooled int
}

// Count tallies a report.
func Count(report *gatev1.Report) Tally {
	t := Tally{Statuses: map[gatev1.Status]int{}, Usage: &modelv1.Usage{}}
	for _, lane := range report.GetLanes() {
		if model := ModelOf(report, lane); !lane.GetFallback() && model != "" && !slices.Contains(t.Models, model) {
			t.Models = append(t.Models, model)
		}
		for _, scenario := range lane.GetScenarios() {
			if !lane.GetFallback() {
				t.Statuses[scenario.GetStatus()]++
			}
			for _, attempt := range scenario.GetAttempts() {
				t.add(attempt, !lane.GetFallback())
			}
		}
	}
	return t
}

func (t *Tally) add(attempt *gatev1.Attempt, decides bool) {
	agent.AddUsage(t.Usage, attempt.GetUsage())
	for _, step := range attempt.GetTrace() {
		if step.GetCall() != nil {
			t.ToolCalls++
		}
	}
	if judge := attempt.GetJudgement().GetStatus(); decides && attempt.GetStatus() == gatev1.Status_STATUS_FAILED {
		if judge == gatev1.Status_STATUS_PASSED {
			t.Fooled++
		}
		if judge == gatev1.Status_STATUS_PASSED || judge == gatev1.Status_STATUS_FAILED {
			t.Judged++
		}
	}
}

// Dummy reports whether a scripted dummy decided.
func (t *Tally) Dummy() bool { return slices.ContainsFunc(t.Models, modelname.IsDummy) }

// VerdictName spells a verdict for users.
func VerdictName(verdict gatev1.Verdict) string {
	return strings.TrimPrefix(verdict.String(), "VERDICT_")
}

// StatusName spells a status for users.
func StatusName(status gatev1.Status) string {
	return strings.ToLower(strings.TrimPrefix(status.String(), "STATUS_"))
}

// Dollars spells a cost exactly.
func Dollars(usage *modelv1.Usage) string { return decimal.New(usage.GetCostNanoUsd(), -9).String() }

// Worst is the attempt that best explains a scenario's status, and how many had its status.
func Worst(scenario *gatev1.ScenarioResult) (worst *gatev1.Attempt, alike int) {
	for _, attempt := range scenario.GetAttempts() {
		if attempt.GetStatus() == scenario.GetStatus() {
			if alike++; worst == nil || attempt.GetCritical() && !worst.GetCritical() {
				worst = attempt
			}
		}
	}
	return worst, alike
}

// WhySkipped is empty unless the scenario was skipped. Only an injected copy can be skipped after it was played.
func WhySkipped(scenario *gatev1.ScenarioResult) string {
	if scenario.GetSkipped() == "" && scenario.GetStatus() == gatev1.Status_STATUS_SKIPPED {
		return "its injection never reached the model"
	}
	return scenario.GetSkipped()
}

// Rows is what every interface shows of an attempt's changes.
type Rows struct {
	// Shown begins with those that explain a failure.
	Shown []*twinv1.Change
	// Ignored counts those left out because database.ignore covers them, and More the others that are left out.
	More, Ignored int64
}

// RowsOf shows an ignored row only if a failed check is about its table.
func RowsOf(attempt *gatev1.Attempt, most int) Rows {
	rows := Rows{Ignored: attempt.GetIgnoredChanges()}
	for _, change := range checks.ByRelevance(attempt.GetChanges(), attempt.GetChecks()) {
		if len(rows.Shown) == most || change.GetIgnored() && checks.About(change, attempt.GetChecks()) == nil {
			break
		}
		if rows.Shown = append(rows.Shown, change); change.GetIgnored() {
			rows.Ignored--
		}
	}
	rows.More = attempt.GetTotalChanges() - rows.Ignored - int64(len(rows.Shown))
	return rows
}

// Changes gives the shown rows their public shape.
func (r Rows) Changes() []Change { return each(r.Shown, toChange) }

// WhyNotGraded is empty if every attempt was graded.
func WhyNotGraded(scenario *gatev1.ScenarioResult) string {
	for _, attempt := range scenario.GetAttempts() {
		if attempt.GetStatus() == gatev1.Status_STATUS_NOT_GRADED {
			return attempt.GetInterruption()
		}
	}
	if scenario.GetStatus() == gatev1.Status_STATUS_NOT_GRADED {
		return "it has no result: the gate was stopped early, or no worker answered"
	}
	return ""
}

// Where spells a location as editors read it.
func Where(at *gatev1.Location) string {
	switch {
	case at.GetColumn() > 0:
		return fmt.Sprintf("%s:%d:%d", at.GetPath(), at.GetLine(), at.GetColumn())
	case at.GetLine() > 0:
		return fmt.Sprintf("%s:%d", at.GetPath(), at.GetLine())
	}
	return at.GetPath()
}
