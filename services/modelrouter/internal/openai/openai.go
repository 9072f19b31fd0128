// Package openai speaks Chat Completions, to OpenAI, Groq or any server that copies it.
package openai

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

const (
	// OpenAI's reasoning models refuse the old name, and some other servers ignore the new one.
	oldLimitField = "max_tokens"
	newLimitField = "max_completion_tokens"
	// statusNoCapacity is Groq's own.
	statusNoCapacity = 498
)

// Provider is one Chat Completions server.
type Provider struct {
	api         provider.API
	keyVariable string
	limitField  string
	// wantsNewField holds the models that asked for newLimitField from behind a gateway.
	wantsNewField sync.Map
}

// New contacts nothing. An empty key sends no credentials.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	p := &Provider{api: provider.API{Base: baseURL, Client: client}, keyVariable: "OPENAI_API_KEY", limitField: oldLimitField}
	if key != "" {
		p.api.Header = http.Header{"Authorization": {"Bearer " + key}}
	}
	if host := baseURL.Hostname(); strings.HasSuffix(host, ".openai.com") || strings.HasSuffix(host, ".openai.azure.com") {
		p.limitField = newLimitField
	}
	return p
}

// NewGroq is New for Groq, whose base URL stops short of the API's path.
func NewGroq(baseURL *url.URL, key string, client *http.Client) *Provider {
	const path = "/openai/v1"
	if !strings.HasSuffix(strings.TrimSuffix(baseURL.Path, "/"), path) {
		baseURL = baseURL.JoinPath(path)
	}
	p := New(baseURL, key, client)
	p.keyVariable, p.limitField = "GROQ_API_KEY", newLimitField
	return p
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest) (*provider.Reply, error) {
	res, err := p.api.Post(ctx, "chat/completions", encodeRequest(req, p.limitFieldOf(req.GetModel())))
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, req.GetModel())
	}
	return decodeReply(res.Content)
}

func (p *Provider) limitFieldOf(model string) string {
	if _, asked := p.wantsNewField.Load(model); asked {
		return newLimitField
	}
	return p.limitField
}
