package ollama

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/ollama/ollama/api"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Embed implements provider.Embedder. A text that is too long for the model is embedded by its start,
// and keywords still find the rest: one dense chunk or long query must not stop a whole pipeline.
func (p *Provider) Embed(ctx context.Context, model string, texts []string) (*provider.Reply, error) {
	res, err := p.api.Post(ctx, "api/embed", &api.EmbedRequest{Model: model, Input: texts, Truncate: new(true)})
	switch {
	case err != nil:
		return nil, err
	case res.StatusCode == http.StatusOK:
	case strings.Contains(detailOf(res), "does not support embeddings"):
		return nil, provider.Fail(provider.Permanent, "%s", detailOf(res))
	default:
		return explain(res.Response, detailOf(res), model)
	}
	var response api.EmbedResponse
	if err := json.Unmarshal(res.Content, &response); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply cannot be read: %v", err)
	}
	reply := &provider.Reply{Usage: &provider.Usage{InputTokens: int64(response.PromptEvalCount)}}
	for _, values := range response.Embeddings {
		reply.Vectors = append(reply.Vectors, &modelv1.Vector{Values: values})
	}
	return reply, nil
}
