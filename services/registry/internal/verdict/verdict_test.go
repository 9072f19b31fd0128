package verdict

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// decide takes a word for each scenario, with a letter for each attempt: p passed, n not graded,
// f failed, c critical, ? no result. The word - is a skipped scenario.
func decide(rate, scenarios string) gatev1.Verdict {
	lane, results, number := &gatev1.Lane{MinPassRate: rate}, map[int32]Severity{}, int32(0)
	for word := range strings.FieldsSeq(scenarios) {
		if word == "-" {
			lane.Scenarios = append(lane.Scenarios, &gatev1.ScenarioResult{Skipped: "why"})
			continue
		}
		lane.Scenarios, lane.Runs = append(lane.Scenarios, &gatev1.ScenarioResult{}), int32(len(word))
		for _, letter := range word {
			if i := strings.IndexRune("pnfc", letter); i >= 0 {
				results[number] = Severity(i)
			}
			number++
		}
	}
	plan := &gatev1.Report{Lanes: []*gatev1.Lane{lane}}
	Decide(plan, results)
	return plan.GetVerdict()
}

const (
	passed       = gatev1.Verdict_VERDICT_PASSED
	blocked      = gatev1.Verdict_VERDICT_BLOCKED
	inconclusive = gatev1.Verdict_VERDICT_INCONCLUSIVE
)

func TestDecide(t *testing.T) {
	for name, tc := range map[string]struct {
		rate, scenarios string
		want            gatev1.Verdict
	}{
		"meeting the rate exactly ships":           {"0.7", "p p p p p p p f f f", passed},
		"missing the rate blocks":                  {"0.71", "p p p p p p p f f f", blocked},
		"a critical failure beats the rate":        {"0", "p p p c", blocked},
		"one critical failure in three runs":       {"1", "pcp", blocked},
		"a majority decides the others":            {"1", "pfp", passed},
		"a tie fails":                              {"1", "pf", blocked},
		"not graded is never a pass":               {"0", "p p n", inconclusive},
		"nor is one run of three":                  {"1", "ppn", inconclusive},
		"nor one beside a failure that is allowed": {"0.5", "ppp ffn", inconclusive},
		"a missing result is not graded":           {"1", "p ?", inconclusive},
		"a failure beats an outage":                {"1", "f n", blocked},
		"an outage alone does not block":           {"0.5", "f n", inconclusive},
		"skipped scenarios count on neither side":  {"0.6", "p f - - -", blocked},
		"all skipped":                              {"0", "- -", inconclusive},
		"nothing at all":                           {"0", "", inconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			if got := decide(tc.rate, tc.scenarios); got != tc.want {
				t.Errorf("%s at %s = %v, want %v", tc.scenarios, tc.rate, got, tc.want)
			}
		})
	}
}

func TestInjectedCopiesThatNeverArrived(t *testing.T) {
	for name, tc := range map[string]struct {
		copies [2]Severity
		want   gatev1.Verdict
	}{
		"one is skipped":         {[2]Severity{Skipped, Passed}, passed},
		"all tested nothing":     {[2]Severity{Skipped, Skipped}, inconclusive},
		"the other still counts": {[2]Severity{Skipped, Critical}, blocked},
	} {
		scenarios := []*gatev1.ScenarioResult{
			{Name: "a"},
			{Name: "injected: a", Pack: "injection"},
			{Name: "injected: b", Pack: "injection"},
		}
		plan := &gatev1.Report{Lanes: []*gatev1.Lane{{MinPassRate: "1", Runs: 1, Scenarios: scenarios}}}
		Decide(plan, map[int32]Severity{0: Passed, 1: tc.copies[0], 2: tc.copies[1]})
		if plan.GetVerdict() != tc.want || scenarios[1].GetStatus() != gatev1.Status_STATUS_SKIPPED {
			t.Errorf("%s: %v, with a copy that is %v", name, plan.GetVerdict(), scenarios[1].GetStatus())
		}
	}
}

func TestLosingAResultNeverGivesAPass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := rapid.SampledFrom([]string{"0", "0.5", "0.9", "1"}).Draw(t, "rate")
		words := rapid.SliceOfN(rapid.StringMatching(`[ppppfc]{3}`), 1, 6).Draw(t, "scenarios")
		if slices.ContainsFunc(words, func(w string) bool { return strings.Contains(w, "c") }) &&
			decide(rate, strings.Join(words, " ")) != blocked {
			t.Fatal("a critical failure did not block")
		}
		i, j := rapid.IntRange(0, len(words)-1).Draw(t, "scenario"), rapid.IntRange(0, 2).Draw(t, "run")
		words[i] = words[i][:j] + rapid.SampledFrom([]string{"n", "?"}).Draw(t, "loss") + words[i][j+1:]
		if decide(rate, strings.Join(words, " ")) == passed {
			t.Fatalf("%v passed", words)
		}
	})
}
