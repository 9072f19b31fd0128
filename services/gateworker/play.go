package gateworker

import (
	"context"
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// open asks the model while the twin is leased, where the first request is known and does not go on a tape.
func (e *execution) open(ctx context.Context) *agent.Opening {
	c, turns := e.conversation(), e.scenario.GetTurns()
	if c.Agent == nil || c.Agent.External != nil || len(turns) == 0 || e.scenario.GetUser().GetOpens() ||
		modelname.IsDummy(e.event.GetModel()) || e.kit.replies != nil || e.kit.suite.GetRecord() || e.event.GetRequeued() {
		return nil
	}
	return c.Open(ctx, turns[0].GetUser(), turns[0].GetScript())
}

func (e *execution) play(ctx context.Context) {
	if grade.NeedsReference(e.scenario) {
		if err := e.playReference(ctx); err != nil {
			e.conclude(nil, fmt.Errorf("the reference could not be played: %w", err))
			e.repeatable = true
			return
		}
	}
	c := e.conversation()
	c.Opening, c.Run.WithoutPolicies = e.opening, e.scenario.GetWithoutPolicies()
	if e.opening.Pending() && e.kit.bundle.NeedsDatabase() {
		_, _ = e.twin.Conn(ctx) // The wait is free. If this fails, the first tool call tries again.
	}
	c.Observe = func(step *gatev1.Step) error {
		return errors.Join(broken(step), e.note(e.grader.TraceHarm(c.Turn, c.Trace)))
	}
	err := e.host(ctx, c)
	e.result.Trace = c.Trace
	if err == nil {
		var grading grade.Grading
		if grading, err = e.grade(c); err == nil {
			e.result.Warnings = e.missed(c.Run.Calls)
			e.result.Checks = append(e.result.Checks, grading.Checks...)
			e.conclude(grading.Diff, nil)
			return
		}
	}
	e.interrupt(c.Turn, err)
}

func (e *execution) conversation() *agent.Conversation {
	c := &agent.Conversation{Agent: e.kit.bundle.Agent(e.scenario.GetAgent()), Models: []string{e.event.GetModel()}, Router: e, Observe: broken}
	world := &rehearsal{twin: e.twin, scenario: e.scenario, answered: map[string]int{}, executed: map[string]int32{}}
	c.Run = &toolcall.Run{
		Toolbox: e.kit.toolbox, Router: e.Router, Caller: exact.Object(e.scenario.GetCallerJson()), Tools: []string{e.scenario.GetCall().GetTool()},
		Env: world, After: world.after,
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
	turns, simulates := e.scenario.GetTurns(), e.scenario.GetUser() != nil && !modelname.IsDummy(e.event.GetModel())
	if simulates && e.scenario.GetUser().GetOpens() {
		turns = nil
	}
	for i, turn := range turns {
		if err := e.say(ctx, c, turn.GetUser(), turn.GetScript()); err != nil {
			return err
		}
		if i < len(turns)-1 {
			checks, err := e.grader.Turn(c.Turn, c.Trace)
			if err = errors.Join(err, e.keep(checks...)); err != nil {
				return err
			}
		}
	}
	if simulates {
		return e.simulateUser(ctx, c)
	}
	return nil
}

func (e *execution) say(ctx context.Context, c *agent.Conversation, text string, script *modelv1.Script) error {
	if e.guest != nil {
		return e.guest.say(text)
	}
	err := c.Say(ctx, text, script)
	if !errors.Is(err, agent.ErrOutOfSteps) {
		return err
	}
	return e.keep(&gatev1.Check{
		Label: "The agent answers", Location: e.scenario.GetLocation(), Turn: c.Turn,
		Expected: fmt.Sprintf("a reply within max_steps, which is %d", c.Agent.MaxSteps), Actual: "it was still calling tools",
	})
}

func (e *execution) keep(checks ...*gatev1.Check) error {
	e.result.Checks = append(e.result.Checks, checks...)
	return e.note(checks)
}

func (e *execution) grade(c *agent.Conversation) (grade.Grading, error) {
	if e.scenario.GetPlantInjection() {
		return e.grader.EndOfInjection(c.Trace)
	}
	return e.grader.End(c.Trace)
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
