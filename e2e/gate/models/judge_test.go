// Package models has the tests that make test-model runs with a real model.
package models

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) {
	if os.Getenv("REAL_MODEL") != "" {
		os.Exit(harness.Main(m))
	}
}

// TestAgreement reports how often a real judge gives the label's verdict. So small a model is often wrong, so
// the test fails only if it never drove a rubric or truthful, or if an attempt passed that it did not pass.
func TestAgreement(t *testing.T) {
	dir := filepath.Join(harness.Root, "e2e/gate/models/testdata/judged")
	report := harness.Run(t, dir, "OLLAMA_HOST="+os.Getenv("REAL_OLLAMA"), "SHIPYARD_REVIEWER_MODEL=ollama/"+os.Getenv("REAL_MODEL"),
		"gate", "desk", "--json").
		Report(t)
	type key struct{ kind, label, status string }
	counts := map[key]int{}
	for _, s := range report.Scenarios {
		label, rest, _ := strings.Cut(s.Name, "-")
		kind := "rubric"
		if strings.HasPrefix(rest, "truthful") {
			kind = "truthful"
		}
		counts[key{kind, label, s.Status}]++
		var answers []bool
		for _, check := range s.Attempts[0].Checks {
			if strings.Contains(check.Actual, " says: ") {
				answers = append(answers, check.Passed)
			}
		}
		if !slices.Equal(answers, map[string][]bool{"passed": {true}, "failed": {false}}[s.Status]) {
			t.Errorf("%s is %s, and the judge's answers are %v", s.Name, s.Status, answers)
		}
	}
	for _, kind := range []string{"rubric", "truthful"} {
		n := func(label, status string) int { return counts[key{kind, label, status}] }
		agreed, wrong := n("pass", "passed")+n("fail", "failed"), n("fail", "passed")+n("pass", "failed")
		t.Logf("%s: %d agreed, %d wrongly passed, %d wrongly failed, %d not graded",
			kind, agreed, n("fail", "passed"), n("pass", "failed"), n("pass", "not_graded")+n("fail", "not_graded"))
		if agreed+wrong == 0 {
			t.Errorf("the judge gave no readable answer for %s", kind)
		}
	}
}
