// Package ollama speaks Ollama's native chat API, the only one that can size the context window
// and forbid silent truncation.
package ollama

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/ollama/ollama/api"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Provider is one Ollama server.
type Provider struct {
	host   *url.URL
	client *http.Client
}

// New contacts nothing.
func New(host *url.URL, client *http.Client) *Provider {
	return &Provider{host: host, client: client}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest) (*provider.Reply, error) {
	client, seen := p.recorded()
	var reply reply
	err := client.Chat(ctx, encodeRequest(req), reply.add)
	switch {
	case seen.response == nil:
		return nil, err
	case err == nil && seen.response.StatusCode == http.StatusOK:
		return reply.finish(len(req.GetTools()) > 0)
	}
	return explain(seen.response, err, req.GetModel())
}

// Digest is that of a model, or empty if it has not been pulled.
func (p *Provider) Digest(ctx context.Context, model string) (string, error) {
	list, err := api.NewClient(p.host, p.client).List(ctx)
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

// responseRecorder keeps the status and headers. The client hides the headers, and takes an error
// status with an empty body for success.
type responseRecorder struct {
	next     http.RoundTripper
	response *http.Response
}

func (p *Provider) recorded() (*api.Client, *responseRecorder) {
	seen := &responseRecorder{next: p.client.Transport}
	client := *p.client
	client.Transport = seen
	return api.NewClient(p.host, &client), seen
}

func (r *responseRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := r.next.RoundTrip(req)
	r.response = res
	return res, err
}

// explain goes by the error's words first, because the same error can come with any status or
// inside a stream.
func explain(res *http.Response, err error, model string) (*provider.Reply, error) {
	var detail string
	if status, ok := errors.AsType[api.StatusError](err); ok {
		detail = status.ErrorMessage
	} else if err != nil {
		detail = err.Error()
	}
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
