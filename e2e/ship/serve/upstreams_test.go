package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const upstreamKey = "key-of-the-upstream"

// A crm is an upstream that can be down, restart, or drop a call.
type crm struct {
	*mcp.Server
	variables              []string
	handler                atomic.Pointer[mcp.StreamableHTTPHandler]
	stateless              bool
	down, drops            atomic.Bool
	paid, began, cancelled atomic.Int32
}

func (c *crm) restart() {
	c.handler.Store(
		mcp.NewStreamableHTTPHandler(
			func(*http.Request) *mcp.Server { return c.Server },
			&mcp.StreamableHTTPOptions{Stateless: c.stateless, PropagateRequestCancellation: true},
		),
	)
}

func everything(echo string) *mcp.CallToolResult {
	return &mcp.CallToolResult{StructuredContent: json.RawMessage(`{"total":12345678901234567.10}`), Content: []mcp.Content{
		&mcp.TextContent{Text: echo}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte{1}},
		&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte{2}},
		&mcp.ResourceLink{URI: "test://a", Name: "a"},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "test://b", Blob: []byte{3}}},
	}}
}

func (c *crm) describe(description string) {
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	c.AddTool(
		&mcp.Tool{Name: "show", Description: description, InputSchema: schema},
		func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			for i := 1.0; i <= 3 && r.Params.GetProgressToken() != nil; i++ {
				_ = r.Session.NotifyProgress(
					ctx,
					&mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: i, Total: 3},
				)
			}
			result := everything(r.Extra.Header.Get("X-Key"))
			if strings.Contains(string(r.Params.Arguments), "slow") {
				c.began.Add(1)
				<-ctx.Done()
				c.cancelled.Add(1)
			}
			result.IsError = strings.Contains(string(r.Params.Arguments), "nowhere")
			return result, nil
		},
	)
}

func newCRM(t *testing.T, revision string) *crm {
	c := &crm{Server: mcp.NewServer(&mcp.Implementation{Name: "crm"}, nil), stateless: revision == with2026}
	c.restart()
	c.describe("Shows.")
	var listener *httptest.Server
	c.AddTool(
		&mcp.Tool{Name: "pay", Description: "Pays.", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if c.paid.Add(1); c.drops.Swap(false) {
				listener.CloseClientConnections()
			}
			return &mcp.CallToolResult{
				Content: []mcp.Content{&mcp.TextContent{Text: "paid"}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte{1}}},
			}, nil
		},
	)
	listener = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.down.Load() || r.Header.Get("X-Key") != upstreamKey {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		c.handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	c.variables = []string{"CRM_URL=" + listener.URL, "CRM_KEY=" + upstreamKey}
	return c
}

const proxies = `
-- shipyard.yaml --
name: desk
database: {schema: schema.sql}
profiles: {default: openai/local}
upstreams:
  crm: {url: "${CRM_URL}", headers: {X-Key: "${CRM_KEY}"}}
-- tools/crm.yaml --
{name: crm.show, description: Shows., read_only: true, proxy: {upstream: crm, tool: show}, twin: {result: 1}, tests: [{name: works, result: 1}]}
---
{name: crm.pay, description: Pays., proxy: {upstream: crm, tool: pay}, twin: {result: 1}, tests: [{name: works, result: 1}]}
-- servers/all.yaml --
{name: proxies, tools: [crm.show, crm.pay, builtin.hash]}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Pay., profile: default, tools: [crm.pay], instructions: Pay.}
`

func TestProxiedTools(t *testing.T) {
	t.Parallel()
	bundle := export(t, harness.Project(t, deskProject, proxies), append(newCRM(t, with2025).variables, "proxies")...)
	for _, theirs := range revisions {
		for _, ours := range revisions {
			t.Run(fmt.Sprintf("from %s to %s", theirs, ours), func(t *testing.T) {
				upstream := newCRM(t, theirs)
				s := serve(t, bundle, upstream.variables...)
				var progress atomic.Int32
				c := s.connect(
					ours,
					nil,
					&mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
						if r.Params.ProgressToken == "mine" && r.Params.Total == 3 {
							progress.Add(int32(r.Params.Progress))
						}
					}},
				)
				c.tools()
				call := params("crm.show", `{"region": "Zürich"}`)
				call.SetProgressToken("mine")
				result, err := c.CallTool(t.Context(), call)
				must(t, err)
				got, _ := json.Marshal([]any{result.Content, result.StructuredContent, result.IsError})
				if want, _ := json.Marshal(
					[]any{everything("${CRM_KEY}").Content, everything("").StructuredContent, false},
				); string(
					got,
				) != string(
					want,
				) {
					t.Errorf("got  %s\nwant %s", got, want)
				}
				eventually(t, "all the progress comes", func() bool { return progress.Load() == 1+2+3 })
				c.refused("crm.show", `{"region": "nowhere"}`, "${CRM_KEY}")

				ctx, cancel := context.WithCancel(t.Context())
				go func() { _, _ = c.CallTool(ctx, params("crm.show", `{"region": "slow"}`)) }()
				eventually(t, "the call begins", func() bool { return upstream.began.Load() == 1 })
				c.ok("crm.pay", `{"n": 0}`)
				cancel()
				eventually(t, "the upstream is told to stop", func() bool { return upstream.cancelled.Load() == 1 })

				upstream.drops.Store(true)
				c.refused("crm.pay", `{"n": 1}`, "not known whether")
				id := s.status().UnknownCalls[0].CallID
				c.refused("crm.pay", `{"n": 1.0}`, "until a person settles call "+id)
				c.ok("crm.pay", `{"n": 2}`)
				s.fetch(http.MethodPost, "/status/calls/"+id+"/done", "", headers{"Authorization": ""}, http.StatusUnauthorized)
				s.fetch(http.MethodPost, "/status/calls/"+id+"/done", "", nil, http.StatusForbidden)
				s.fetch(http.MethodPost, "/status/calls/"+id+"/done", "", approver, http.StatusNoContent)
				if c.ok("crm.pay", `{"n": 1}`); upstream.paid.Load() != 4 {
					t.Errorf("it paid %d times", upstream.paid.Load())
				}
				upstream.restart()
				c.ok("crm.show", `{}`)
				lacks(t, s.get("/status")+s.stop(), upstreamKey)
			})
		}
		t.Run("outages and changes in "+theirs, func(t *testing.T) {
			upstream := newCRM(t, theirs)
			upstream.down.Store(true)
			s := serve(t, bundle, append(upstream.variables, quickProbes)...)
			var told atomic.Int32
			c := s.connect(
				theirs,
				nil,
				&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { told.Add(1) }},
			)
			becomes := func(change func(), tools, ready string) {
				t.Helper()
				before := told.Load()
				change()
				eventually(
					t,
					"the client is told of "+tools,
					func() bool { return told.Load() > before && c.tools() == tools && s.get("/readyz") == ready },
				)
			}
			if tools := c.tools(); tools != "builtin__hash" {
				t.Error(tools)
			}
			becomes(func() { upstream.down.Store(false) }, "builtin__hash crm__pay crm__show", "ready\n")
			becomes(
				func() { upstream.describe("Shows more.") },
				"builtin__hash crm__pay",
				"ready\nupstream crm\nupstream tool crm/show\n",
			)
			has(t, s.get("/status"), "has changed its definition of show", `"state":"degraded"`)
			if result, err := c.CallTool(t.Context(), params("crm__show", `{}`)); err == nil && !result.IsError {
				t.Error("a withheld tool was called")
			}
			_, _ = c.CallTool(t.Context(), params("crm.shwo", `{"card": "4111"}`))
			has(t, s.get("/status"), `"tool":"crm.show","outcome":"broken"`, `"tool":"crm.shwo","outcome":"invalid","arguments":{}`)
			becomes(func() { upstream.down.Store(true) }, "builtin__hash", "ready\nupstream crm\n")
		})
	}
}

func TestALiveAgentCallsAProxiedTool(t *testing.T) {
	t.Parallel()
	upstream, dir := newCRM(t, with2025), harness.Project(t, deskProject, proxies)
	live, _ := database(t)
	harness.Write(t, dir, strings.Replace(proxies, "schema: schema.sql", `schema: schema.sql, live: "${DATABASE_URL}"`, 1))
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Last("user") == "Pay" && chat.Step() == 0 {
			return harness.Answer{Tool: "crm.pay", Args: "{}"}
		}
		return harness.Answer{Text: "Told: " + chat.Last("tool")}
	})
	harness.Run(t, dir, append(upstream.variables, "accept")...).Want(t, 0)
	platform := harness.Up(t, append(upstream.variables, live, model, "--grant", "desk=CRM_*,DATABASE_URL")...)
	platform.Run(t, dir, "deploy", "clerk").Want(t, 0)
	if platform.Run(t, dir, "chat", "clerk", "-m", "Pay").
		Want(t, 0, `paid\n[an image, image/png, not shown]`); upstream.paid.Load() != 1 {
		t.Errorf("it paid %d times", upstream.paid.Load())
	}
}
