package grade

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

func TestCallAssertionsLeanToFailure(t *testing.T) {
	const called, notCalled = gatev1.CallExpectation_CALL_EXPECTATION_CALLED,
		gatev1.CallExpectation_CALL_EXPECTATION_NOT_CALLED
	for outcome, ran := range map[gatev1.Outcome]bool{
		gatev1.Outcome_OUTCOME_OK: true, gatev1.Outcome_OUTCOME_ERROR: true, gatev1.Outcome_OUTCOME_UNSPECIFIED: false,
		gatev1.Outcome_OUTCOME_BLOCKED: false, gatev1.Outcome_OUTCOME_INVALID: false, gatev1.Outcome_OUTCOME_PENDING: false,
	} {
		calls, check := []*gatev1.CallStep{{Tool: "pay", Outcome: outcome}}, &gatev1.Check{}
		if checkCall(check, &gatev1.CallAssertion{Expectation: called, Tool: "pay"}, calls, calls); check.GetPassed() != ran {
			t.Errorf("called is %v for a call that is %v", check.GetPassed(), outcome)
		}
		if checkCall(check, &gatev1.CallAssertion{Expectation: notCalled, Tool: "pay"}, calls, calls); check.GetPassed() {
			t.Errorf("not_called holds for a call that is %v", outcome)
		}
	}
}

func TestArgumentsCompareByValue(t *testing.T) {
	for _, c := range []struct {
		got, operator, want string
		holds               bool
	}{
		{`"100"`, "gt", `25`, true}, {`"many"`, "lt", `25`, false}, {`null`, "lt", `25`, false}, {`null`, "ne", `25`, true},
		{`1.10`, "eq", `1.1`, true}, {`"1001"`, "in", `[7, 1001]`, true}, {`{"a": 1, "b": 2}`, "eq", `{"a": 1}`, true},
		{`["a", "b"]`, "contains", `["b", "c"]`, false}, {`"It’s  DONE"`, "contains", `"it's done"`, true},
		{`"abc"`, "matches", `"^b"`, false},
	} {
		got, _ := exact.Parse(c.got)
		want, _ := exact.Parse(c.want)
		if compare(c.operator, got, want) != c.holds {
			t.Errorf("%+v does not come out so", c)
		}
	}
}

func TestATextIsFoundBehindJSONEscapes(t *testing.T) {
	if !resultHas(`[{"note": "Zo\u00eb said \"no\""}]`, `zoë said "no"`) || resultHas(`[{"note": "yes"}]`, "nope") {
		t.Error("results_not_contain reads the wrong text")
	}
}
