package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
)

// playReferenceFirst plays the reference before the agent if an assertion compares with it. It does so for
// an external agent that is no app too, whose twin cannot be rewound afterwards. Otherwise it waits until an effect needs it.
func (e *execution) playReferenceFirst(ctx context.Context, c *agent.Conversation) (err error) {
	fenced := e.isExternal(c) && c.Agent.External.App == "" && len(grade.ReferenceCalls(e.scenario)) > 0
	if !grade.ComparesWithReference(e.scenario) && !fenced {
		return nil
	}
	if e.grader.Reference, err = e.playReference(ctx); err != nil {
		return err
	}
	return e.rewind(ctx)
}

var skipOneOfEachSequence = pgtext.SQL(`select pg_catalog.nextval(seqrelid) from pg_catalog.pg_sequence
	where pg_catalog.has_sequence_privilege(seqrelid, 'usage')`)

// playReferenceAfter erases the agent's rows from the twin, so it first leaves notes in their place.
func (e *execution) playReferenceAfter(ctx context.Context, made []*gatev1.Check, otherIDs bool) (*grade.Reference, error) {
	if err := e.note(append(slices.Clone(made), e.unsettled())); err != nil {
		return nil, err
	}
	if err := e.rewind(ctx); err != nil {
		return nil, err
	}
	if otherIDs {
		conn, err := e.twin.Conn(ctx)
		if err == nil {
			_, err = conn.Run(ctx, skipOneOfEachSequence, pgtext.Commit)
		}
		if err != nil && pgtext.QueryFault(err) == nil { // One at its end only means that less is learnt.
			return nil, err
		}
	}
	return e.playReference(ctx)
}

// checkReference makes sure, before an attempt passes, that its reference does not fail. The agent's own calls
// show that as far as they are the reference's. Otherwise it is played, once for all of a worker's runs.
func (e *execution) checkReference(ctx context.Context, c *agent.Conversation) error {
	calls := callsIn(c.Trace)
	if err := e.grader.CheckReference(calls[:min(e.followed, len(calls))]); err != nil {
		return err
	}
	_, checked := e.loaded.soundReferences.Load(e.scenario)
	if checked || e.followed == len(grade.ReferenceCalls(e.scenario)) || len(checks.Failed(e.result.GetChecks())) > 0 {
		return nil
	}
	_, err := e.playReferenceAfter(ctx, nil, false)
	return err
}

// unsettled is a note for whoever inherits the twin, that it no longer shows all that the agent did.
// The attempt is then not graded, and is not played again.
func (e *execution) unsettled() *gatev1.Check {
	return &gatev1.Check{
		Label: "The agent's effects are checked", Location: e.scenario.GetLocation(),
		Expected: "a check of every effect", Actual: "the worker stopped before it was made",
	}
}

func (e *execution) rewind(ctx context.Context) error {
	if err := e.twin.Rewind(ctx); err != nil {
		return fmt.Errorf("the twin could not be rewound: %w", err)
	}
	return nil
}

// playReference uses the agent's own twin, so that both start from the very same rows and times.
func (e *execution) playReference(ctx context.Context) (*grade.Reference, error) {
	if err := e.beginPlay(ctx); err != nil {
		return nil, err
	}
	reference, err := e.callReference(ctx)
	return reference, errors.Join(err, e.shutApps(ctx, false))
}

func (e *execution) callReference(ctx context.Context) (*grade.Reference, error) {
	c, reference, diff := e.conversation(), &grade.Reference{}, &twinv1.Diff{}
	c.Models = []string{modelname.Dummy + "/" + modelname.Reference}
	defer func() { e.played = append(e.played, grade.State{Diff: diff, Trace: c.Trace}) }()
	keepStep := func() error {
		response, err := e.twin.Inspect(&twinv1.Inspect{Diff: true})
		diff = response.GetDiff()
		reference.Steps = append(reference.Steps, grade.State{Diff: diff, Trace: c.Trace})
		return err
	}
	c.Observe = func(step *gatev1.Step) error {
		call := step.GetCall()
		err := e.endCall(ctx, step)
		if err == nil && call.GetOutcome() != gatev1.Outcome_OUTCOME_UNSPECIFIED && e.grader.MayWrite(call.GetTool()) {
			err = keepStep()
		}
		return err
	}
	playTurn := func(turn *gatev1.Turn) (err error) {
		for _, call := range turn.GetScript().GetReference().GetCalls() {
			if err = c.Call(ctx, e.filled(call)); err != nil {
				break
			}
		}
		return err
	}
	if e.isExternal(c) { // It may commit a call's work only as its turn ends.
		playTurn = func(turn *gatev1.Turn) error {
			return cmp.Or(e.external.say(turn.GetUser(), turn.GetScript()), keepStep())
		}
	}
	if err := e.hostReference(ctx, c, func() error {
		who := e.callersOf(c)
		for _, turn := range e.scenario.GetTurns() {
			if err := who.beginTurn(turn); err != nil {
				return err
			}
			if err := playTurn(turn); err != nil {
				return err
			}
			reference.Turns = append(reference.Turns, grade.State{Diff: diff, Trace: c.Trace})
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("the reference could not be played: %w", err)
	}
	err := e.grader.CheckReference(callsIn(c.Trace))
	if err == nil {
		e.loaded.soundReferences.Store(e.scenario, true)
	}
	return reference, err
}

func callsIn(trace []*gatev1.Step) (calls []*gatev1.CallStep) {
	for _, step := range trace {
		if call := step.GetCall(); call != nil {
			calls = append(calls, call)
		}
	}
	return calls
}

// follow sees each call before and after it is made, and notes when the agent leaves the reference's path.
// No twin shows a call that writes outside, so one off that path leaves a note.
func (e *execution) follow(call *gatev1.CallStep) error {
	switch {
	case call == nil || e.scenario.GetCall() != nil:
	case !e.grader.FollowsReference && e.grader.WritesOutside(call):
		return e.note([]*gatev1.Check{e.unsettled()})
	case e.grader.FollowsReference && call.GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED:
		rest := grade.ReferenceCalls(e.scenario)[e.followed:]
		e.grader.FollowsReference = len(rest) > 0 && rest[0].GetTool() == call.GetTool() &&
			sameJSON(e.filled(rest[0]).GetArguments(), call.GetArguments())
		if e.grader.FollowsReference {
			e.followed++
		}
	}
	return nil
}

func sameJSON(a, b string) bool {
	return a == b || exact.Object(a) != nil && exact.Equal(exact.Object(a), exact.Object(b))
}
