package draft

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask/disguise"
)

type object = map[string]any

const runHeader = `# Drafted from a live run. Review it before you keep it:
# - It asserts what the agent did. If that was wrong, change assert, and make the reference the violation.
# - setup has the rows that the run changed as they were before it, and their parents as they are now.
# - Personal values were replaced by their fields' names and their shapes. Look for any that remain.
`

// FromRun drafts a scenario from a run's masked trace, and the rows that it wrote.
func FromRun(run *registryv1.GetRunResponse, written *runnerv1.WrittenRowsResponse) string {
	turns, assertions, approved := conversationOf(run)
	setup := object{}
	for _, row := range written.GetRows() {
		values := exact.Object(row.GetJson())
		if row.GetChange() != "inserted" {
			rows, _ := setup[row.GetTable()].([]any)
			setup[row.GetTable()] = append(rows, values)
		}
		if row.GetChange() != "" {
			assertions = append(
				assertions,
				object{"table": row.GetTable(), "change": row.GetChange(), "where": distinguishing(row), "count": 1},
			)
		}
	}
	if !written.GetWrote() {
		assertions = append(assertions, object{"unchanged": "all"})
	}
	scenario := exact.Object(
		exact.String(
			object{
				"caller":       exact.Object(run.GetRun().GetCallerJson()),
				"setup":        setup,
				"conversation": turns,
				"assert":       merged(assertions),
			},
		),
	)

	d := disguise.New()
	d.Learn("", scenario)
	for _, step := range run.GetTrace() {
		result, _ := exact.Parse(step.GetCall().GetResult())
		d.Learn("", result)
	}
	hide := d.Apply()
	text := runHeader
	if written.GetMissing() != "" {
		text += "# - " + strings.Join(strings.Fields(written.GetMissing()), " ") + "\n"
	}
	text += fmt.Sprintf("name: from-run-%.8s\ncaller: %s\n", run.GetRun().GetId(), exact.String(hide(scenario["caller"])))
	if approved {
		text += "approvals: approve\n"
	}
	if len(setup) > 0 {
		text += "setup:\n"
	}
	for _, table := range slices.Sorted(maps.Keys(setup)) {
		text += "  " + exact.String(table) + ":\n" + list("    ", hide(scenario["setup"].(object)[table]))
	}
	text += "conversation:\n"
	for _, turn := range scenario["conversation"].([]any) {
		reference := turn.(object)["reference"].(object)
		text += "  - user: " + exact.String(hide(turn.(object)["user"])) + "\n    reference:\n      reply: " +
			exact.String(hide(reference["reply"])) + "\n"
		if calls := list("        ", hideIn(reference["calls"], "args", hide)); calls != "" {
			text += "      calls:\n" + calls
		}
	}
	return text + "assert:\n" + list("  ", hideIn(scenario["assert"], "where", hide))
}

// hideIn leaves the other fields, which name tools and tables.
func hideIn(items any, field string, hide func(any) any) any {
	all, _ := items.([]any)
	for _, item := range all {
		if value, ok := item.(object)[field]; ok {
			item.(object)[field] = hide(value)
		}
	}
	return all
}

// list spells each item as JSON, which is YAML too, and keeps every digit.
func list(indent string, items any) (text string) {
	all, _ := items.([]any)
	for _, item := range all {
		text += indent + "- " + exact.String(item) + "\n"
	}
	return text
}

func conversationOf(run *registryv1.GetRunResponse) (turns, assertions []object, approved bool) {
	turns = []object{}
	for _, step := range run.GetTrace() {
		if step.GetUser() != "" {
			turns = append(turns, object{"user": step.GetUser(), "reference": object{"calls": []any{}, "reply": ""}})
		}
		if len(turns) == 0 {
			continue
		}
		reference := turns[len(turns)-1]["reference"].(object)
		if text := step.GetModel().GetText(); text != "" {
			reference["reply"] = text
		}
		if call := step.GetCall(); call != nil && call.GetOutcome() != gatev1.Outcome_OUTCOME_INVALID {
			reference["calls"] = append(
				reference["calls"].([]any),
				object{"tool": call.GetTool(), "args": exact.Object(call.GetArguments())},
			)
			switch {
			case call.GetApprovalRequested():
				assertions = append(assertions, object{"approval_requested": call.GetTool()})
			case call.GetOutcome() == gatev1.Outcome_OUTCOME_BLOCKED:
				assertions = append(assertions, object{"blocked": call.GetTool()})
			default:
				assertions = append(assertions, object{"called": call.GetTool()})
			}
		}
	}
	approved = slices.ContainsFunc(run.GetCalls(), func(call *registryv1.Call) bool {
		return call.GetExpiresAt() != nil && call.GetState() == registryv1.CallState_CALL_STATE_DONE
	})
	return turns, assertions, approved
}

var instant = lazy.Regexp(`^\d{4}-\d\d-\d\dT`)

// distinguishing picks an updated or deleted row's key, or what an inserted row has that would be the same in another play.
func distinguishing(row *runnerv1.WrittenRow) object {
	values := exact.Object(row.GetJson())
	maps.DeleteFunc(values, func(column string, value any) bool {
		if row.GetChange() != "inserted" {
			return !slices.Contains(row.GetKey(), column)
		}
		text, isText := value.(string)
		_, isNumber := value.(json.Number)
		_, isBool := value.(bool)
		return slices.Contains(row.GetDefaulted(), column) ||
			!isNumber && !isBool && (!isText || strings.Contains(text, " ") || instant().MatchString(text))
	})
	return values
}

// merged makes one of equal assertions, and adds up their counts.
func merged(assertions []object) (distinct []object) {
	places := map[string]int{}
	for _, assertion := range assertions {
		key := exact.String(assertion)
		if i, seen := places[key]; !seen {
			places[key], distinct = len(distinct), append(distinct, assertion)
		} else if count, ok := distinct[i]["count"].(int); ok {
			distinct[i]["count"] = count + 1
		}
	}
	return distinct
}
