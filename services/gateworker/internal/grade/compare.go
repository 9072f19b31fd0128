package grade

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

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

func requestMatches(request *gatev1.HttpRequest, want *gatev1.RequestAssertion) bool {
	if want.GetMethod() != "" && want.GetMethod() != request.GetMethod() {
		return false
	}
	if want.GetUrl() != "" && !outbound.URLMatches(request.GetUrl(), want.GetUrl()) {
		return false
	}
	wanted, err := exact.Parse(want.GetBodyJson())
	if err != nil {
		return true // No body is asked for.
	}
	return wanted == request.GetBody() || alike(bodyOf(request), wanted, true)
}

// bodyOf reads JSON or a form.
func bodyOf(request *gatev1.HttpRequest) any {
	body, err := exact.Parse(request.GetBody())
	if err != nil {
		form, err := url.ParseQuery(request.GetBody())
		if err != nil {
			return request.GetBody()
		}
		fields := map[string]any{}
		for name, values := range form {
			if fields[name] = values[0]; len(values) > 1 {
				fields[name], _ = exact.Parse(exact.String(values))
			}
		}
		body = fields
	}
	return body
}
