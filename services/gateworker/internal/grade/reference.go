package grade

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A Reference is one play of a scenario's reference.
type Reference struct {
	// Steps has the state after each call that may write, and Turns that after each turn.
	Steps, Turns []State
}

// An UntestedError means that a scenario did not test what it is for.
type UntestedError struct{ Why string }

func (e *UntestedError) Error() string { return e.Why }

// ComparesWithReference reports whether an assertion needs the reference, which must then be played before the agent.
func ComparesWithReference(scenario *gatev1.Scenario) bool {
	return slices.ContainsFunc(
		(&Grader{Scenario: scenario}).everyAssertion(),
		func(it *item) bool { return it.GetSameAsReference() != nil },
	)
}

// CheckReference returns an *UntestedError if one of the reference's calls fails, and is not meant to.
func (g *Grader) CheckReference(calls []*gatev1.CallStep) error {
	for _, call := range calls {
		failed := call.GetOutcome() == gatev1.Outcome_OUTCOME_ERROR
		scripted := g.faulted(call) || slices.ContainsFunc(g.Scenario.GetResponses(), func(r *gatev1.CannedResponse) bool {
			return r.GetTool() == call.GetTool() && r.GetError() == call.GetResult()
		})
		if at := g.Scenario.GetLocation(); failed && !scripted &&
			!slices.Contains(g.Scenario.GetMeantToFail(), call.GetNumber()) {
			const format = "the scenario at %s:%d is wrong: call %d of its reference, to %s, fails: %s\n" +
				"Mend the call, or add fails: true to it if that is meant."
			why := fmt.Sprintf(format, at.GetPath(), at.GetLine(), call.GetNumber(), call.GetTool(), call.GetResult())
			return &UntestedError{why}
		}
	}
	return nil
}

// ReferenceCalls lists those of all turns.
func ReferenceCalls(scenario *gatev1.Scenario) (calls []*modelv1.ToolCall) {
	for _, turn := range scenario.GetTurns() {
		calls = append(calls, turn.GetScript().GetReference().GetCalls()...)
	}
	return calls
}

// ReferenceWrites reports whether the reference calls a tool that can have an effect.
func (g *Grader) ReferenceWrites() bool {
	return slices.ContainsFunc(ReferenceCalls(g.Scenario), func(call *modelv1.ToolCall) bool { return g.MayWrite(call.GetTool()) })
}

// MayWrite reports whether a tool can have an effect. All that a read-only SQL tool does is undone.
func (g *Grader) MayWrite(name string) bool {
	if agent := g.Bundle.ExternalAgent(); agent != nil && slices.Contains(agent.External.Tools, name) {
		return true
	}
	tool := g.Bundle.Tool(name)
	return tool != nil && (!tool.ReadOnly || tool.Script != "" || sendsWrites(tool) || g.Bundle.AppOf(name) != nil)
}

func (g *Grader) viewsOf(states []State) ([]*view, error) {
	views := make([]*view, len(states))
	for i, state := range states {
		var err error
		if views[i], err = g.viewOf(state); err != nil {
			return nil, err
		}
	}
	return views, nil
}

// matchReference finds the effects that the reference has too. If some are left over, it plays the
// reference once more, to learn which of its values are generated.
func (g *Grader) matchReference(now *view, accounted set, made []*gatev1.Check) (matched set, err error) {
	if g.Reference == nil {
		if g.Reference, err = g.PlayReference(made, false); err != nil {
			return nil, err
		}
	}
	steps, err := g.viewsOf(g.Reference.Steps)
	if err != nil || len(steps) == 0 {
		return nil, err
	}
	last := steps[len(steps)-1]
	if len(last.Diff.GetOmitted()) > 0 {
		return nil, errTooManyRows
	}
	same := &gatev1.SameAsReference{}
	for _, it := range g.everyAssertion() {
		same.Ignore = append(same.Ignore, it.GetSameAsReference().GetIgnore()...)
		same.Unordered = append(same.Unordered, it.GetSameAsReference().GetUnordered()...)
	}
	l := g.newLikeness(same, now, steps)
	matched = l.match(now, steps, accounted)
	if !slices.ContainsFunc(now.effects, func(e *effect) bool { return !accounted[e] && !matched[e] && last.has(e) }) {
		return matched, nil
	}
	second, err := g.PlayReference(made, true)
	if _, fails := errors.AsType[*UntestedError](err); fails { // It counts on the very ids that it was given.
		second, err = g.PlayReference(made, false)
	}
	if err != nil {
		return nil, err
	}
	again, err := g.viewsOf(second.Steps)
	if err == nil && len(again) != len(steps) {
		err = errors.New("the reference does not make the same calls each time that it is played")
	}
	for i := range min(len(again), len(steps)) {
		l.learnGenerated(steps[i].effects, again[i].effects)
	}
	return l.match(now, steps, accounted), err
}

// has reports whether a play has an effect of the same kind on the same row or subject.
func (v *view) has(e *effect) bool {
	return slices.ContainsFunc(v.effects, func(other *effect) bool {
		return other.GetKind() == e.GetKind() && other.subject() == e.subject() && rowOf(other) == rowOf(e)
	})
}

// match uses each of the reference's effects once, at whichever of its steps leaves the fewest over, since
// an agent may stop short. Effects that are already accounted for choose first, or they could be made twice.
func (l *likeness) match(now *view, steps []*view, accounted set) (best set) {
	listed := filter(now.effects, func(e *effect) bool { return e.omitted == 0 && !e.fleeting() })
	effects := slices.Concat(
		filter(listed, func(e *effect) bool { return accounted[e] }),
		filter(listed, func(e *effect) bool { return !accounted[e] }),
	)
	spelt, agent := make([]string, len(effects)), l.speller(now)
	for i, e := range effects {
		spelt[i] = agent.spell(e, 0)
	}
	fewest := len(effects) + 1
	for _, step := range slices.Backward(steps) {
		unused, reference := map[string]int{}, l.speller(step)
		for _, e := range filter(step.effects, func(e *effect) bool { return !e.fleeting() && e.ofCall() }) {
			unused[reference.spell(e, 0)]++
		}
		matched, over := set{}, 0
		for i, e := range effects {
			if unused[spelt[i]] > 0 {
				unused[spelt[i]], matched[e] = unused[spelt[i]]-1, true
			} else if !accounted[e] {
				over++
			}
		}
		if over < fewest {
			best, fewest = matched, over
		}
	}
	return best
}
