package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

const (
	listLimit = 10 * time.Second
	mostTools = 5000
)

// ErrOAuth means that the upstream wants a sign-in, which a server that runs unattended cannot give.
var ErrOAuth = errors.New("it asks for OAuth, and only an upstream that takes a token in a header can be proxied")

// withHeaders is a client's transport for the SDK.
type withHeaders struct{ *Client }

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h.headers {
		request.Header.Set(name, value)
	}
	response, err := h.Transport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && len(h.headers) == 0 &&
		response.Header.Get("WWW-Authenticate") != "" {
		return nil, errors.Join(ErrOAuth, response.Body.Close())
	}
	return response, err
}

// transport uses no proxy. It speaks HTTP/1 only, where net/http never sends a POST twice. It gives a
// connection up before the 5 s after which common servers do, since a call lost to that race is unknown.
var transport = func() *http.Transport {
	t := &http.Transport{
		Protocols:              &http.Protocols{},
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        4 * time.Second,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 1 << 20,
	}
	t.Protocols.SetHTTP1(true)
	t.DialContext = loopback.Redirect((&net.Dialer{}).DialContext)
	return t
}()

// A Client keeps a session with one upstream. It is safe for concurrent use, and nothing that it
// returns quotes a variable's value.
type Client struct {
	// Transport may be replaced before the client is used.
	Transport http.RoundTripper
	name, url string
	headers   map[string]string
	masker    outbound.Masker
	// trustedFor is how long a listing vouches for a tool.
	trustedFor time.Duration

	listing    atomic.Pointer[listing]
	refreshing singleflight.Group
	ids        atomic.Int64
}

// A listing is a session, and the tools that it had at one time.
type listing struct {
	session *mcp.ClientSession
	tools   map[string]string
	at      time.Time
}

// New contacts nothing. Lookup reads the upstream's variables.
func New(spec bundle.Upstream, lookup func(string) string, trustedFor time.Duration) (*Client, error) {
	secrets := outbound.Secrets{}
	scope := outbound.Scope{Lookup: func(name string) string {
		secrets[name] = lookup(name)
		return secrets[name]
	}}
	c := &Client{Transport: transport, name: spec.Name, headers: map[string]string{}, trustedFor: trustedFor}
	var err error
	c.url, err = scope.Expand(spec.URL)
	for name, value := range spec.Headers {
		if err == nil {
			c.headers[name], err = scope.Expand(value)
		}
	}
	c.masker = secrets.Masker()
	return c, c.explain(err)
}

func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("upstream %s: %s", c.name, c.masker.Text(outbound.WithoutURL(err).Error()))
}

// List returns the definitions of an upstream's tools by name.
func List(ctx context.Context, spec bundle.Upstream, lookup func(string) string) (map[string]string, error) {
	c, err := New(spec, lookup, 0)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Refresh(ctx)
}

// Close ends the session.
func (c *Client) Close() {
	if last := c.listing.Swap(nil); last != nil {
		_ = last.session.Close() // The upstream ends it in time anyway.
	}
}

// Refresh asks for the definitions of the tools by name, in a new session if the last one has ended.
func (c *Client) Refresh(ctx context.Context) (map[string]string, error) {
	l, err := c.refresh(ctx)
	if err != nil {
		return nil, err
	}
	return l.tools, nil
}

func (c *Client) refresh(ctx context.Context) (*listing, error) {
	select {
	case <-ctx.Done():
		return nil, c.explain(ctx.Err())
	case outcome := <-c.refreshing.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), listLimit)
		defer cancel()
		next, err := c.relist(ctx, c.listing.Load())
		if last := c.listing.Swap(next); last != nil && (next == nil || next.session != last.session) {
			go last.session.Close()
		}
		return next, err
	}):
		return outcome.Val.(*listing), c.explain(outcome.Err)
	}
}

func (c *Client) relist(ctx context.Context, last *listing) (*listing, error) {
	// With no session there is nothing to keep, and the SDK would answer from its cache.
	if last != nil && last.session.ID() != "" {
		if next, err := c.list(ctx, last.session); err == nil {
			return next, nil
		}
	}
	// A redirect would carry the headers to another host.
	client := &http.Client{
		Transport:     withHeaders{c},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	session, err := mcp.NewClient(self, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: c.url, HTTPClient: client, MaxRetries: -1, DisableStandaloneSSE: true}, nil)
	if err != nil {
		return nil, err
	}
	next, err := c.list(ctx, session)
	if err != nil {
		go session.Close()
	}
	return next, err
}

var self = &mcp.Implementation{Name: "shipyard", Version: version.Version}

func (c *Client) list(ctx context.Context, session *mcp.ClientSession) (*listing, error) {
	instructions := c.masker.Text(session.InitializeResult().Instructions)
	l := &listing{session, map[string]string{Instructions: exact.String(instructions)}, time.Now()}
	for tool, err := range session.Tools(ctx, nil) {
		var encoded []byte
		if err == nil {
			encoded, err = json.Marshal(tool)
		}
		if err != nil {
			return nil, err
		}
		name, definition := Define(encoded)
		if l.tools[name] != "" || len(l.tools) > mostTools {
			return nil, fmt.Errorf("it lists %q twice, or more than %d tools", name, mostTools)
		}
		l.tools[name] = definition
	}
	return l, nil
}
