// Package openai speaks Chat Completions, to OpenAI, Groq or any server that copies it.
// The SDK carries the requests. The bodies are encoded here, because the SDK's own types cost
// more CPU than the rest of a call and pass a schema's numbers through floats.
package openai

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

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
	// post stands in for the sdk.Client, which as a field would link the whole SDK into the program.
	post        func(ctx context.Context, path string, body, result any, options ...option.RequestOption) error
	keyVariable string
	limitField  string
	// wantsNewField holds the models that asked for newLimitField from behind a gateway.
	wantsNewField sync.Map
}

// New contacts nothing. An empty key sends no credentials.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	options := []option.RequestOption{
		option.WithBaseURL(baseURL.String()),
		option.WithHTTPClient(provider.Recording(client)),
		option.WithMaxRetries(0),
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	// sdk.NewClient would add keys and headers from the process's environment.
	p := &Provider{post: (&sdk.Client{Options: options}).Post, keyVariable: "OPENAI_API_KEY", limitField: oldLimitField}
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
	limitField := p.limitField
	if _, asked := p.wantsNewField.Load(req.GetModel()); asked {
		limitField = newLimitField
	}
	request, err := encodeRequest(req, limitField)
	if err != nil {
		return nil, provider.Fail(provider.Permanent, "encode the request: %v", err)
	}
	res, err := provider.Exchange(ctx, func(ctx context.Context) error {
		return p.post(ctx, "chat/completions", request, nil)
	})
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, req.GetModel())
	}
	return decodeReply(res.Content)
}
