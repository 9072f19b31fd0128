// Package openai speaks Chat Completions, to OpenAI or to any server that copies it.
// The SDK carries the requests. The bodies are encoded here, because the SDK's own types cost
// more CPU than the rest of a call and pass a schema's numbers through floats.
package openai

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

const maxResponseBytes = 8 << 20

// Provider is one Chat Completions server.
type Provider struct {
	client sdk.Client
	// limitField names max_tokens. OpenAI's reasoning models refuse the old name, and some other
	// servers ignore the new one.
	limitField string
}

// New contacts nothing. An empty key sends no credentials.
func New(baseURL *url.URL, key string, client *http.Client) *Provider {
	options := []option.RequestOption{
		option.WithBaseURL(baseURL.String()),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
		option.WithMiddleware(inOneWrite),
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	}
	// sdk.NewClient would add keys and headers from the process's environment.
	p := &Provider{client: sdk.Client{Options: options}, limitField: "max_tokens"}
	if host := baseURL.Hostname(); strings.HasSuffix(host, ".openai.com") || strings.HasSuffix(host, ".openai.azure.com") {
		p.limitField = "max_completion_tokens"
	}
	return p
}

// inOneWrite takes the SDK's wrapper off the body. net/http sends the headers in a packet of their
// own unless it can see that the body is in memory.
func inOneWrite(req *http.Request, next option.MiddlewareNext) (res *http.Response, err error) {
	if req.Body, err = req.GetBody(); err != nil {
		return nil, err
	}
	return next(req)
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	request, err := encodeRequest(req, p.limitField)
	if err != nil {
		return nil, provider.Fail(provider.Permanent, "encode the request: %v", err)
	}
	// An error status comes with its response, which says more than the SDK's error does.
	var res *http.Response
	err = p.client.Post(ctx, "chat/completions", request, &res)
	if res == nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	body, readErr := io.ReadAll(io.LimitReader(res.Body, maxResponseBytes+1))
	switch {
	case res.StatusCode != http.StatusOK:
		return explain(res, string(body))
	case err != nil || readErr != nil:
		return nil, fmt.Errorf("the reply broke off: %w", cmp.Or(err, readErr))
	case len(body) > maxResponseBytes:
		return nil, provider.Fail(provider.CutOff, "the reply is larger than %d MiB", maxResponseBytes>>20)
	}
	return decodeReply(body)
}
