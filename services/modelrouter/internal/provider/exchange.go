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

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
)

const (
	maxResponseBytes = 8 << 20
	// maxStreamBytes is larger, since a stream wraps each token in an event.
	maxStreamBytes = 48 << 20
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
	return a.Ask(ctx, a.Base.JoinPath(path), body, "", nil)
}

// Ask is Post with a profile's extra parameters. If watch is set, it sees each event of the answer as that arrives.
func (a API) Ask(ctx context.Context, to *url.URL, body any, extra string, watch func(gjson.Result)) (*Response, error) {
	encoded, err := json.Marshal(body)
	if err == nil && extra != "" {
		encoded, err = merge(encoded, []byte(extra))
	}
	if err != nil {
		return nil, Fail(Permanent, "encode the request: %v", err)
	}
	if watch != nil {
		return a.send(ctx, http.MethodPost, to, nil, encoded, maxStreamBytes, &eventWriter{watch: watch})
	}
	return a.send(ctx, http.MethodPost, to, nil, encoded, maxResponseBytes, io.Discard)
}

// Forward is Post for an agent's own bytes and headers, whose answer may be a stream.
func (a API) Forward(ctx context.Context, to *url.URL, headers map[string]string, body string) (*Response, error) {
	return a.send(ctx, http.MethodPost, to, headers, []byte(body), maxStreamBytes, io.Discard)
}

// Get returns the server's own bytes, whatever the status.
func (a API) Get(ctx context.Context, path string) (*Response, error) {
	return a.send(ctx, http.MethodGet, a.Base.JoinPath(path), nil, nil, maxResponseBytes, io.Discard)
}

func (a API) send(
	ctx context.Context,
	method string,
	to *url.URL,
	headers map[string]string,
	body []byte,
	limit int,
	watcher io.Writer,
) (*Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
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
	content, err := io.ReadAll(io.TeeReader(io.LimitReader(res.Body, int64(limit)+1), watcher))
	switch {
	case res.StatusCode != http.StatusOK:
	case err != nil:
		return nil, fmt.Errorf("the reply broke off: %w", err)
	case len(content) > limit:
		return nil, Fail(CutOff, "the reply is larger than %d MiB", limit>>20)
	}
	return &Response{res, content}, nil
}
