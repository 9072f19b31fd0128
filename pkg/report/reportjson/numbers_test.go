package reportjson

import (
	"math"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func TestUpperBound(t *testing.T) {
	// With no events the bound is 1 - 0.05^(1/n), and with all but one it is 0.95^(1/n).
	for _, n := range []int{1, 10, 59, 1000} {
		for events, want := range map[int]float64{0: 1 - math.Pow(0.05, 1/float64(n)), n: 1} {
			if got := upperBound(events, n); math.Abs(got-want) > 1e-6 {
				t.Errorf("%d of %d: %v, want %v", events, n, got, want)
			}
		}
		if got, want := upperBound(n-1, n), math.Pow(0.95, 1/float64(n)); math.Abs(got-want) > 1e-6 {
			t.Errorf("%d of %d: %v, want %v", n-1, n, got, want)
		}
	}
}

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
	if n := NumbersOf(&gatev1.Report{Lanes: []*gatev1.Lane{lane}}); n.PassK != 0.5 {
		t.Errorf("pass^k is %v, want 0.5", n.PassK)
	}
}
