package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/app/sandbox"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

const startLimit = 2 * time.Minute

// A Program is one app of an instance.
type Program struct {
	spec      *bundle.App
	box       *sandbox.Sandbox
	port      int
	variables Variables
	log       *Output
	// process is nil until it is started.
	process   *sandbox.Process
	transport http.RoundTripper
	upstreams map[string]*upstream.Client
}

// Variable returns the value that the app has for a variable.
func (p *Program) Variable(name string) string { return p.variables[name] }

// start returns once the app is ready.
func (p *Program) start(ctx context.Context, dir string) error {
	stdin, stdout, err := p.connect()
	if err != nil {
		return err
	}
	p.process, err = p.box.Start(p.variables.Expand(p.spec.Command...), p.variables.List(), [3]*os.File{stdin, stdout, p.log.File})
	if _ = stdin.Close(); p.spec.Stdio {
		_ = stdout.Close() // The app has its own copies.
	}
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(startLimit); ; time.Sleep(20 * time.Millisecond) {
		notReady := p.ready(ctx)
		switch err := cmp.Or(ctx.Err(), p.ended()); {
		case err != nil:
			return err
		case notReady == nil:
			return p.sameCode(dir)
		case time.Now().After(deadline):
			return fmt.Errorf("it was not ready within %s: %w", startLimit, notReady)
		}
	}
}

// connect makes the way to the app, and returns its standard input and output.
func (p *Program) connect() (stdin, stdout *os.File, err error) {
	p.upstreams = map[string]*upstream.Client{}
	if !p.spec.Stdio {
		// With a kept connection, net/http could send a request twice.
		p.transport = &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return p.box.Dial(p.port)
		}}
		stdin, err = os.Open(os.DevNull)
		return stdin, p.log.File, err
	}
	stdin, requests, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	answers, stdout, err := os.Pipe()
	if err == nil {
		p.transport = upstream.Stdio(requests, answers)
	}
	return stdin, stdout, err
}

func (p *Program) ready(ctx context.Context) error {
	usesPort := func(word string) bool { return strings.Contains(word, "${PORT}") }
	switch {
	case p.spec.Ready != "":
		return p.get(ctx, p.spec.Ready)
	case p.spec.Stdio:
		return p.transport.(*upstream.Pipe).Await(ctx)
	case slices.ContainsFunc(slices.Concat(p.spec.Command, p.spec.Env), usesPort):
		conn, err := p.box.Dial(p.port)
		if err == nil {
			err = conn.Close()
		}
		return err
	}
	return nil
}

// sameCode keeps a verdict from naming code other than what was loaded.
func (p *Program) sameCode(dir string) error {
	if p.spec.CodeDigest == "" {
		return nil
	}
	digest, err := codedigest.Of(dir, p.spec.Code)
	if err == nil && digest != p.spec.CodeDigest {
		return errors.New("its code changed during the gate")
	}
	return err
}

func (p *Program) ended() error {
	select {
	case <-p.process.Exited:
		return fmt.Errorf("it ended: %w", cmp.Or(p.process.Err, errors.New("exit status 0")))
	default:
		return nil
	}
}

// reset runs the app's command for forgetting what an attempt left in it.
func (p *Program) reset(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("it did not end within %s", startLimit))
	defer cancel()
	return p.run(ctx, p.spec.Reset)
}

func (p *Program) get(ctx context.Context, path string) error {
	response, err := p.Send(ctx, outbound.Request{Method: http.MethodGet, URL: path})
	if err == nil && response.Status >= http.StatusMultipleChoices {
		return fmt.Errorf("%s answers with status %d", path, response.Status)
	}
	return err
}

// URL is where the app has the path and query of another URL.
func (p *Program) URL(other string) (string, error) {
	address, err := url.Parse(other)
	if err != nil {
		return "", outbound.WithoutURL(err)
	}
	address.Scheme, address.Host = "http", "127.0.0.1:"+strconv.Itoa(p.port)
	return address.String(), nil
}

// Transport reaches the app, and nothing else.
func (p *Program) Transport() http.RoundTripper { return p.transport }

// Send sends a request to the app, whatever host it names. A crash is no answer, since it would look harmless.
func (p *Program) Send(ctx context.Context, request outbound.Request) (response outbound.Response, err error) {
	if request.URL, err = p.URL(request.URL); err == nil {
		response, err = outbound.SendBy(ctx, p.transport, request, nil)
	}
	if err == nil && response.Status == http.StatusInternalServerError {
		err = errors.New("it answered with status 500")
	}
	return response, err
}

// Upstream is the app as an MCP server.
func (p *Program) Upstream(spec bundle.Upstream) (client *upstream.Client, err error) {
	if client = p.upstreams[spec.Name]; client != nil {
		return client, nil
	}
	lookup := func(name string) string {
		if slices.Contains(bundle.VariablesIn(spec), bundle.Variable{Name: name, Required: true}) {
			return cmp.Or(p.variables[name], "http://app/mcp")
		}
		return p.variables[name]
	}
	address, err := outbound.Scope{Lookup: lookup}.Expand(spec.URL)
	if err == nil {
		address, err = p.URL(address)
	}
	if err != nil {
		return nil, err
	}
	atApp := spec
	atApp.URL = address
	if client, err = upstream.New(atApp, lookup, time.Hour); err == nil {
		client.Transport, p.upstreams[spec.Name] = p.transport, client
	}
	return client, err
}

// Proxy calls one of a bundle's tools at the app.
func (p *Program) Proxy(
	ctx context.Context,
	b *bundle.Bundle,
	tool *bundle.Tool,
	arguments string,
) (*mcp.CallToolResult, error) {
	at := slices.IndexFunc(b.Upstreams, func(u bundle.Upstream) bool { return u.Name == tool.Proxy.Upstream })
	client, err := p.Upstream(b.Upstreams[at])
	if err != nil {
		return nil, err
	}
	once := *tool
	once.ReadOnly = false // A second try would hide a crash.
	return client.Tool(&once).Call(ctx, arguments, nil)
}
