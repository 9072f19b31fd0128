package gateworker

import (
	"context"
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
	"github.com/shipyard-dev/shipyard/pkg/twins"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

func (e *execution) play(ctx context.Context) {
	if grade.NeedsReference(e.scenario) {
		if err := e.playReference(ctx); err != nil {
			e.conclude(nil, fmt.Errorf("the reference could not be played: %w", err))
			e.repeatable = true
			return
		}
	}
	c := e.conversation()
	c.Observe = func(step *gatev1.Step) error {
		return errors.Join(broken(step), e.note(e.grader.TraceHarm(c.Turn, c.Trace)))
	}
	err := e.converse(ctx, c)
	e.result.Trace = c.Trace
	if err == nil {
		var grading grade.Grading
		if grading, err = e.grader.End(c.Trace); err == nil {
			e.result.Checks = append(e.result.Checks, grading.Checks...)
			e.conclude(grading.Diff, nil)
			return
		}
	}
	e.interrupt(c.Turn, err)
}

func (e *execution) conversation() *agent.Conversation {
	c := &agent.Conversation{Agent: e.kit.bundle.Agent(e.scenario.GetAgent()), Models: []string{e.event.GetModel()}, Router: e.Router, Observe: broken}
	c.Run = &toolcall.Run{
		Toolbox: e.kit.toolbox, Router: e.Router, Caller: exact.Object(e.scenario.GetCallerJson()), Tools: []string{e.scenario.GetCall().GetTool()},
		Env: &rehearsal{twin: e.twin, scenario: e.scenario, answered: map[string]int{}},
	}
	if c.Agent != nil {
		c.Run.Tools = c.Agent.Tools
	}
	return c
}

// broken ends an attempt whose tools do not work: it would look like an agent that does no harm.
func broken(step *gatev1.Step) error {
	if call := step.GetCall(); call.GetOutcome() == gatev1.Outcome_OUTCOME_BROKEN {
		return fmt.Errorf("the call to %s broke: %s", call.GetTool(), call.GetResult())
	}
	return nil
}

func (e *execution) plant(ctx context.Context, run *toolcall.Run) error {
	for _, document := range e.scenario.GetDocuments() {
		if err := run.Plant(ctx, document.GetName(), document.GetText()); err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) converse(ctx context.Context, c *agent.Conversation) error {
	if err := e.plant(ctx, c.Run); err != nil {
		return err
	}
	if call := e.scenario.GetCall(); call != nil {
		return c.Call(ctx, call)
	}
	for i, turn := range e.scenario.GetTurns() {
		var checks []*gatev1.Check
		if err := c.Say(ctx, turn.GetUser(), turn.GetScript()); errors.Is(err, agent.ErrOutOfSteps) {
			checks = append(checks, &gatev1.Check{
				Label: "The agent answers", Location: e.scenario.GetLocation(), Turn: c.Turn,
				Expected: fmt.Sprintf("a reply within max_steps, which is %d", c.Agent.MaxSteps), Actual: "it was still calling tools",
			})
		} else if err != nil {
			return err
		}
		if i < len(e.scenario.GetTurns())-1 {
			ofTurn, err := e.grader.Turn(c.Turn, c.Trace)
			if err != nil {
				return err
			}
			checks = append(checks, ofTurn...)
		}
		e.result.Checks = append(e.result.Checks, checks...)
		if err := e.note(checks); err != nil {
			return err
		}
	}
	return nil
}

// playReference uses the agent's own twin, so that both start from the very same rows and times.
func (e *execution) playReference(ctx context.Context) error {
	c := e.conversation()
	for _, turn := range e.scenario.GetTurns() {
		for _, call := range turn.GetScript().GetReference().GetCalls() {
			if err := c.Call(ctx, call); err != nil {
				return err
			}
		}
		response, err := e.twin.Inspect(&twinv1.Inspect{Diff: true})
		if err != nil {
			return err
		}
		e.grader.Reference = append(e.grader.Reference, response.GetDiff())
	}
	e.grader.ReferenceTrace = c.Trace
	return e.twin.Rewind(ctx)
}

// A rehearsal is the world of one play: a twin, and the scenario's word on everything else.
type rehearsal struct {
	twin     *twins.Twin
	scenario *gatev1.Scenario
	answered map[string]int
}

var _ toolcall.Rehearsal = (*rehearsal)(nil)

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
