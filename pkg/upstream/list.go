package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/outbound"
	"github.com/shipyard-dev/shipyard/pkg/version"
)

const (
	listLimit = 10 * time.Second
	mostTools = 5000
)

// ErrOAuth means that the upstream wants a sign-in, which a server that runs unattended cannot give.
var ErrOAuth = errors.New("it asks for OAuth, and only an upstream that takes a token in a header can be proxied")

type withHeaders map[string]string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	response, err := transport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && len(h) == 0 && response.Header.Get("WWW-Authenticate") != "" {
		return nil, errors.Join(ErrOAuth, response.Body.Close())
	}
	return response, err
}

// transport uses no proxy.
var transport = &http.Transport{}

// List returns the definitions of an upstream's tools by name. Lookup reads its variables, whose values no error quotes.
func List(ctx context.Context, spec bundle.Upstream, lookup func(string) string) (map[string]string, error) {
	secrets := outbound.Secrets{}
	tools, err := list(ctx, spec, outbound.Scope{Lookup: func(name string) string {
		secrets[name] = lookup(name)
		return secrets[name]
	}})
	if err != nil {
		return nil, fmt.Errorf("upstream %s: %s", spec.Name, secrets.Mask(err.Error()))
	}
	return tools, nil
}

func list(ctx context.Context, spec bundle.Upstream, scope outbound.Scope) (map[string]string, error) {
	url, err := scope.Expand(spec.URL)
	headers := withHeaders{}
	for name, value := range spec.Headers {
		if err == nil {
			headers[name], err = scope.Expand(value)
		}
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	// A redirect would carry the headers to another host.
	client := &http.Client{Transport: headers, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "shipyard", Version: version.Version}, nil).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true}, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	tools := map[string]string{}
	for tool, err := range session.Tools(ctx, nil) {
		var encoded []byte
		if err == nil {
			encoded, err = json.Marshal(tool)
		}
		if err != nil {
			return nil, err
		}
		name, definition := Define(encoded)
		if tools[name] != "" || len(tools) == mostTools {
			return nil, fmt.Errorf("it lists %q twice, or more than %d tools", name, mostTools)
		}
		tools[name] = definition
	}
	return tools, nil
}
