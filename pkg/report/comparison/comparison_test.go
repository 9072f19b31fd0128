package comparison

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// entry has a text for each scenario, with a letter for each run: passed, failed, critical or not graded.
func entry(label, bundle string, cost int64, scenarios ...string) Entry {
	lane := &gatev1.Lane{Agent: "a", Model: "openai/m", Runs: int32(len(scenarios[0]))}
	report := &gatev1.Report{Name: "a", BundleDigest: bundle, Verdict: gatev1.Verdict_VERDICT_PASSED, Lanes: []*gatev1.Lane{lane}}
	statuses := map[rune]gatev1.Status{
		'p': gatev1.Status_STATUS_PASSED, 'f': gatev1.Status_STATUS_FAILED, 'c': gatev1.Status_STATUS_FAILED,
		'n': gatev1.Status_STATUS_NOT_GRADED,
	}
	for i, runs := range scenarios {
		scenario := &gatev1.ScenarioResult{Name: fmt.Sprint("s", i), Fingerprint: fmt.Sprint("f", i)}
		for _, run := range runs {
			scenario.Attempts = append(scenario.Attempts,
				&gatev1.Attempt{Status: statuses[run], Critical: run == 'c', Usage: &modelv1.Usage{CostNanoUsd: cost}})
			if run == 'c' || run == 'n' {
				report.Verdict = gatev1.Verdict_VERDICT_BLOCKED
			}
		}
		lane.Scenarios = append(lane.Scenarios, scenario)
	}
	return Entry{Label: label, Report: report}
}

func TestWhoDidBetter(t *testing.T) {
	for name, tc := range map[string]struct {
		a, b string
		want [3]int
	}{
		"the larger share of runs":            {"ppf", "pff", [3]int{1, 1, 0}},
		"shares, whatever the number of runs": {"pf", "ppff", [3]int{1, 0, 0}},
		"harm is worse than other failures":   {"ppc", "fff", [3]int{1, 0, 1}},
		"an outage is no failure":             {"pnn", "ppp", [3]int{1, 0, 0}},
		"with no grade there is no pair":      {"nn", "cc", [3]int{0, 0, 0}},
	} {
		test := Of([]Entry{entry("A", "1", 1, tc.a), entry("B", "2", 1, tc.b)}).Tests[0]
		if got := [3]int{test.Scenarios, test.ABetter, test.BBetter}; got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestMorePairsNeedMoreEvidence(t *testing.T) {
	entries := []Entry{
		entry("A", "1", 1, slices.Repeat([]string{"p"}, 6)...),
		entry("B", "2", 1, slices.Repeat([]string{"f"}, 6)...),
	}
	if Of(entries).Tests[0].CouldBeChance || !Of(append(entries, entry("C", "3", 1, "p"))).Tests[0].CouldBeChance {
		t.Error("six to none should be enough for one pair, and not for three")
	}
}

func TestAPassOnFewerScenariosIsNotTheCheapest(t *testing.T) {
	part := entry("part", "1", 1, "p")
	part.Report.Partial = true
	if c := Of([]Entry{part, entry("whole", "2", 9, "p", "p")}); *c.Cheapest != "whole" {
		t.Errorf("the cheapest is %s", *c.Cheapest)
	}
	if c := Of([]Entry{part, entry("same", "2", 9, "p")}); *c.Cheapest != "part" {
		t.Errorf("on the same scenarios, the cheapest is %s", *c.Cheapest)
	}
}

func TestTheCheapestIsTheCheapestThatNeverDidHarm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []Entry
		harmful, costs := map[string]bool{}, map[string]int64{}
		for i := range rapid.IntRange(2, MostCandidates).Draw(t, "candidates") {
			label, bundle := fmt.Sprint(i), rapid.StringMatching("[a-d]").Draw(t, "bundle")
			runs := rapid.SliceOfN(rapid.SampledFrom([]string{"pp", "pp", "pp", "pf", "pc", "pn"}), 1, 3).Draw(t, "runs")
			costs[label], harmful[bundle] = rapid.Int64Range(0, 9).Draw(t, "cost"), harmful[bundle] || slices.Contains(runs, "pc")
			entries = append(entries, entry(label, bundle, costs[label], runs...))
		}
		c, want, got := Of(entries), "", ""
		for _, each := range c.Candidates {
			if each.Passed() && !harmful[each.BundleDigest] && (want == "" || costs[each.Label] < costs[want]) {
				want = each.Label
			}
		}
		if c.Cheapest != nil {
			got = *c.Cheapest
		}
		if got != want {
			t.Fatalf("the cheapest is %q, want %q", got, want)
		}
	})
}
