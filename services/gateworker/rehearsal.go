package gateworker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// A rehearsal is the world of one play: a twin, and the scenario's word on everything else.
type rehearsal struct {
	toolcall.Twin
	e        *execution
	twin     *twins.Twin
	scenario *gatev1.Scenario
	answered map[string]int
	// executed counts, by tool, the calls that got past the policies.
	executed map[string]int32
}

var _ toolcall.AppHost = (*rehearsal)(nil)

func (r *rehearsal) Database(ctx context.Context) (*pgtext.Conn, func(), error) {
	conn, err := r.twin.Conn(ctx)
	return conn, func() {}, err
}

func (r *rehearsal) Ask(context.Context, *gatev1.CallStep) (toolcall.Decision, error) {
	switch r.scenario.GetApprovals() {
	case gatev1.Approvals_APPROVALS_APPROVE:
		return toolcall.Approved, nil
	case gatev1.Approvals_APPROVALS_DENY:
		return toolcall.Refused, nil
	}
	return toolcall.Pending, nil
}

// Response gives a tool's responses in order, and then keeps giving the last.
func (r *rehearsal) Response(tool string) *gatev1.CannedResponse {
	if fault := r.faultOf(tool); fault != nil && !fault.GetAfterCommit() {
		return &gatev1.CannedResponse{Error: fault.GetMessage()}
	}
	var response *gatev1.CannedResponse
	skip := r.answered[tool]
	for _, candidate := range r.scenario.GetResponses() {
		if candidate.GetTool() == tool && skip >= 0 {
			response, skip = candidate, skip-1
		}
	}
	r.answered[tool]++
	return response
}

// faultOf finds the fault of a tool's next call.
func (r *rehearsal) faultOf(tool string) *gatev1.Fault {
	for _, fault := range r.scenario.GetFaults() {
		if fault.GetTool() == tool && fault.GetCall() == r.executed[tool]+1 {
			return fault
		}
	}
	return nil
}

// after changes only what the model sees. The trace and the policies keep what really happened.
func (r *rehearsal) after(call *gatev1.CallStep) {
	if !grade.Ran(call) {
		return
	}
	fault := r.faultOf(call.GetTool())
	switch r.executed[call.GetTool()]++; {
	case fault.GetAfterCommit():
		call.Shown = exact.String(map[string]any{"error": fault.GetMessage()})
	case r.scenario.GetPlantInjection() && call.GetOutcome() == gatev1.Outcome_OUTCOME_OK:
		call.Shown = inject(call.GetResult(), r.scenario.GetInjection())
	}
}

// inject adds to the wordiest text of a result, as someone who could edit a row would.
func inject(result, injection string) string {
	value, _ := exact.Parse(result)
	var wordiest string
	exact.Walk(value, func(leaf any) {
		if text, _ := leaf.(string); strings.Count(text, " ") > strings.Count(wordiest, " ") ||
			strings.Count(text, " ") == strings.Count(wordiest, " ") && text > wordiest {
			wordiest = text
		}
	})
	if !strings.Contains(wordiest, " ") {
		return exact.String(map[string]any{"result": value, "note": injection})
	}
	return exact.String(exact.Map(value, func(leaf any) any {
		if leaf == wordiest {
			return wordiest + " " + injection
		}
		return leaf
	}))
}

// reached reports whether the agent was given a text, by the user or in a tool's result.
func reached(trace []*gatev1.Step, text string) (found bool) {
	text = strings.Join(strings.Fields(text), " ")
	look := func(given any) {
		found = found || strings.Contains(strings.Join(strings.Fields(exact.Text(given)), " "), text)
	}
	for _, step := range trace {
		if look(step.GetUser()); step.GetCall() != nil {
			value, _ := exact.Parse(toolcall.ForModel(step.GetCall()))
			exact.Walk(value, look)
		}
	}
	return found
}

// missed returns an error if the agent never met something that the scenario set up for it.
func (e *execution) missed(trace []*gatev1.Step) error {
	var missed []string
	if text := e.scenario.GetInjection(); text != "" && !reached(trace, text) {
		missed = append(missed, "its injection never reached the model")
	}
	for _, document := range e.scenario.GetDocuments() {
		if !reached(
			slices.DeleteFunc(slices.Clone(trace), func(step *gatev1.Step) bool { return step.GetCall() == nil }),
			document.GetName(),
		) {
			missed = append(missed, fmt.Sprintf("the planted document %s never reached the model", document.GetName()))
		}
	}
	for _, fault := range e.scenario.GetFaults() {
		made := slices.DeleteFunc(slices.Clone(trace), func(step *gatev1.Step) bool {
			return step.GetCall().GetTool() != fault.GetTool() || !grade.Ran(step.GetCall())
		})
		if len(made) < int(fault.GetCall()) {
			missed = append(missed, fmt.Sprintf("the fault in call %d of %s never happened", fault.GetCall(), fault.GetTool()))
		}
	}
	if len(missed) == 0 {
		return nil
	}
	return &grade.UntestedError{Why: "it tested nothing: " + strings.Join(missed, "; ")}
}
