package compile

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

var (
	apis    = []string{modelname.ChatAPI, modelname.ResponsesAPI}
	efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

	// ownParameters decide what a model sees, what a provider keeps, what a call may cost, or whether a reply is whole.
	ownParameters = strings.Fields(`model models messages input instructions prompt system contents systemInstruction
		system_instruction cachedContent tools functions stream stream_options store background conversation
		previous_response_id truncate truncation shift n best_of n_predict max_tokens max_completion_tokens max_output_tokens
		options.num_ctx options.num_predict generation_config generationConfig.maxOutputTokens generationConfig.candidateCount`)
)

func (c *compiler) checkProfile(p project.Profile) {
	if p.API.Given() && !slices.Contains(apis, p.API.Value) {
		c.unknown("api", p.API, apis)
	}
	if p.ReasoningEffort.Given() && !slices.Contains(efforts, p.ReasoningEffort.Value) {
		c.unknown("reasoning_effort", p.ReasoningEffort, efforts)
	}
	if p.Extra != nil && p.Extra.Kind != yamldoc.Map {
		c.Add(p.Extra.Pos, "extra is a mapping of the provider's parameters, such as {service_tier: flex}")
	} else if p.Extra != nil {
		c.checkExtra(p.Extra, "")
	}
}

func (c *compiler) checkExtra(n node, prefix string) {
	for i, key := range n.Keys {
		path := prefix + key.Value
		holdsOwn := slices.ContainsFunc(ownParameters, func(own string) bool { return strings.HasPrefix(own, path+".") })
		switch {
		case slices.Contains(ownParameters, path):
			c.Add(key.Pos, "extra cannot set %s, which Shipyard decides; for a limit, use max_tokens or context_tokens", path)
		case holdsOwn && n.Items[i].Kind != yamldoc.Map:
			c.Add(key.Pos, "%s must be a mapping", path)
		case holdsOwn:
			c.checkExtra(n.Items[i], path+".")
		}
	}
}

func samplingOf(p project.Profile) bundle.Sampling {
	s := bundle.Sampling{
		Temperature: p.Temperature, TopP: p.TopP, Seed: p.Seed, MaxTokens: p.MaxTokens, ContextTokens: p.ContextTokens,
		API: p.API.Value, ReasoningEffort: p.ReasoningEffort.Value,
	}
	if p.Extra != nil {
		s.Extra = json.RawMessage(exact.String(p.Extra.JSON(nil)))
		s.ExtraProvider, _, _ = strings.Cut(p.Model.Value, "/")
	}
	return s
}
