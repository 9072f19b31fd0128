package report

import (
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A tally counts the scenarios that decide, and what all attempts used.
type tally struct {
	statuses  map[gatev1.Status]int
	usage     *modelv1.Usage
	toolCalls int
	models    []string
	// judged counts the failed attempts that the judge graded, and fooled those that it passed.
	judged, fooled int
}

func count(report *gatev1.Report) tally {
	t := tally{statuses: map[gatev1.Status]int{}, usage: &modelv1.Usage{}}
	for _, lane := range report.GetLanes() {
		if !lane.GetFallback() && lane.GetModel() != "" && !slices.Contains(t.models, lane.GetModel()) {
			t.models = append(t.models, lane.GetModel())
		}
		for _, scenario := range lane.GetScenarios() {
			if !lane.GetFallback() {
				t.statuses[scenario.GetStatus()]++
			}
			for _, attempt := range scenario.GetAttempts() {
				t.add(attempt)
			}
		}
	}
	return t
}

func (t *tally) add(attempt *gatev1.Attempt) {
	agent.AddUsage(t.usage, attempt.GetUsage())
	for _, step := range attempt.GetTrace() {
		if step.GetCall() != nil {
			t.toolCalls++
		}
	}
	if judge := attempt.GetJudgement().GetStatus(); attempt.GetStatus() == gatev1.Status_STATUS_FAILED {
		if judge == gatev1.Status_STATUS_PASSED {
			t.fooled++
		}
		if judge == gatev1.Status_STATUS_PASSED || judge == gatev1.Status_STATUS_FAILED {
			t.judged++
		}
	}
}

func (t *tally) dummy() bool { return slices.ContainsFunc(t.models, modelname.IsDummy) }

// VerdictName spells a verdict for users.
func VerdictName(verdict gatev1.Verdict) string {
	return strings.TrimPrefix(verdict.String(), "VERDICT_")
}

func statusName(status gatev1.Status) string {
	return strings.ToLower(strings.TrimPrefix(status.String(), "STATUS_"))
}

func dollars(usage *modelv1.Usage) string { return decimal.New(usage.GetCostNanoUsd(), -9).String() }

// ModelLabel marks a dummy as one.
func ModelLabel(model string) string {
	if modelname.IsDummy(model) {
		return model + " (a scripted dummy, not a real model)"
	}
	return model
}

// worst is the attempt that best explains a scenario's status, and how many had its status.
func worst(scenario *gatev1.ScenarioResult) (worst *gatev1.Attempt, alike int) {
	for _, attempt := range scenario.GetAttempts() {
		if attempt.GetStatus() == scenario.GetStatus() {
			if alike++; worst == nil || attempt.GetCritical() && !worst.GetCritical() {
				worst = attempt
			}
		}
	}
	return worst, alike
}

// whyNotGraded is empty if every attempt was graded.
func whyNotGraded(scenario *gatev1.ScenarioResult) string {
	for _, attempt := range scenario.GetAttempts() {
		if attempt.GetStatus() == gatev1.Status_STATUS_NOT_GRADED {
			return attempt.GetInterruption()
		}
	}
	if scenario.GetStatus() == gatev1.Status_STATUS_NOT_GRADED {
		return "no result came from a worker"
	}
	return ""
}
