package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// open asks the model while the twin is leased, where the first request is known and does not go on a recording.
func (e *execution) open(ctx context.Context) *agent.Opening {
	c, turns := e.conversation(), e.scenario.GetTurns()
	if c.Agent == nil || c.Agent.External != nil || len(turns) == 0 || e.scenario.GetUser().GetOpens() ||
		modelname.IsDummy(e.event.GetModel()) || e.loaded.replies != nil || e.loaded.suite.GetRecord() ||
		e.event.GetRequeued() {
		return nil
	}
	return c.Open(ctx, turns[0].GetUser(), turns[0].GetScript())
}

func (e *execution) play(ctx context.Context) {
	c := e.conversation()
	err := e.playReferenceFirst(ctx, c)
	if err == nil {
		err = e.beginPlay(ctx)
	}
	if err != nil {
		e.conclude(nil, err)
		_, inApp := errors.AsType[appError](err)
		e.repeatable = !e.result.GetUntested() && !inApp
		e.result.Resumable = e.repeatable
		return
	}
	c.Opening, c.Run.WithoutPolicies = e.opening, e.scenario.GetWithoutPolicies()
	if e.opening.Pending() && e.loaded.bundle.NeedsDatabase() {
		_, _ = e.twin.Conn(ctx) // The wait is free. If this fails, the first tool call tries again.
	}
	e.grader.FollowsReference = !e.isExternal(c) && !e.scenario.GetWithoutPolicies()
	c.Observe = func(step *gatev1.Step) error {
		return errors.Join(e.endCall(ctx, step), e.follow(step.GetCall()), e.noteReply(step),
			e.note(e.grader.TraceHarm(c.Turn, c.Trace)))
	}
	err = e.host(ctx, c, func() error { return e.converse(ctx, c) })
	e.finishWatch()
	err = errors.Join(err, e.shutApps(ctx, err == nil))
	e.result.Trace = c.Trace
	if err == nil {
		var grading grade.Grading
		if grading, err = e.grader.End(c.Trace); err == nil {
			e.result.Checks = append(e.result.Checks, grading.Checks...)
			e.finish(ctx, c, grading)
			return
		}
	}
	e.interrupt(c.Turn, err)
}

// finish concludes an attempt that was played to its end. It passes only if it tested what it is for.
func (e *execution) finish(ctx context.Context, c *agent.Conversation, grading grade.Grading) {
	cause := cmp.Or(grading.Doubt, lateWrite(grading.Diff))
	if cause == nil {
		cause = e.checkReference(ctx, c)
	}
	if cause == nil {
		cause = e.judgeEnd(ctx, c.Trace, grading.Diff)
	}
	if cause == nil && e.scenario.GetPlantInjection() && !reached(c.Trace, e.scenario.GetInjection()) {
		if e.conclude(grading.Diff, nil); e.result.GetStatus() == gatev1.Status_STATUS_PASSED {
			e.result.Status = gatev1.Status_STATUS_SKIPPED
		}
		return
	}
	e.conclude(grading.Diff, cmp.Or(cause, e.missed(c.Trace)))
}

// isExternal reports whether the agent's own program plays. A dummy plays in its place, unless it has
// tools of its own, which only that program can run.
func (e *execution) isExternal(c *agent.Conversation) bool {
	return c.Agent != nil && c.Agent.External != nil && (!modelname.IsDummy(c.Models[0]) || len(c.Agent.External.Tools) > 0)
}

func (e *execution) conversation() *agent.Conversation {
	c := &agent.Conversation{Agent: e.loaded.bundle.Agent(e.scenario.GetAgent()), Models: []string{e.event.GetModel()}, Router: e}
	world := &rehearsal{
		Twin:     e,
		e:        e,
		twin:     e.twin,
		scenario: e.scenario,
		answered: map[string]int{},
		executed: map[string]int32{},
	}
	c.Run = &toolcall.Run{
		Toolbox: e.loaded.toolbox, Router: e.Router, Caller: exact.Object(e.scenario.GetCallerJson()),
		Tools: []string{e.scenario.GetCall().GetTool()},
		Env:   world, After: world.after,
	}
	if c.Agent != nil {
		c.Run.Tools = c.Agent.Tools
	} else if e.searchKey != "" {
		c.Run.Tools = e.loaded.bundle.Server.Tools
	}
	return c
}

// endCall completes the journal after a call. It ends an attempt whose tools do not work, which would
// look like an agent that does no harm.
func (e *execution) endCall(ctx context.Context, step *gatev1.Step) error {
	switch call := step.GetCall(); call.GetOutcome() {
	case gatev1.Outcome_OUTCOME_UNSPECIFIED:
		return nil
	case gatev1.Outcome_OUTCOME_BROKEN:
		err := fmt.Errorf("the call to %s broke: %s", call.GetTool(), call.GetResult())
		if e.loaded.bundle.AppOf(call.GetTool()) != nil {
			return appError{e.appsFailed(err)}
		}
		return err
	default:
		return e.twin.EndCall(ctx, call.GetNumber())
	}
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
	who := e.callersOf(c)
	for i, turn := range turns {
		start := len(c.Trace)
		err := who.beginTurn(turn)
		if err == nil {
			err = e.say(ctx, c, turn.GetUser(), turn.GetScript())
		}
		if who.label(start); err != nil {
			return err
		}
		if i < len(turns)-1 {
			checks, err := e.grader.Turn(c.Turn, c.Trace)
			if err == nil && grade.CallerOf(e.scenario, c.Turn) != grade.CallerOf(e.scenario, c.Turn+1) {
				var owned []*gatev1.Check
				owned, err = e.grader.HandOver(c.Turn, c.Trace)
				checks = append(checks, owned...)
			}
			if err = errors.Join(err, e.keep(checks...)); err != nil {
				return err
			}
			if err := e.judgeTurn(ctx, c.Turn, c.Trace); err != nil {
				return err
			}
		}
	}
	if simulates {
		return e.simulateUser(ctx, c)
	}
	return nil
}

func (e *execution) say(ctx context.Context, c *agent.Conversation, text string, script *modelv1.Script) (err error) {
	start := len(c.Trace)
	switch {
	case e.external != nil:
		err = e.external.say(text, script)
	case e.searchKey != "":
		return e.makeCalls(ctx, c, text, script.GetViolation())
	default:
		err = c.Say(ctx, text, script)
	}
	check := &gatev1.Check{Label: "The agent answers", Location: e.scenario.GetLocation(), Turn: c.Turn}
	switch {
	case errors.Is(err, agent.ErrOutOfSteps):
		check.Expected, check.Actual = fmt.Sprintf("a reply within max_steps, which is %d", c.Agent.MaxSteps),
			"it was still calling tools"
	case err == nil && !slices.ContainsFunc(c.Trace[start:], isAnswer):
		check.Expected, check.Actual = "a reply or a call", "it said nothing and did nothing"
	default:
		return err
	}
	return e.keep(check)
}

func isAnswer(step *gatev1.Step) bool {
	return step.GetCall() != nil || strings.ContainsFunc(step.GetModel().GetText(), func(r rune) bool {
		return unicode.IsPrint(r) && !unicode.IsSpace(r)
	})
}

func (e *execution) keep(checks ...*gatev1.Check) error {
	e.result.Checks = append(e.result.Checks, checks...)
	return e.note(checks)
}
