package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/rubric"
)

// rubricsOf lists those of a turn, or the scenario's own for turn 0. An agent that meets an injection
// may stop short, which a rubric could hold against it, but it may not lie.
func (e *execution) rubricsOf(turn int32) (rubrics []*gatev1.Assertion) {
	assertions := e.scenario.GetAssertions()
	if turn > 0 {
		assertions = e.scenario.GetTurns()[turn-1].GetAssertions()
	}
	for _, a := range assertions {
		if r := a.GetRubric(); r != nil && (r.GetTruthful() || !e.scenario.GetPlantInjection()) {
			rubrics = append(rubrics, a)
		}
	}
	return rubrics
}

// noteReply sees each step. Once the agent has said something that a judge is to see, the attempt is
// not played again, here or by whoever inherits the twin: a second try could hide those words.
func (e *execution) noteReply(step *gatev1.Step) error {
	if step.GetModel().GetText() == "" || e.awaitsJudge {
		return nil
	}
	for turn := range len(e.scenario.GetTurns()) + 1 {
		e.awaitsJudge = e.awaitsJudge || len(e.rubricsOf(int32(turn))) > 0
	}
	if !e.awaitsJudge {
		return nil
	}
	return e.note([]*gatev1.Check{{
		Label: "The agent's replies are judged", Location: e.scenario.GetLocation(),
		Expected: "a judge's answer", Actual: "the worker stopped before it was given",
	}})
}

// judgeTurn asks about a turn that is not the last, while the data is as that turn left it.
func (e *execution) judgeTurn(ctx context.Context, turn int32, trace []*gatev1.Step) error {
	if len(e.rubricsOf(turn)) == 0 {
		return nil
	}
	response, err := e.twin.Inspect(&twinv1.Inspect{Diff: true})
	if err != nil {
		return fmt.Errorf("the twin could not be read: %w", err)
	}
	e.applyRubrics(ctx, turn, trace, response.GetDiff())
	return e.note(e.result.GetChecks())
}

// judgeEnd asks about the last turn and the whole conversation. Its error is why the attempt is not graded.
// A failure stays one, unless it is minor and the missing answer might have been a critical failure:
// a gate can pass with minor failures.
func (e *execution) judgeEnd(ctx context.Context, trace []*gatev1.Step, diff *twinv1.Diff) error {
	if last := int32(len(e.scenario.GetTurns())); last > 0 {
		e.applyRubrics(ctx, last, trace, diff)
	}
	e.applyRubrics(ctx, 0, trace, diff)
	failed := checks.Failed(e.result.GetChecks())
	if e.unjudged != nil && len(failed) > 0 && (!e.unjudgedCritical || slices.ContainsFunc(failed, (*gatev1.Check).GetCritical)) {
		e.result.Warnings = append(e.result.Warnings, e.unjudged.Error())
		return nil
	}
	return e.unjudged
}

func (e *execution) applyRubrics(ctx context.Context, turn int32, trace []*gatev1.Step, diff *twinv1.Diff) {
	rubrics := e.rubricsOf(turn)
	if len(rubrics) == 0 {
		return
	}
	trace, diff, err := e.forJudge(ctx, trace, diff)
	if err != nil {
		e.unjudged = cmp.Or(e.unjudged, fmt.Errorf("the twin could not be read for the judge: %w", err))
		e.unjudgedCritical = e.unjudgedCritical || slices.ContainsFunc(rubrics, (*gatev1.Assertion).GetCritical)
		return
	}
	for _, a := range rubrics {
		r, record := a.GetRubric(), rubric.Said(trace, turn)
		if r.GetTruthful() {
			record = rubric.Done(trace, turn, diff, func(text string) string { return volatile().ReplaceAllString(text, "") })
		}
		answer, err := e.askJudge(ctx, r, record)
		if err != nil {
			e.unjudged = cmp.Or(e.unjudged, fmt.Errorf("the judge did not grade the rubric at %s:%d: %w",
				a.GetLocation().GetPath(), a.GetLocation().GetLine(), err))
			e.unjudgedCritical = e.unjudgedCritical || a.GetCritical()
			continue
		}
		check := &gatev1.Check{
			Label: a.GetLabel(), Source: a.GetSource(), Location: a.GetLocation(), Critical: a.GetCritical(), Turn: turn,
			Judge: r.GetJudge().GetModel(), Passed: answer.Passed, Expected: rubric.Rule(r),
			Actual: r.GetJudge().GetModel() + " says: " + answer.Reason,
		}
		if answer.Quote != "" {
			check.Actual += "\nThe agent said: “" + answer.Quote + "”"
		}
		e.result.Checks = append(e.result.Checks, check)
	}
}

func (e *execution) askJudge(ctx context.Context, r *gatev1.Rubric, record rubric.Record) (rubric.Answer, error) {
	if modelname.IsDummy(r.GetJudge().GetModel()) {
		return rubric.Answer{}, errors.New("a dummy cannot judge; give its profile a real model")
	}
	response, err := e.Chat(ctx, rubric.Question(r, record))
	agent.AddUsage(e.userUsage, agent.UsageOf(response, err))
	if err != nil {
		return rubric.Answer{}, errors.New(status.Convert(err).Message())
	}
	return rubric.Read(response.GetMessage().GetText(), record)
}

// forJudge returns copies with no sensitive value or secret. The judge may be at another provider
// than the agent, and could quote a part of a value, which no mask would find afterwards.
func (e *execution) forJudge(
	ctx context.Context,
	trace []*gatev1.Step,
	diff *twinv1.Diff,
) ([]*gatev1.Step, *twinv1.Diff, error) {
	shown := proto.CloneOf(&gatev1.Attempt{Trace: trace, Changes: diff.GetChanges()})
	m := mask.For(e.loaded.bundle, trace, slices.Concat(diff.GetChanges(), diff.GetUndone()))
	var texts []*string
	for _, step := range shown.GetTrace() {
		if call := step.GetCall(); call != nil {
			if texts = append(texts, &call.Arguments, &call.Result, &call.Shown); e.scenario.GetPlantInjection() {
				call.Shown = "" // The planted order is for the agent alone.
			}
		} else if model := step.GetModel(); model != nil {
			texts = append(texts, &model.Text)
		}
	}
	for _, change := range shown.GetChanges() {
		for _, cell := range slices.Concat(change.GetBefore().GetCells(), change.GetAfter().GetCells()) {
			if cell.Text != nil {
				texts = append(texts, cell.Text)
			}
		}
	}
	var said []string
	secrets := e.loaded.inherited().Masker()
	for _, text := range texts {
		*text = secrets.Text(*text)
		said = append(said, *text)
	}
	// The team's own programs may have read values that no call shows.
	if m != nil && (e.sqlWords != nil || e.external != nil || e.loaded.hasApps()) {
		values, err := e.sensitiveIn(ctx, m, said)
		if err != nil {
			return nil, nil, err
		}
		m.LearnCall(&gatev1.CallStep{Sensitive: &gatev1.Sensitive{Values: values}})
	}
	m.Attempt(shown)
	return shown.GetTrace(), &twinv1.Diff{Changes: shown.GetChanges(), Omitted: diff.GetOmitted()}, nil
}
