package google

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Embed implements provider.Embedder. Gemini reports no usage for it.
func (p *Provider) Embed(ctx context.Context, model string, texts []string) (*provider.Reply, error) {
	model, err := resource(model)
	if err != nil {
		return nil, err
	}
	requests := make([]object, len(texts))
	for i := range texts {
		requests[i] = object{"model": model, "content": content{Role: "user", Parts: []part{{Text: &texts[i]}}}}
	}
	res, err := p.api.Post(ctx, model+":batchEmbedContents", object{"requests": requests})
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	var body struct{ Embeddings []*modelv1.Vector }
	if err := json.Unmarshal(res.Content, &body); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply cannot be read: %v", err)
	}
	return &provider.Reply{Vectors: body.Embeddings}, nil
}
