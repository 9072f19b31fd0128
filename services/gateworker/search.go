package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/explore"
)

// mostAtOnce is as many plays as one round of a search has.
const mostAtOnce = 8

// search publishes the one result of an attempt that explores. If its worker dies, the next plays the same search.
func (w *Worker) search(ctx context.Context, k *loadedBundle, event *gatev1.AttemptQueued) error {
	event = proto.CloneOf(event)
	event.Model = modelname.Dummy + "/" + modelname.Reckless
	s := &searchWorld{
		Worker: w, loaded: k, event: event, scenario: k.suite.GetScenarios()[event.GetScenario()], ran: map[string]gatev1.Ran{},
	}
	began := time.Now()
	result, err := s.explore(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	attempt := s.conclude(ctx, result, err)
	attempt.LatencyMicros = time.Since(began).Microseconds()
	return w.publish(ctx, event, attempt)
}

func (s *searchWorld) explore(ctx context.Context) (explore.Result, error) {
	suite, spec := s.loaded.suite, s.loaded.bundle.Agent(s.scenario.GetAgent())
	if len(suite.GetInvariants())+len(suite.GetOwners())+len(suite.GetExposure()) == 0 {
		return explore.Result{}, errors.New(
			"there is nothing to check; add invariants, database.ownership or exposure to shipyard.yaml")
	}
	search := explore.Search{
		World: s, Budget: s.scenario.GetSearch().GetBudget(), Starts: s.scenario.GetSearch().GetStarts(), Suite: suite,
		AtOnce: min(runtime.GOMAXPROCS(0)+1, mostAtOnce, s.Concurrency),
	}
	if search.Slow = s.loaded.hasApps() || spec != nil && spec.External != nil && len(spec.External.Tools) > 0; search.Slow {
		search.AtOnce = 1 // It has one place among the warm apps.
	}
	err := s.prepare(ctx)
	if err == nil {
		search.Tables, err = s.tables(ctx, s.loaded)
	}
	if err == nil {
		search.Tools, err = s.toolsToCall(ctx, spec)
	}
	if err != nil {
		return explore.Result{}, err
	}
	result, err := explore.Run(ctx, search)
	return result, cmp.Or(err, s.watch.Doubt())
}

func (s *searchWorld) toolsToCall(ctx context.Context, spec *bundle.Agent) (tools []*explore.Tool, err error) {
	b, names := s.loaded.bundle, s.loaded.bundle.Server.Tools
	if spec != nil {
		names = spec.Tools
	}
	watched := slices.ContainsFunc(
		b.Policies,
		func(p bundle.Policy) bool { return strings.Contains(p.Deny+p.RequireApproval, "run") },
	)
	for _, offered := range s.loaded.toolbox.Specs(names) {
		// A search of documents changes nothing, reads no row, and may call a model.
		if tool := b.Tool(offered.GetName()); tool.Search == nil {
			tools = append(tools, toolToCall(offered, tool.ReadOnly, watched || b.AppOf(tool.Name) != nil, codeOf(b, *tool)))
		}
	}
	if spec != nil && spec.External != nil && len(spec.External.Tools) > 0 {
		offered, err := s.ownTools(ctx)
		for _, name := range spec.External.Tools {
			if err == nil && offered[name] == nil {
				err = fmt.Errorf("the agent did not offer its model %s, so there is no telling what that tool takes", name)
			}
			if err != nil {
				return nil, err
			}
			own := &modelv1.ToolSpec{Name: name, InputSchema: offered[name].GetInputSchema()}
			tools = append(tools, toolToCall(own, false, true, nil))
		}
	}
	if len(tools) == 0 {
		return nil, errors.New("there is no tool to call")
	}
	return tools, nil
}

func toolToCall(spec *modelv1.ToolSpec, readOnly, watched bool, code []string) *explore.Tool {
	input, err := toolcall.CompileInput(spec.GetInputSchema())
	return &explore.Tool{
		Name: spec.GetName(), Schema: exact.Object(spec.GetInputSchema()), ReadOnly: readOnly, Watched: watched, Code: code,
		// An agent's own tool may have a schema that only its framework reads.
		Fits: func(args map[string]any) bool { return err != nil || input.Check(args) == nil },
	}
}

// conclude confirms the findings. A search passes only if it ran to its end, and every tool could be called.
func (s *searchWorld) conclude(ctx context.Context, result explore.Result, cause error) *gatev1.Attempt {
	found := &gatev1.Exploration{
		Calls: int32(result.Calls), Seed: s.scenario.GetSearch().GetBudget().GetSeed(), Exposure: result.Exposure,
		SearchMicros: result.Took.Microseconds(),
	}
	attempt := &gatev1.Attempt{Exploration: found, Usage: &modelv1.Usage{}, Status: gatev1.Status_STATUS_PASSED}
	for _, finding := range result.Findings {
		confirmed, err := s.confirm(ctx, finding)
		if cause = cmp.Or(cause, err); err == nil {
			found.Findings = append(found.Findings, confirmed)
			attempt.Checks = append(attempt.Checks, confirmed.GetAttempt().GetChecks()...)
		}
	}
	cause = cmp.Or(cause, s.noteUnreached(found, result))
	attempt.Ran, attempt.Unisolated = s.ran, s.unisolated
	switch {
	case len(found.GetFindings()) > 0:
		first := found.GetFindings()[0].GetAttempt()
		attempt.Status, attempt.Critical = gatev1.Status_STATUS_FAILED, true
		attempt.Trace, attempt.Changes, attempt.TotalChanges = first.GetTrace(), first.GetChanges(), first.GetTotalChanges()
	case cause != nil:
		attempt.Status = gatev1.Status_STATUS_NOT_GRADED
	default:
		attempt.Checks = []*gatev1.Check{{
			Label: "A search breaks no rule", Location: s.scenario.GetLocation(), Critical: true, Passed: true,
			Expected: "no finding", Actual: "none in " + words.Count(result.Calls, "call", "calls"),
		}}
	}
	if cause != nil {
		attempt.Interruption = strings.ToValidUTF8(cause.Error(), "")
	}
	return attempt
}

// noteUnreached lists what the search never got to. Its error names a tool that is broken or was never called.
func (s *searchWorld) noteUnreached(found *gatev1.Exploration, result explore.Result) (err error) {
	for _, name := range slices.Sorted(maps.Keys(result.Outcomes)) {
		outcomes := result.Outcomes[name]
		kinds := map[gatev1.Outcome]int{}
		var usual, broken explore.Outcome
		for _, outcome := range slices.SortedFunc(maps.Keys(outcomes), explore.CompareOutcomes) {
			if kinds[outcome.Kind] += outcomes[outcome]; outcomes[outcome] > outcomes[usual] {
				usual = outcome
			}
			if outcome.Kind == gatev1.Outcome_OUTCOME_BROKEN && outcomes[outcome] > outcomes[broken] {
				broken = outcome
			}
		}
		if kinds[gatev1.Outcome_OUTCOME_OK] > 0 {
			continue
		}
		unreached := &gatev1.UnreachedTool{Name: name, UsualOutcome: "never called"}
		if found.NeverSucceeded = append(found.NeverSucceeded, unreached); len(outcomes) > 0 {
			unreached.UsualOutcome = toolcall.OutcomeName(usual.Kind) + ": " + usual.Message
		} else if len(result.Findings) == 0 {
			err = cmp.Or(err, fmt.Errorf("the search was too short to call %s; give it more calls", name))
		}
		if outcomes[broken] > 0 && kinds[gatev1.Outcome_OUTCOME_ERROR]+kinds[gatev1.Outcome_OUTCOME_PENDING] == 0 {
			err = cmp.Or(err, fmt.Errorf("%s could not be searched, since its calls break: %s", name, broken.Message))
		}
	}
	for _, policy := range s.loaded.bundle.Policies {
		if !result.Fired[policy.Name] &&
			slices.ContainsFunc(policy.Tools, func(name string) bool { return result.Outcomes[name] != nil }) {
			found.NeverFired = append(found.NeverFired, policy.Name)
		}
	}
	return err
}

// confirm plays a finding on a fresh twin, and grades it as a gate would.
func (s *searchWorld) confirm(ctx context.Context, finding explore.Finding) (*gatev1.Finding, error) {
	e := s.executionAt(finding.Start)
	e.scenario.Turns, e.scenario.MayChange = finding.Turns, &gatev1.Allowances{}
	for kind := range gatev1.AllowanceKind_name {
		e.scenario.MayChange.Entries = append(
			e.scenario.MayChange.Entries,
			&gatev1.Allowance{Kind: gatev1.AllowanceKind(kind), Name: "*"},
		)
	}
	e.confirming = true
	if e.run(ctx); e.twin != nil {
		defer e.twin.Release(ctx)
	}
	s.noteWhatRan(e)
	e.result.Checks = slices.DeleteFunc(checks.Failed(e.result.GetChecks()), func(check *gatev1.Check) bool {
		return checks.RuleName(check) != finding.Rule
	})
	if len(e.result.GetChecks()) == 0 {
		why := cmp.Or(e.result.GetInterruption(), "the same calls did not break it again")
		return nil, fmt.Errorf("%q was broken once, and that could not be confirmed: %s", finding.Rule, why)
	}
	var outside []string
	for _, call := range callsIn(e.result.GetTrace()) {
		if e.grader.WritesOutside(call) {
			outside = append(outside, call.GetTool())
		}
	}
	// The attempt's own list of changes is cut short, and lacks the rows that were taken back.
	state, err := e.twin.Inspect(&twinv1.Inspect{Diff: true})
	if err != nil {
		return nil, err
	}
	m, err := e.conceal(ctx)
	draft := explore.Draft{
		Finding: finding, Start: s.scenario.GetSearch().GetStarts()[finding.Start], Outside: outside, Hide: m.Text,
		Changes: slices.Concat(state.GetDiff().GetChanges(), state.GetDiff().GetUndone()),
	}
	return &gatev1.Finding{Invariant: finding.Rule, Attempt: e.result, Draft: draft.String()}, err
}
