// Package mcp tests the management endpoint of the real binary, with the official clients.
package mcp

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const with2025, with2026 = "2025-11-25", "2026-07-28"

var revisions = []string{with2025, with2026}

//go:embed testdata/desk.txtar
var deskProject string

// clerk answers "Credit AMOUNT NOTE" with that call, unless it was told to be generous.
func clerk(chat harness.Chat) harness.Answer {
	request, asked := strings.CutPrefix(chat.Last("user"), "Credit ")
	amount, note, _ := strings.Cut(request, " ")
	switch {
	case !asked:
		return harness.Answer{Text: "Hello."}
	case chat.Step() > 0:
		return harness.Answer{Text: "Done: " + chat.Last("tool")}
	case strings.Contains(chat.Last("system"), "generous"):
		amount = "20"
	}
	quoted, _ := json.Marshal(note)
	return harness.Answer{Tool: "credits.give", Args: fmt.Sprintf(`{"amount": %s, "note": %s}`, amount, quoted)}
}

// desk starts a server that has the project, and returns the project's folder too.
func desk(t *testing.T, variables ...string) (*harness.Server, string) {
	server, dir := harness.Up(t, append(variables, harness.Model(t, clerk))...), harness.Project(t, deskProject)
	server.Run(t, dir, "push").Want(t, 0)
	return server, dir
}

type headers map[string]string

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func bearer(token string) headers { return headers{"Authorization": "Bearer " + token} }

type client struct {
	*sdk.ClientSession
	t *testing.T
}

func connect(t *testing.T, server *harness.Server, revision string, h headers, options *sdk.ClientOptions) client {
	t.Helper()
	return connectTo(t, server.URL+"/mcp", revision, h, options)
}

func connectTo(t *testing.T, url, revision string, h headers, options *sdk.ClientOptions) client {
	t.Helper()
	transport := &sdk.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: h}}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).
		Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("the revision is %s, not %s", got, revision)
	}
	return client{session, t}
}

// person answers each question with a function of its text.
func person(answer func(question string) *sdk.ElicitResult) *sdk.ClientOptions {
	return &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		return answer(r.Params.Message), nil
	}}
}

func yes() *sdk.ElicitResult {
	return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}
}

func params(tool, arguments string) *sdk.CallToolParams {
	return &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
}

// want makes a call, checks how it ends and what its text has, and returns the text.
func (c client) want(call *sdk.CallToolParams, fails bool, texts ...string) string {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), call)
	if err != nil || len(result.Content) != 1 {
		c.t.Fatalf("%s: %v %+v", call.Name, err, result)
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != fails {
		c.t.Fatalf("%s: isError is %t: %s", call.Name, result.IsError, text)
	}
	for _, want := range texts {
		if !strings.Contains(text, want) {
			c.t.Fatalf("%s: no %q in: %s", call.Name, want, text)
		}
	}
	return text
}

func (c client) ok(tool, arguments string, texts ...string) string {
	c.t.Helper()
	return c.want(params(tool, arguments), false, texts...)
}

func (c client) refused(tool, arguments string, texts ...string) {
	c.t.Helper()
	c.want(params(tool, arguments), true, texts...)
}
