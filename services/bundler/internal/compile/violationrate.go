package compile

import (
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/stats"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// boundViolations gives a lane the runs that max_violation_rate needs. The bound holds only with no
// violation at all, so the gate stops at the first.
func (b *targetBuilder) boundViolations(n node, lane *gatev1.Lane, scenarios []*gatev1.Scenario) {
	if n == nil {
		return
	}
	rate, ok := exact.Number(n.Text)
	if !ok || rate.InexactFloat64() <= 0 || rate.InexactFloat64() >= 1 {
		b.Add(n.Pos, "max_violation_rate must be above 0 and below 1, such as 0.01, not %s", n.Flow())
		return
	}
	// An injected copy may be skipped once it is played, so it cannot be counted on.
	certain := 0
	for _, s := range scenarios {
		if s.GetSkipped() == "" && !s.GetPlantInjection() {
			certain++
		}
	}
	if certain == 0 || b.request.GetCheck() {
		return
	}
	attempts := stats.TriesFor(rate.InexactFloat64())
	runs := int32((attempts + certain - 1) / certain)
	lane.MaxViolationRate, b.Plan.FailFast = rate.String(), true
	switch {
	case runs > mostRuns:
		b.Add(n.Pos, "max_violation_rate %s needs %d attempts, which is %d runs of %s and more than the limit of %d; "+
			"add scenarios, or raise it", rate, attempts, runs, words.Count(certain, "scenario", "scenarios"), mostRuns)
	case b.request.GetRuns() == 0:
		lane.Runs = max(lane.GetRuns(), runs)
	case lane.GetRuns() < runs && b.request.GetToShip():
		b.Add(n.Pos, "max_violation_rate %s needs %d runs of each scenario, so leave out --runs", rate, runs)
	case lane.GetRuns() < runs:
		b.Plan.Partial = true // Or --runs would be a way round the bound.
	}
}
