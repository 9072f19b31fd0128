package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
)

const (
	maxResponseBytes = 8 << 20
	// maxForwardedBytes is larger, since a stream wraps each token in an event.
	maxForwardedBytes = 48 << 20
)

// An API is a hosted provider's address, and the headers that it wants with every request.
type API struct {
	Base   *url.URL
	Header http.Header
	Client *http.Client
}

// A Response is a server's answer with its body read.
type Response struct {
	*http.Response
	Content []byte
}

// Post sends a body as JSON, and returns the server's own bytes, whatever the status.
func (a API) Post(ctx context.Context, path string, body any) (*Response, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return nil, Fail(Permanent, "encode the request: %v", err)
	}
	return a.send(ctx, a.Base.JoinPath(path), nil, encoded, maxResponseBytes)
}

// Forward is Post for an agent's own bytes and headers, whose answer may be a stream.
func (a API) Forward(ctx context.Context, to *url.URL, headers map[string]string, body string) (*Response, error) {
	return a.send(ctx, to, headers, []byte(body), maxForwardedBytes)
}

func (a API) send(ctx context.Context, to *url.URL, headers map[string]string, body []byte, limit int) (*Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, Fail(Permanent, "encode the request: %v", err)
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"},
		"Accept":       {"application/json"},
		"User-Agent":   {"shipyard/" + version.Version},
	}
	maps.Copy(req.Header, a.Header)
	for name, value := range headers {
		req.Header.Set(name, value)
	}
	res, err := a.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(res.Body, int64(limit)+1))
	switch {
	case res.StatusCode != http.StatusOK:
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", err)
	case len(content) > limit:
		return nil, Fail(CutOff, "the reply is larger than %d MiB", limit>>20)
	}
	return &Response{res, content}, nil
}
