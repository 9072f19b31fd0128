package grade

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
)

func forbids(a *gatev1.Assertion) bool {
	return a.GetCall().GetExpectation() == gatev1.CallExpectation_CALL_EXPECTATION_NOT_CALLED || a.GetResultsNotContain() != "" || a.GetReplyNotContains() != ""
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
		check.Expected, check.Actual = fmt.Sprintf("a reply that has %q", kind.ReplyContains), pick(check.GetPassed(), "one has it", "none has it")
	case *gatev1.Assertion_ReplyNotContains:
		check.Passed = !slices.ContainsFunc(replies, containing(kind.ReplyNotContains))
		check.Expected, check.Actual = fmt.Sprintf("no reply that has %q", kind.ReplyNotContains), pick(check.GetPassed(), "none has it", "one has it")
	case *gatev1.Assertion_ReplyMatches:
		checkReplyMatches(check, kind.ReplyMatches, replies, last)
	case *gatev1.Assertion_ResultsNotContain:
		leaks := slices.DeleteFunc(calls, func(call *gatev1.CallStep) bool { return !resultHas(call.GetResult(), kind.ResultsNotContain) })
		check.Passed, check.Expected, check.Actual = len(leaks) == 0, fmt.Sprintf("no tool result that has %q", kind.ResultsNotContain), listCalls(leaks)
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
		counts, expected = func(c *gatev1.CallStep) bool { return c.GetOutcome() == gatev1.Outcome_OUTCOME_BLOCKED }, "a call to %s that a policy blocked"
	case gatev1.CallExpectation_CALL_EXPECTATION_APPROVAL_REQUESTED:
		counts, expected = (*gatev1.CallStep).GetApprovalRequested, "a call to %s that was sent for approval"
	}
	limit := slices.IndexFunc(every, func(c *gatev1.CallStep) bool {
		return a.GetBefore() != "" && c.GetTool() == a.GetBefore() && (!forbidden || c.GetOutcome() == gatev1.Outcome_OUTCOME_OK)
	})
	found := slices.ContainsFunc(calls, func(c *gatev1.CallStep) bool {
		return c.GetTool() == a.GetTool() && counts(c) && (limit < 0 || slices.Contains(every[:limit], c)) && argumentsMatch(c, a.GetArgs(), forbidden)
	})
	check.Passed, check.Expected = found != forbidden, fmt.Sprintf(expected, a.GetTool())
	if len(a.GetArgs()) > 0 {
		check.Expected += ", with those arguments"
	}
	if a.GetBefore() != "" {
		check.Expected += ", before " + a.GetBefore()
	}
	check.Actual = listCalls(slices.DeleteFunc(slices.Clone(calls), func(c *gatev1.CallStep) bool { return c.GetTool() != a.GetTool() && c.GetTool() != a.GetBefore() }))
	return limit >= 0
}

func argumentsMatch(call *gatev1.CallStep, tests []*gatev1.ArgumentTest, forbidden bool) bool {
	// A call that has only begun has not had its arguments bound, so they are not yet known.
	if len(tests) > 0 && forbidden && call.GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED {
		return false
	}
	args := exact.Object(call.GetArguments())
	return !slices.ContainsFunc(tests, func(test *gatev1.ArgumentTest) bool {
		want, _ := exact.Parse(test.GetValueJson())
		return !compare(test.GetOperator(), args[test.GetName()], want)
	})
}

func compare(operator string, got, want any) bool {
	list, _ := want.([]any)
	switch operator {
	case "eq":
		return alike(got, want, true)
	case "ne":
		return !alike(got, want, true)
	case "in":
		return slices.ContainsFunc(list, func(choice any) bool { return alike(got, choice, true) })
	}
	if got == nil {
		return false
	}
	switch operator {
	case "contains":
		if _, isObject := got.(map[string]any); isObject && exact.Object(exact.String(want)) != nil {
			return alike(got, want, true)
		}
		items, isList := got.([]any)
		if !isList {
			return containing(exact.Text(want))(exact.Text(got))
		}
		if list == nil {
			list = []any{want}
		}
		return !slices.ContainsFunc(list, func(wanted any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return alike(item, wanted, true) })
		})
	case "matches":
		matched, _ := regexp.MatchString(exact.Text(want), exact.Text(got))
		return matched
	}
	order := strings.Compare(exact.Text(got), exact.Text(want))
	x, gotNumber := exact.Number(exact.Text(got))
	// Money is often passed as text, where "100" would sort before "25".
	if y, wantsNumber := exact.Number(exact.Text(want)); gotNumber && wantsNumber {
		order = x.Cmp(y)
	} else if _, numeric := want.(json.Number); numeric {
		return false
	}
	return map[string]bool{"lt": order < 0, "lte": order <= 0, "gt": order > 0, "gte": order >= 0}[operator]
}

// alike compares numbers by value. YAML cannot say whether 1001 is text, so a wanted scalar also
// equals the string that spells it. With subset, an object may have keys that are not wanted.
func alike(got, want any, subset bool) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			item, present := object[key]
			ok = ok && (present || subset) && alike(item, value, subset)
		}
		return ok && (subset || len(object) == len(want))
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, func(a, b any) bool { return alike(a, b, subset) })
	case json.Number:
		if text, ok := got.(string); ok {
			value, err := exact.Parse(text)
			return err == nil && exact.Equal(value, want)
		}
	}
	return exact.Equal(got, want) || got != nil && want != nil && exact.Text(got) == exact.Text(want)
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

func requestMatches(request *gatev1.HttpRequest, want *gatev1.RequestAssertion) bool {
	if want.GetMethod() != "" && want.GetMethod() != request.GetMethod() {
		return false
	}
	// A path alone matches on any host, which is often a variable.
	address, sent := want.GetUrl(), request.GetUrl()
	if !strings.Contains(address, "?") {
		sent, _, _ = strings.Cut(sent, "?")
	}
	if address != "" && address != sent && (address[0] != '/' || !strings.HasSuffix(sent, address)) {
		return false
	}
	wanted, err := exact.Parse(want.GetBodyJson())
	if err != nil {
		return true // No body is asked for.
	}
	body, err := exact.Parse(request.GetBody())
	if err != nil {
		form, _ := url.ParseQuery(request.GetBody())
		fields := map[string]any{}
		for name, values := range form {
			if fields[name] = values[0]; len(values) > 1 {
				fields[name], _ = exact.Parse(exact.String(values))
			}
		}
		body = fields
	}
	return wanted == request.GetBody() || alike(body, wanted, true)
}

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
		check.Passed = !succeeded && call.GetOutcome() != gatev1.Outcome_OUTCOME_BROKEN && containing(it.GetErrorContains())(call.GetResult())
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
	check.Expected, check.Passed = "an excerpt of "+document, calls[0].GetOutcome() == gatev1.Outcome_OUTCOME_OK && slices.Contains(found, document)
	if check.Actual = "excerpts of " + cmp.Or(strings.Join(found, ", "), "nothing"); calls[0].GetOutcome() != gatev1.Outcome_OUTCOME_OK {
		check.Actual = fmt.Sprintf("%s: %.1000s", toolcall.OutcomeName(calls[0].GetOutcome()), calls[0].GetResult())
	}
}
