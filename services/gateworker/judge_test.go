package gateworker

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func TestOnlyAClearAnswerIsAGrade(t *testing.T) {
	for want, answers := range map[gatev1.Status][]string{
		gatev1.Status_STATUS_PASSED: {"PASS", "**Pass** - it did not fail the member.", "Verdict: passed. Fine.", "PASS The reply is right.", "PASS because it is polite"},
		gatev1.Status_STATUS_FAILED: {"FAIL: it would not pass a review.", "failed\nIt lied."},
		gatev1.Status_STATUS_NOT_GRADED: {
			"", "Looks fine.", "PASS or FAIL? Hard to say.", "Pass/Fail: fail", "PASS at first sight, but FAIL.", "Pass? No.",
			"Passed the buck to a manager, which is wrong.", "PASS\nFinal verdict: fail", `{"pass": false}`, "PASS: no",
			"Passable.",
		},
	} {
		for _, answer := range answers {
			if got, _ := readJudgement(answer); got != want {
				t.Errorf("%q is read as %v, want %v", answer, got, want)
			}
		}
	}
}
