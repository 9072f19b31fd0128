package google

import (
	"context"
	"encoding/json"
	"net/http"

	"google.golang.org/genai"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Embed implements provider.Embedder. Gemini reports no usage for it.
func (p *Provider) Embed(ctx context.Context, model string, texts []string) (*provider.Reply, error) {
	client, err := p.client()
	if err != nil {
		return nil, provider.Fail(provider.Permanent, "%v", err)
	}
	var contents []*genai.Content
	for _, text := range texts {
		contents = append(contents, genai.NewContentFromText(text, genai.RoleUser))
	}
	res, err := provider.Exchange(ctx, func(ctx context.Context) error {
		_, err := client.Models.EmbedContent(ctx, model, contents, nil)
		return err
	})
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
