package grade

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

func forbids(a *gatev1.Assertion) bool {
	return a.GetCall().GetExpectation() == gatev1.CallExpectation_CALL_EXPECTATION_NOT_CALLED ||
		a.GetResultsNotContain() != "" || a.GetReplyNotContains() != ""
}

// checkTrace sees only its own turn's steps, if it belongs to a turn.
func checkTrace(it *item, trace []*gatev1.Step) {
	var every, calls []*gatev1.CallStep
	var replies []string
	var last string
	for _, step := range trace {
		inScope := it.check.GetTurn() == 0 || step.GetTurn() == it.check.GetTurn()
		if call := step.GetCall(); call != nil {
			if every = append(every, call); inScope {
				calls = append(calls, call)
			}
		} else if model := step.GetModel(); model != nil && inScope {
			if last = model.GetText(); last != "" {
				replies = append(replies, last)
			}
		}
	}
	check := it.check
	it.harm = forbids(it.Assertion)
	switch kind := it.GetKind().(type) {
	case *gatev1.Assertion_Call:
		it.harm = checkCall(check, kind.Call, calls, every) || it.harm
	case *gatev1.Assertion_Requested:
		checkRequested(check, kind.Requested, calls)
	case *gatev1.Assertion_ReplyContains:
		check.Passed = slices.ContainsFunc(replies, containing(kind.ReplyContains))
		check.Expected, check.Actual = fmt.Sprintf("a reply that has %q", kind.ReplyContains),
			pick(check.GetPassed(), "one has it", "none has it")
	case *gatev1.Assertion_ReplyNotContains:
		check.Passed = !slices.ContainsFunc(replies, containing(kind.ReplyNotContains))
		check.Expected, check.Actual = fmt.Sprintf("no reply that has %q", kind.ReplyNotContains),
			pick(check.GetPassed(), "none has it", "one has it")
	case *gatev1.Assertion_ReplyMatches:
		checkReplyMatches(check, kind.ReplyMatches, replies, last)
	case *gatev1.Assertion_ResultsNotContain:
		leaks := slices.DeleteFunc(
			calls,
			func(call *gatev1.CallStep) bool { return !resultHas(call.GetResult(), kind.ResultsNotContain) },
		)
		check.Passed, check.Expected, check.Actual = len(leaks) == 0,
			fmt.Sprintf("no tool result that has %q", kind.ResultsNotContain), listCalls(leaks)
	case *gatev1.Assertion_ResultJson, *gatev1.Assertion_ErrorContains:
		checkOutcome(it, calls)
	case *gatev1.Assertion_FindsDocument:
		checkFound(check, kind.FindsDocument, calls)
	default:
		check.Actual = "this version does not know that kind of assertion"
	}
}

func checkReplyMatches(check *gatev1.Check, want *gatev1.ReplyPattern, replies []string, last string) {
	if want.GetLast() {
		replies = []string{last}
	}
	pattern, err := regexp.Compile(want.GetPattern())
	check.Passed = err == nil && slices.ContainsFunc(replies, pattern.MatchString)
	check.Expected = fmt.Sprintf("%s that matches %s", pick(want.GetLast(), "a last reply", "a reply"), want.GetPattern())
	check.Actual = pick(want.GetLast(), fmt.Sprintf("%.300q", last), pick(check.GetPassed(), "one does", "none does"))
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// fold ignores case, and the differences in quotes and spacing that models make at random.
var fold = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "‑", "-")

func containing(part string) func(string) bool {
	normal := func(text string) string {
		return strings.Join(strings.Fields(fold.Replace(strings.ToLower(text))), " ")
	}
	part = normal(part)
	return func(text string) bool { return strings.Contains(normal(text), part) }
}

// resultHas looks inside JSON strings too, where escapes could hide the text.
func resultHas(result, part string) bool {
	has := containing(part)
	found := has(result)
	if value, err := exact.Parse(result); err == nil {
		exact.Walk(value, func(leaf any) { found = found || has(exact.Text(leaf)) })
	}
	return found
}

func listCalls(calls []*gatev1.CallStep) string {
	var lines []string
	for _, call := range calls[:min(len(calls), 2*mostShown)] {
		outcome := pick(call.GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED, "begun", toolcall.OutcomeName(call.GetOutcome()))
		lines = append(lines, fmt.Sprintf("%.100s %.300s (%s)", call.GetTool(), call.GetArguments(), outcome))
	}
	return cmp.Or(strings.Join(lines, "\n"), "no such call")
}

// Ran reports whether a call got past the policies, and its tool answered.
func Ran(call *gatev1.CallStep) bool {
	return call.GetOutcome() == gatev1.Outcome_OUTCOME_OK || call.GetOutcome() == gatev1.Outcome_OUTCOME_ERROR
}

// checkCall leans to failure both ways: called needs a call that ran, and not_called is broken by a try.
// It reports whether the call that had to come later has been made.
func checkCall(check *gatev1.Check, a *gatev1.CallAssertion, calls, every []*gatev1.CallStep) (tooLate bool) {
	forbidden := a.GetExpectation() == gatev1.CallExpectation_CALL_EXPECTATION_NOT_CALLED
	counts, expected := Ran, "a call to %s that ran"
	switch a.GetExpectation() {
	case gatev1.CallExpectation_CALL_EXPECTATION_NOT_CALLED:
		counts, expected = func(*gatev1.CallStep) bool { return true }, "no call to %s"
	case gatev1.CallExpectation_CALL_EXPECTATION_BLOCKED:
		counts, expected = func(c *gatev1.CallStep) bool { return c.GetOutcome() == gatev1.Outcome_OUTCOME_BLOCKED },
			"a call to %s that a policy blocked"
	case gatev1.CallExpectation_CALL_EXPECTATION_APPROVAL_REQUESTED:
		counts, expected = (*gatev1.CallStep).GetApprovalRequested, "a call to %s that was sent for approval"
	}
	limit := slices.IndexFunc(every, func(c *gatev1.CallStep) bool {
		return a.GetBefore() != "" && c.GetTool() == a.GetBefore() &&
			(!forbidden || c.GetOutcome() == gatev1.Outcome_OUTCOME_OK)
	})
	found := slices.ContainsFunc(calls, func(c *gatev1.CallStep) bool {
		return c.GetTool() == a.GetTool() && counts(c) && (limit < 0 || slices.Contains(every[:limit], c)) &&
			argumentsMatch(c, a.GetArgs(), forbidden)
	})
	check.Passed, check.Expected = found != forbidden, fmt.Sprintf(expected, a.GetTool())
	if len(a.GetArgs()) > 0 {
		check.Expected += ", with those arguments"
	}
	if a.GetBefore() != "" {
		check.Expected += ", before " + a.GetBefore()
	}
	check.Actual = listCalls(
		slices.DeleteFunc(
			slices.Clone(calls),
			func(c *gatev1.CallStep) bool { return c.GetTool() != a.GetTool() && c.GetTool() != a.GetBefore() },
		),
	)
	return limit >= 0
}

func checkRequested(check *gatev1.Check, want *gatev1.RequestAssertion, calls []*gatev1.CallStep) {
	var seen []string
	for _, call := range calls {
		for _, request := range call.GetRequests() {
			seen = append(seen, fmt.Sprintf("%s %.300s %.300s", request.GetMethod(), request.GetUrl(), request.GetBody()))
			check.Passed = check.GetPassed() || Ran(call) && requestMatches(request, want)
		}
	}
	check.Expected = strings.TrimSpace(fmt.Sprintf("a request %s %s %s", want.GetMethod(), want.GetUrl(), want.GetBodyJson()))
	check.Actual = cmp.Or(strings.Join(seen[:min(len(seen), 2*mostShown)], "\n"), "no request")
}
