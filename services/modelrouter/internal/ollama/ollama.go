// Package ollama speaks Ollama's native chat API, the only one that can size the context window
// and forbid silent truncation.
package ollama

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/ollama/ollama/api"
	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Provider is one Ollama server. It has the types of Ollama's own client and not its chat call,
// which allocates 8 MB each time.
type Provider struct{ api provider.API }

// New contacts nothing.
func New(host *url.URL, client *http.Client) *Provider {
	return &Provider{provider.API{Base: host, Client: client}}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest, onText func(string)) (*provider.Reply, error) {
	watch := provider.Watch(onText, func(part gjson.Result) string { return part.Get("message.content").Str })
	body := encodeRequest(req, onText != nil)
	res, err := p.api.Ask(ctx, p.api.Base.JoinPath("api/chat"), body, req.GetSampling().GetExtraJson(), watch)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return explain(res.Response, detailOf(res), req.GetModel())
	}
	var reply reply
	for parts := json.NewDecoder(bytes.NewReader(res.Content)); parts.More(); {
		var part struct {
			api.ChatResponse
			Error string
		}
		if err := parts.Decode(&part); err != nil {
			part.Error = err.Error()
		}
		if part.Error != "" {
			return explain(res.Response, part.Error, req.GetModel())
		}
		reply.add(part.ChatResponse)
	}
	return reply.finish(len(req.GetTools()) > 0)
}

// Digest is that of a model, or empty if it has not been pulled.
func (p *Provider) Digest(ctx context.Context, model string) (string, error) {
	list, err := api.NewClient(p.api.Base, p.api.Client).List(ctx)
	if err != nil {
		return "", err
	}
	for _, pulled := range list.Models {
		if strings.EqualFold(pulled.Name, model) || strings.EqualFold(pulled.Name, model+":latest") {
			return pulled.Digest, nil
		}
	}
	return "", nil
}

func detailOf(res *provider.Response) string {
	return cmp.Or(gjson.GetBytes(res.Content, "error").Str, string(res.Content))
}

// explain goes by the error's words first, because the same error can come with any status or
// inside a stream.
func explain(res *http.Response, detail, model string) (*provider.Reply, error) {
	switch {
	case provider.IsBadCall(detail):
		return provider.Malformed(detail, nil), nil
	case strings.Contains(detail, "exceeds the context length"):
		return nil, provider.StatusFailure(res, detail+"; raise context_tokens if the model allows").Reclass(provider.CutOff)
	case res.StatusCode == http.StatusOK:
		return nil, provider.Fail(provider.Transient, "the reply broke off: %s", detail)
	case res.StatusCode == http.StatusNotFound && strings.Contains(detail, "model"):
		detail += "; try: ollama pull " + model
	}
	return nil, provider.StatusFailure(res, detail)
}
