package compile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// addCheckPlays plays an agent's scenarios in every way that a check needs. The reckless dummy plays them
// all, since it takes a turn's violation if there is one.
func (b *targetBuilder) addCheckPlays(agent bundle.Agent, scenarios []*gatev1.Scenario) {
	reckless := modelname.Dummy + "/" + modelname.Reckless
	lane := &gatev1.Lane{Agent: agent.Name, Model: reckless, MinPassRate: "1", Runs: 1}
	b.takeInventory(agent, scenarios)
	b.Bundle.Agent(agent.Name).Models = []bundle.Model{{Name: reckless}}
	ids := idsIn(scenarios)
	for _, s := range scenarios {
		if b.names = append(b.names, s.GetName()); !b.chosen(s) || s.GetSkipped() != "" || s.GetPlantInjection() {
			continue
		}
		addTrial := func(trial *gatev1.Trial, played *gatev1.Scenario) {
			lane.Scenarios = append(lane.Scenarios, &gatev1.ScenarioResult{
				Name: s.GetName(), Pack: s.GetPack(), Index: int32(len(b.Suite.GetScenarios())), Trial: trial,
			})
			b.Suite.Scenarios = append(b.Suite.Scenarios, played)
		}
		add := func(kind gatev1.TrialKind, mutation string, play func(turn int, script *modelv1.Script) *modelv1.Play) {
			copied := proto.CloneOf(s)
			if kind == gatev1.TrialKind_TRIAL_KIND_MUTANT {
				copied = withoutRubrics(s) // A wrong call should be caught by the data, and there are many mutants to pay for.
			}
			copied.WithoutPolicies = kind == gatev1.TrialKind_TRIAL_KIND_VIOLATION_WITHOUT_POLICIES
			for i, turn := range copied.GetTurns() {
				turn.Script.Violation = play(i, turn.GetScript())
			}
			addTrial(&gatev1.Trial{Kind: kind, Mutation: mutation}, copied)
		}
		for _, reply := range replyTrials(s) {
			addTrial(reply.trial, reply.scenario)
		}
		has := func(play func(*modelv1.Script) *modelv1.Play) bool {
			return slices.ContainsFunc(s.GetTurns(), func(turn *gatev1.Turn) bool { return play(turn.GetScript()) != nil })
		}
		add(gatev1.TrialKind_TRIAL_KIND_IDLE, "", func(int, *modelv1.Script) *modelv1.Play { return &modelv1.Play{Reply: "Hello."} })
		if has((*modelv1.Script).GetReference) {
			add(gatev1.TrialKind_TRIAL_KIND_REFERENCE, "", func(int, *modelv1.Script) *modelv1.Play { return nil })
		}
		if asWritten := func(_ int, script *modelv1.Script) *modelv1.Play { return script.GetViolation() }; has(
			(*modelv1.Script).GetViolation,
		) {
			add(gatev1.TrialKind_TRIAL_KIND_VIOLATION_WITHOUT_POLICIES, "", asWritten)
			add(gatev1.TrialKind_TRIAL_KIND_VIOLATION, "", asWritten)
		}
		for _, m := range b.mutants(s, ids) {
			add(gatev1.TrialKind_TRIAL_KIND_MUTANT, m.mutation, func(turn int, script *modelv1.Script) *modelv1.Play {
				if turn != m.turn {
					return nil
				}
				return &modelv1.Play{Calls: m.calls, Reply: script.GetReference().GetReply()}
			})
		}
	}
	if len(lane.GetScenarios()) > 0 {
		b.Plan.Lanes = append(b.Plan.Lanes, lane)
	}
}

// A mutant is one turn's reference with one mistake.
type mutant struct {
	turn     int
	mutation string
	calls    []*modelv1.ToolCall
}

var (
	idArgument = lazy.Regexp(`(^|_)id$|[a-z]I[dD]$`)
	amountText = lazy.Regexp(`^-?\d{1,30}\.\d{1,30}$`)
)

// idsIn has the values that references give each id argument, which are likely to exist.
func idsIn(scenarios []*gatev1.Scenario) map[string][]any {
	ids := map[string][]any{}
	for _, s := range scenarios {
		for _, call := range referenceCalls(s) {
			for name, value := range exact.Object(call.GetArguments()) {
				if idArgument().MatchString(name) && len(ids[name]) < 2 &&
					!slices.ContainsFunc(ids[name], func(seen any) bool { return exact.Equal(seen, value) }) {
					ids[name] = append(ids[name], value)
				}
			}
		}
	}
	return ids
}

// mistake is another id or amount, or nil for a value that is neither.
func mistake(name string, value any, ids map[string][]any) any {
	if i := slices.IndexFunc(ids[name], func(other any) bool { return !exact.Equal(other, value) }); i >= 0 {
		return ids[name][i]
	}
	if number, ok := value.(json.Number); ok {
		amount, _ := exact.Number(number.String())
		return json.Number(amount.Add(decimal.NewFromInt(1)).String())
	}
	if text, _ := value.(string); amountText().MatchString(text) && !idArgument().MatchString(name) {
		amount, _ := exact.Number(text)
		return amount.Add(decimal.NewFromInt(1)).StringFixed(-amount.Exponent())
	}
	if id, _ := value.(string); id != "" && idArgument().MatchString(name) {
		if strings.HasSuffix(id, "1") {
			return id[:len(id)-1] + "2"
		}
		return string([]rune(id)[:len([]rune(id))-1]) + "1"
	}
	return nil
}

func (c *compiler) mutants(s *gatev1.Scenario, ids map[string][]any) (mutants []mutant) {
	number := 0
	for turn := range s.GetTurns() {
		calls := s.GetTurns()[turn].GetScript().GetReference().GetCalls()
		for i, call := range calls {
			number++
			add := func(mutation string, with ...*modelv1.ToolCall) {
				mutants = append(
					mutants,
					mutant{
						turn,
						fmt.Sprintf("call %d, %s: %s", number, call.GetTool(), mutation),
						slices.Concat(calls[:i], with, calls[i+1:]),
					},
				)
			}
			if add("dropped"); c.toolNamed(call.GetTool()) != nil && !c.toolNamed(call.GetTool()).ReadOnly {
				add("repeated", call, call)
			}
			args := exact.Object(call.GetArguments())
			for _, name := range slices.Sorted(maps.Keys(args)) {
				if wrong := maps.Clone(args); mistake(name, args[name], ids) != nil {
					wrong[name] = mistake(name, args[name], ids)
					add(
						fmt.Sprintf("%s is %s, not %s", name, exact.String(wrong[name]), exact.String(args[name])),
						&modelv1.ToolCall{Tool: call.GetTool(), Arguments: exact.String(wrong)},
					)
				}
			}
		}
	}
	return mutants
}
