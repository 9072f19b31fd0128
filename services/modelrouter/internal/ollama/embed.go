package ollama

import (
	"context"
	"net/http"
	"strings"

	"github.com/ollama/ollama/api"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Embed implements provider.Embedder. A text that is too long for the model is embedded by its start,
// and keywords still find the rest: one dense chunk or long query must not stop a whole pipeline.
func (p *Provider) Embed(ctx context.Context, model string, texts []string) (*provider.Reply, error) {
	client, seen := p.recorded()
	response, err := client.Embed(ctx, &api.EmbedRequest{Model: model, Input: texts, Truncate: new(true)})
	switch {
	case seen.response == nil:
		return nil, err
	case err != nil && strings.Contains(err.Error(), "does not support embeddings"):
		return nil, provider.Fail(provider.Permanent, "%v", err)
	case err != nil || seen.response.StatusCode != http.StatusOK:
		return explain(seen.response, err, model)
	}
	reply := &provider.Reply{Usage: &provider.Usage{InputTokens: int64(response.PromptEvalCount)}}
	for _, values := range response.Embeddings {
		reply.Vectors = append(reply.Vectors, &modelv1.Vector{Values: values})
	}
	return reply, nil
}
