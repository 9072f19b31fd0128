package openai

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type embedding struct {
	Index     int
	Embedding []float32
}

// Embed implements provider.Embedder.
func (p *Provider) Embed(ctx context.Context, model string, texts []string) (*provider.Reply, error) {
	res, err := p.api.Post(ctx, "embeddings", map[string]any{"model": model, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, model)
	}
	var body struct {
		Data  []embedding
		Usage struct {
			PromptTokens int64 `json:"prompt_tokens"`
		}
	}
	if err := json.Unmarshal(res.Content, &body); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply cannot be read: %v", err)
	}
	slices.SortStableFunc(body.Data, func(a, b embedding) int { return a.Index - b.Index })
	reply := &provider.Reply{Usage: &provider.Usage{InputTokens: body.Usage.PromptTokens}}
	for _, item := range body.Data {
		reply.Vectors = append(reply.Vectors, &modelv1.Vector{Values: item.Embedding})
	}
	return reply, nil
}
