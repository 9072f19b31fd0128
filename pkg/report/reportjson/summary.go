package reportjson

import (
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// Measured lists the lanes that a Summary counts: the deciding models', or else the tools' tests.
func Measured(report *gatev1.Report) []*gatev1.Lane {
	lanes := slices.DeleteFunc(slices.Clone(report.GetLanes()), (*gatev1.Lane).GetFallback)
	isTools := func(lane *gatev1.Lane) bool { return lane.GetAgent() == "" }
	if agents := slices.DeleteFunc(slices.Clone(lanes), isTools); len(agents) > 0 {
		return agents
	}
	return lanes
}

// IsGraded reports whether an attempt passed or failed.
func IsGraded(attempt *gatev1.Attempt) bool {
	return attempt.GetStatus() == gatev1.Status_STATUS_PASSED || attempt.GetStatus() == gatev1.Status_STATUS_FAILED
}

// SummaryOf takes a report whose attempts may be brief.
func SummaryOf(report *gatev1.Report) *gatev1.Summary {
	numbers, summary := Numbers{}, &gatev1.Summary{}
	var latencies []int64
	for _, lane := range Measured(report) {
		for _, scenario := range lane.GetScenarios() {
			passed, failed := numbers.count(scenario)
			summary.PassedAttempts += passed
			if passed > 0 && failed > 0 {
				summary.Flaky = append(summary.Flaky, scenario.GetName())
			}
			for _, attempt := range scenario.GetAttempts() {
				summary.CostNanoUsd += attempt.GetUsage().GetCostNanoUsd()
				summary.Unpriced = summary.GetUnpriced() || attempt.GetUsage().GetUnpriced()
				if IsGraded(attempt) {
					latencies = append(latencies, attempt.GetLatencyMicros())
				}
			}
		}
	}
	summary.GradedAttempts, summary.CriticalFailures = int32(numbers.Attempts), int32(numbers.Violations)
	if n := len(latencies); n > 0 {
		slices.Sort(latencies)
		summary.LatencyMicros = (latencies[(n-1)/2] + latencies[n/2]) / 2
	}
	return summary
}

// A Measure is one figure of a Summary, by which gates of any size can be compared.
type Measure struct {
	Name string
	// Of reports false if the figure is not known.
	Of    func(*gatev1.Summary) (int64, bool)
	spell func(int64) string
}

// Whole is a pass rate of 100%.
const Whole = 1000

// The measures. A pass rate is rounded down, so that one failure among thousands shows.
var (
	PassRate = Measure{"Pass rate", func(s *gatev1.Summary) (int64, bool) {
		return Whole * int64(s.GetPassedAttempts()) / int64(max(1, s.GetGradedAttempts())), s.GetGradedAttempts() > 0
	}, func(n int64) string { return fmt.Sprintf("%g%%", float64(n)/10) }}
	CostPerAttempt = Measure{"Cost per attempt", func(s *gatev1.Summary) (int64, bool) {
		return s.GetCostNanoUsd() / int64(max(1, s.GetGradedAttempts())), s.GetGradedAttempts() > 0
	}, words.Dollars}
	Latency = Measure{"Latency", func(s *gatev1.Summary) (int64, bool) {
		return s.GetLatencyMicros(), s.GetLatencyMicros() > 0
	}, words.Duration}

	Measures = []Measure{PassRate, CostPerAttempt, Latency}
)

// Spell gives a dash for a figure that is not known.
func (m Measure) Spell(s *gatev1.Summary) string {
	value, known := m.Of(s)
	switch {
	case !known:
		return "-"
	case m.Name == CostPerAttempt.Name && s.GetUnpriced():
		return "≤ " + m.spell(value)
	}
	return m.spell(value)
}

// Forecast says what a gate, or several, will probably cost.
func Forecast(what string, estimate *gatev1.Estimate) string {
	text := fmt.Sprintf("%s will probably cost about %s", what, words.Dollars(estimate.GetCostNanoUsd()))
	if estimate.GetUnpriced() {
		text += " at the rates for a model that is not in prices"
	}
	return text
}

// OverCap says why a gate, or several, cannot be paid for. It is empty if they probably can.
func OverCap(what string, estimate *gatev1.Estimate) string {
	if estimate.GetNeededNanoUsd() <= estimate.GetLeftNanoUsd() {
		return ""
	}
	return fmt.Sprintf("nothing was played: %s, and the daily spend cap (SHIPYARD_BUDGET_USD) has %s left",
		Forecast(what, estimate), words.Dollars(estimate.GetLeftNanoUsd()))
}
