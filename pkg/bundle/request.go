package bundle

import "github.com/shipyard-dev/shipyard/pkg/pb/modelv1"

// Request starts a request to the model router, without messages or tools.
func (m Model) Request(s Sampling) *modelv1.ChatRequest {
	request := &modelv1.ChatRequest{
		Model: m.Name,
		Sampling: &modelv1.Sampling{
			Temperature:   s.Temperature,
			TopP:          s.TopP,
			Seed:          s.Seed,
			MaxTokens:     s.MaxTokens,
			ContextTokens: s.ContextTokens,

			Api:             s.API,
			ReasoningEffort: s.ReasoningEffort,
			ExtraJson:       string(s.Extra),
			ExtraProvider:   s.ExtraProvider,
		},
	}
	if m.Price != nil {
		request.Price = &modelv1.Price{
			Input:       string(m.Price.Input),
			Output:      string(m.Price.Output),
			CachedInput: string(m.Price.CachedInput),
		}
	}
	return request
}
