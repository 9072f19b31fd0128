package openai

import (
	"context"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// checkContext is for Responses, on which llama.cpp calls a reply completed though its context ran out.
// It asks for the size each time, since the server may have been started again with another.
func (p *Provider) checkContext(ctx context.Context, res *provider.Response, reply *provider.Reply) (*provider.Reply, error) {
	if res.Header.Get("Server") != "llama.cpp" {
		return reply, nil
	}
	listed, err := p.api.Get(ctx, "models")
	if err != nil {
		return nil, provider.Fail(provider.Transient, "ask llama.cpp for the size of its context: %v", err).Using(reply.Usage)
	}
	sizes := gjson.GetBytes(listed.Content, "data.#.meta.n_ctx").Array()
	if len(sizes) == 0 || reply.Usage == nil {
		return nil, provider.Fail(provider.Permanent,
			"this llama.cpp does not show whether a reply on Responses is whole; use Chat Completions").Using(reply.Usage)
	}
	for _, size := range sizes {
		if reply.Usage.InputTokens+reply.Usage.OutputTokens >= size.Int() {
			return nil, provider.Fail(provider.CutOff,
				"the reply was cut off by llama.cpp's context of %d tokens; raise its --ctx-size", size.Int()).Using(reply.Usage)
		}
	}
	return reply, nil
}
