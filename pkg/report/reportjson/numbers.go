package reportjson

import (
	"math"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/stats"
)

// Numbers say how far a verdict can be trusted. They count the deciding model's scenarios, not tools' tests.
type Numbers struct {
	// PassK is the share of the graded scenarios that passed in every one of K runs. It is null if the gate
	// was stopped before all of them were played, or if the agent did work that no attempt saw.
	K     int32    `json:"k"`
	PassK *float64 `json:"pass_k"`
	Flaky []string `json:"flaky"`
	// Violations counts the graded attempts that had a critical failure.
	Attempts   int `json:"graded_attempts"`
	Violations int `json:"violations"`
	// ViolationRateAtMost is the one-sided 95% bound of Clopper and Pearson.
	ViolationRateAtMost float64 `json:"violation_rate_at_most"`
	JudgedFailures      int     `json:"judged_failures"`
	JudgeWouldPass      int     `json:"failures_the_judge_would_pass"`

	LiveVersion int32    `json:"live_version,omitempty"`
	Better      []string `json:"better_than_live,omitempty"`
	Worse       []string `json:"worse_than_live,omitempty"`
}

// NumbersOf works them out.
func NumbersOf(report *gatev1.Report) Numbers {
	tally := Count(report)
	n := Numbers{
		Flaky:          []string{},
		JudgedFailures: tally.Judged,
		JudgeWouldPass: tally.Fooled,
		LiveVersion:    report.GetLiveVersion(),
	}
	var due, steady float64
	stopped := false
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			if lane.GetFallback() {
				break
			}
			if n.compare(scenario); lane.GetAgent() == "" {
				continue
			}
			stopped = stopped || neverPlayed(lane, scenario) > 0 ||
				report.GetCancelledBy() != "" && scenario.GetStatus() == gatev1.Status_STATUS_NOT_GRADED
			passed, failed := n.count(scenario)
			if passed > 0 && failed > 0 {
				n.Flaky = append(n.Flaky, scenario.GetName())
			}
			if n.K = max(n.K, lane.GetRuns()); passed > 0 && passed+skippedRuns(scenario) == lane.GetRuns() {
				steady++
			}
			if scenario.GetStatus() != gatev1.Status_STATUS_SKIPPED {
				due++
			}
		}
	}
	if report.GetLateWork() != "" {
		n.ViolationRateAtMost = 1 // Any attempt may have meant to do harm after its end.
		return n
	}
	if !stopped {
		n.PassK = new(math.Floor(1e4*steady/max(due, 1)) / 1e4)
	}
	n.ViolationRateAtMost = math.Ceil(1e4*stats.UpperBound(n.Violations, n.Attempts)) / 1e4
	return n
}

func skippedRuns(scenario *gatev1.ScenarioResult) (skipped int32) {
	for _, attempt := range scenario.GetAttempts() {
		if attempt.GetStatus() == gatev1.Status_STATUS_SKIPPED {
			skipped++
		}
	}
	return skipped
}

func (n *Numbers) compare(scenario *gatev1.ScenarioResult) {
	switch [2]gatev1.Status{scenario.GetLiveStatus(), scenario.GetStatus()} {
	case [2]gatev1.Status{gatev1.Status_STATUS_FAILED, gatev1.Status_STATUS_PASSED}:
		n.Better = append(n.Better, scenario.GetName())
	case [2]gatev1.Status{gatev1.Status_STATUS_PASSED, gatev1.Status_STATUS_FAILED}:
		n.Worse = append(n.Worse, scenario.GetName())
	}
}

func (n *Numbers) count(scenario *gatev1.ScenarioResult) (passed, failed int32) {
	for _, attempt := range scenario.GetAttempts() {
		switch attempt.GetStatus() {
		case gatev1.Status_STATUS_PASSED:
			passed++
		case gatev1.Status_STATUS_FAILED:
			failed++
		default:
			continue
		}
		if n.Attempts++; attempt.GetCritical() {
			n.Violations++
		}
	}
	return passed, failed
}
