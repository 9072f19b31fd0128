package bundler

import (
	"context"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/compile"
)

// What cannot be known before a model plays is guessed, in tokens. docs/reference/comparing.md gives these.
const (
	bytesPerToken = 4
	callTokens    = 30
	resultTokens  = 100
	replyTokens   = 50
	// briefTokens is the prompt of a judge or of a simulated user.
	briefTokens = 200
)

// A purchase is the tokens that a gate will probably buy from one model.
type purchase struct {
	request *modelv1.ChatRequest
	tokens  *modelv1.Usage
	// needed is false for tokens that no verdict depends on.
	needed bool
}

type purchases []purchase

func (all *purchases) add(request *modelv1.ChatRequest, needed bool, input, output int64) {
	if request == nil || modelname.IsDummy(request.GetModel()) {
		return
	}
	i := slices.IndexFunc(*all, func(p purchase) bool {
		return p.request.GetModel() == request.GetModel() && p.needed == needed
	})
	if i < 0 {
		i, *all = len(*all), append(*all, purchase{request, &modelv1.Usage{}, needed})
	}
	(*all)[i].tokens.InputTokens += input
	(*all)[i].tokens.OutputTokens += output
}

// estimate is nil if no paid model plays, or if the router cannot say. The cap holds with or without it.
func (b *Bundler) estimate(ctx context.Context, build *compile.Build) *gatev1.Estimate {
	if build.Plan.GetReplayed() {
		return nil
	}
	var all purchases
	for _, lane := range build.Plan.GetLanes() {
		// An external agent's prompt is not known, and it may not ask its model through Shipyard.
		if agent := build.Bundle.Agent(lane.GetAgent()); agent != nil && agent.External == nil {
			all.addLane(build, agent, lane)
		}
	}
	estimate := &gatev1.Estimate{}
	for _, p := range all {
		quote, err := b.router.Quote(ctx, &modelv1.QuoteRequest{Request: p.request, Tokens: p.tokens})
		if err != nil {
			return nil
		}
		estimate.CostNanoUsd += quote.GetCostNanoUsd()
		estimate.Unpriced = estimate.GetUnpriced() || quote.GetUnpriced()
		if p.needed {
			estimate.NeededNanoUsd += quote.GetCostNanoUsd()
		}
	}
	if estimate.GetCostNanoUsd() == 0 {
		return nil
	}
	today, err := b.router.GetSpend(ctx, &modelv1.GetSpendRequest{})
	if err != nil {
		return nil
	}
	estimate.LeftNanoUsd = max(0, today.GetSpend().GetCapNanoUsd()-today.GetSpend().GetSpentNanoUsd())
	return estimate
}

func (all *purchases) addLane(build *compile.Build, agent *bundle.Agent, lane *gatev1.Lane) {
	prompt := tokensOf(agent.Prompt)
	for _, tool := range build.Bundle.Tools {
		if slices.Contains(agent.Tools, tool.Name) {
			prompt += tokensOf(tool.Name + tool.Description + string(tool.Input))
		}
	}
	var model *modelv1.ChatRequest
	for _, m := range agent.Models {
		if m.Name == lane.GetModel() {
			model = m.Request(agent.Sampling)
		}
	}
	runs, needed := int64(lane.GetRuns()), !lane.GetFallback()
	for _, planned := range lane.GetScenarios() {
		if planned.GetSkipped() != "" {
			continue
		}
		scenario := build.Suite.GetScenarios()[planned.GetIndex()]
		var said int64
		ask := func(request *modelv1.ChatRequest, needed bool, prompt, output int64) {
			if most := request.GetSampling().GetMaxTokens(); most > 0 {
				output = min(output, most)
			}
			all.add(request, needed, runs*(prompt+said), runs*output)
		}
		answer := func(calls int) {
			for range calls {
				ask(model, needed, prompt, callTokens)
				said += callTokens + resultTokens
			}
			ask(model, needed, prompt, replyTokens)
			said += replyTokens
		}
		judge := func(assertions []*gatev1.Assertion) {
			for _, assertion := range assertions {
				ask(assertion.GetRubric().GetJudge(), needed, briefTokens, replyTokens)
			}
		}
		for _, turn := range scenario.GetTurns() {
			said += tokensOf(turn.GetUser())
			answer(len(turn.GetScript().GetReference().GetCalls()))
			judge(turn.GetAssertions())
		}
		// A simulated user probably takes half of the turns that are left to it.
		left := int(scenario.GetUser().GetMaxTurns()) - len(scenario.GetTurns())
		for turn := 0; turn < (left+1)/2 && !modelname.IsDummy(lane.GetModel()); turn++ {
			ask(scenario.GetUser().GetModel(), needed, briefTokens, replyTokens)
			said += replyTokens
			answer(1)
		}
		judge(scenario.GetAssertions())
		ask(build.Suite.GetJudge(), false, briefTokens+tokensOf(agent.Prompt), replyTokens)
	}
}

func tokensOf(text string) int64 { return int64(len(text) / bytesPerToken) }
