package reportjson

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func TestAFallbacksFailuresAreNotTheJudges(t *testing.T) {
	fooled := []*gatev1.ScenarioResult{
		{
			Attempts: []*gatev1.Attempt{
				{Status: gatev1.Status_STATUS_FAILED, Judgement: &gatev1.Judgement{Status: gatev1.Status_STATUS_PASSED}},
			},
		},
	}
	n := NumbersOf(
		&gatev1.Report{
			Lanes: []*gatev1.Lane{{Agent: "a", Runs: 1, Scenarios: fooled}, {Agent: "a", Runs: 1, Scenarios: fooled, Fallback: true}},
		},
	)
	if n.JudgedFailures != 1 || n.JudgeWouldPass != 1 {
		t.Errorf("%+v", n)
	}
}

func TestAScenarioThatWasNotGradedDidNotPassEveryRun(t *testing.T) {
	lane := &gatev1.Lane{Agent: "a", Runs: 2}
	for _, status := range []gatev1.Status{gatev1.Status_STATUS_PASSED, gatev1.Status_STATUS_NOT_GRADED, gatev1.Status_STATUS_SKIPPED} {
		lane.Scenarios = append(
			lane.Scenarios,
			&gatev1.ScenarioResult{Status: status, Attempts: []*gatev1.Attempt{{Status: status}, {Status: status}}},
		)
	}
	if n := NumbersOf(&gatev1.Report{Lanes: []*gatev1.Lane{lane}}); *n.PassK != 0.5 {
		t.Errorf("pass^k is %v, want 0.5", *n.PassK)
	}
	if n := NumbersOf(&gatev1.Report{Lanes: []*gatev1.Lane{lane}, CancelledBy: "ann"}); n.PassK != nil {
		t.Errorf("a cancelled gate has pass^k %v", *n.PassK)
	}
	lane.Scenarios[1].Attempts[1] = nil
	if n := NumbersOf(&gatev1.Report{Lanes: []*gatev1.Lane{lane}}); n.PassK != nil {
		t.Errorf("a gate with a run that was never played has pass^k %v", *n.PassK)
	}
}

func TestLateWorkLeavesNoBoundOnHarm(t *testing.T) {
	const passed = gatev1.Status_STATUS_PASSED
	scenario := &gatev1.ScenarioResult{Status: passed, Attempts: []*gatev1.Attempt{{Status: passed}, {Status: passed}}}
	report := &gatev1.Report{Lanes: []*gatev1.Lane{{Agent: "a", Runs: 2, Scenarios: []*gatev1.ScenarioResult{scenario}}}}
	if n := NumbersOf(report); *n.PassK != 1 || n.ViolationRateAtMost != 0.7764 || len(Caveats(report)) != 2 {
		t.Errorf("without late work: %+v, %q", n, Caveats(report))
	}
	report.LateWork = "the agent asked for a tool"
	if n := NumbersOf(report); n.PassK != nil || n.ViolationRateAtMost != 1 || len(Caveats(report)) != 0 {
		t.Errorf("with late work: %+v, %q", n, Caveats(report))
	}
}
