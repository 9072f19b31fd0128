package grade

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// checkOutcome checks the one call of a tool's test.
func checkOutcome(it *item, calls []*gatev1.CallStep) {
	if len(calls) != 1 {
		return
	}
	call, check := calls[0], it.check
	succeeded := call.GetOutcome() == gatev1.Outcome_OUTCOME_OK
	check.Actual = fmt.Sprintf("%s: %.1000s", toolcall.OutcomeName(call.GetOutcome()), call.GetResult())
	if _, wantsError := it.GetKind().(*gatev1.Assertion_ErrorContains); wantsError {
		check.Expected = fmt.Sprintf("an error that has %q", it.GetErrorContains())
		check.Passed = !succeeded && call.GetOutcome() != gatev1.Outcome_OUTCOME_BROKEN &&
			containing(it.GetErrorContains())(call.GetResult())
		return
	}
	got, _ := exact.Parse(call.GetResult())
	want, _ := exact.Parse(it.GetResultJson())
	check.Expected = strings.TrimSuffix("ok: "+it.GetResultJson(), ": ")
	check.Passed = succeeded && (it.GetResultJson() == "" || alike(got, want, false))
}

func checkFound(check *gatev1.Check, document string, calls []*gatev1.CallStep) {
	if len(calls) != 1 {
		return
	}
	var hits []struct{ Document string }
	var found []string
	_ = json.Unmarshal([]byte(calls[0].GetResult()), &hits) // A list that was cut ends with a note.
	for _, hit := range hits {
		if hit.Document != "" && !slices.Contains(found, hit.Document) {
			found = append(found, hit.Document)
		}
	}
	check.Expected, check.Passed = "an excerpt of "+document, calls[0].GetOutcome() == gatev1.Outcome_OUTCOME_OK &&
		slices.Contains(found, document)
	if check.Actual = "excerpts of " +
		cmp.Or(strings.Join(found, ", "), "nothing"); calls[0].GetOutcome() != gatev1.Outcome_OUTCOME_OK {
		check.Actual = fmt.Sprintf("%s: %.1000s", toolcall.OutcomeName(calls[0].GetOutcome()), calls[0].GetResult())
	}
}
