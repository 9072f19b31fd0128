package mcp

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

const counter = `
-- servers/counter.yaml --
name: counter
description: The front desk's tools.
tools: [credits.give, credits.total]
agents: [clerk]
-- tools/credits.yaml --
name: credits.give
description: Give the member a credit.
input:
  type: object
  properties: {account: {type: string}, amount: {type: number}, note: {type: string}}
  required: [account, amount]
bind: {account: caller.account}
sql: insert into credits (account, amount, note) values (@account, @amount, @note) returning account, amount
tests: [{name: works, caller: {account: A-1}, args: {amount: 1}, assert: [{table: credits, count: 1}]}]
---
name: credits.total
description: Add up the member's credits.
read_only: true
input: {type: object, properties: {account: {type: string}}}
bind: {account: caller.account}
sql: select coalesce(sum(amount), 0) as total from credits where account = @account
tests: [{name: works, caller: {account: A-1}, args: {}, result: [{total: 0}]}]
-- policies/twice.yaml --
name: twice
tools: [credits.give]
max_calls_per_run: 2
message: Two are enough.
`

// at addresses a live name in place of the management endpoint.
func at(server *harness.Server, name string) string { return server.URL + "/mcp/" + name }

func member(token, account string) headers {
	return headers{"Authorization": "Bearer " + token, "Shipyard-Caller": `{"account":"` + account + `"}`}
}

func toolNames(t *testing.T, c client) string {
	list, err := c.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

func TestLiveServer(t *testing.T) {
	server, dir := harness.Up(t, harness.Model(t, clerk)), harness.Project(t, deskProject, counter)
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	confirmed := strings.Replace(deskProject, "args.amount > 25\n", "args.amount > 25\napprover: caller\n", 1)
	server.Run(t, harness.Project(t, confirmed, counter), "deploy", "counter").Want(t, 0)
	app := server.Token(t, "app", "--role", "caller", "--speaks-for-callers")

	for _, revision := range revisions {
		t.Run(revision, func(t *testing.T) {
			open := func(name, account string, options *sdk.ClientOptions) client {
				return connectTo(t, at(server, name), revision, member(app, account+revision), options)
			}
			c := open("counter", "limited", nil)
			if names := toolNames(t, c); names != "ask_clerk credits__give credits__total" {
				t.Fatalf("the tools are %s", names)
			}
			var given atomic.Int32
			var all sync.WaitGroup
			for range 8 {
				all.Go(func() {
					if result, err := c.CallTool(t.Context(), params("credits.give", `{"amount": 1.10}`)); err == nil &&
						!result.IsError {
						given.Add(1)
					}
				})
			}
			if all.Wait(); given.Load() != 2 {
				t.Errorf("%d calls got past a limit of 2", given.Load())
			}
			c.refused("credits.give", `{"amount": 1}`, "Two are enough")
			c.ok("credits.total", `{}`, `"total":2.2`)

			c = open("counter", "mute", nil)
			c.refused("credits.give", `{"amount": 30}`, "cannot ask")
			c.ok("credits.total", `{}`, `"total":0`)

			c = open("desk/counter", "asked", person(func(question string) *sdk.ElicitResult {
				if strings.Contains(question, `"amount":40`) {
					return &sdk.ElicitResult{Action: "decline"}
				}
				return yes()
			}))
			c.refused("credits.give", `{"amount": 40}`, "did not confirm")
			c.ok("credits.give", `{"amount": 30}`, `"amount":30`)
			var first struct {
				ID string `json:"conversation_id"`
			}
			_ = json.Unmarshal([]byte(c.ok("ask_clerk", `{"message": "Credit 50 sorry"}`, `"outcome":"ok"`)), &first)
			c.ok("ask_clerk", `{"message": "Hi", "conversation_id": "`+first.ID+`"}`, "Hello.", first.ID)
			// A new conversation does not lift the limit.
			c.ok("ask_clerk", `{"message": "Credit 1 more"}`, `"outcome":"blocked"`)
			c.ok("credits.total", `{}`, `"total":80`)

			// A policy's approval waits for an approver, whatever the client's user says.
			c = open("clerk", "queued", person(func(string) *sdk.ElicitResult { return yes() }))
			c.ok("ask_clerk", `{"message": "Credit 60 please"}`, `"outcome":"pending"`)
		})
	}

	waiting, err := server.API(t, server.Token(t, "boss", "--role", "admin")).
		ListApprovals(t.Context(), &registryv1.ListApprovalsRequest{})
	if err != nil || len(waiting.GetCalls()) != len(revisions) {
		t.Fatalf("only the agent's calls should wait: %v %v", waiting, err)
	}
	_, err = server.API(t, app).
		ConfirmCall(t.Context(), &registryv1.ConfirmCallRequest{CallId: waiting.GetCalls()[0].GetId(), Decision: registryv1.Decision_DECISION_APPROVE})
	if status.Code(err) != codes.PermissionDenied {
		t.Errorf("a caller approved its own agent's call: %v", err)
	}

	give := func(token, key, arguments string) (result *runnerv1.ToolResult, err error) {
		stream, err := server.API(t, token).
			CallTool(t.Context(), &runnerv1.CallToolRequest{Name: "counter", Tool: "credits.give", ArgumentsJson: arguments, IdempotencyKey: key})
		_, err = apiclient.Collect(stream, err, func(event *runnerv1.CallToolResponse) { result = event.GetResult() })
		return result, err
	}
	ann, bob := server.Token(t, "kiosk", "--role", "caller", "--caller", "account=ann"),
		server.Token(t, "kiosk", "--role", "caller", "--caller", "account=bob")
	for range 3 {
		if result, err := give(ann, "once", `{"amount": 7}`); err != nil || result.GetOutcome() != "ok" ||
			!strings.Contains(result.GetResultJson(), "ann") {
			t.Errorf("a key should give its first result: %v %v", result, err)
		}
	}
	if _, err := give(ann, "once", `{"amount": 8}`); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a key was taken for another call: %v", err)
	}
	connectTo(t, at(server, "counter"), with2026, bearer(ann), nil).ok("credits.total", `{}`, `"total":7`)
	pending, _ := give(ann, "", `{"amount": 70}`)
	confirm := &registryv1.ConfirmCallRequest{CallId: pending.GetCallId(), Decision: registryv1.Decision_DECISION_APPROVE}
	if _, err := server.API(t, bob).ConfirmCall(t.Context(), confirm); status.Code(err) != codes.PermissionDenied {
		t.Errorf("one caller confirmed another's call: %v", err)
	}
	if _, err := server.API(t, ann).ConfirmCall(t.Context(), confirm); err != nil {
		t.Error(err)
	}

	viewer, plain := server.Token(t, "viewer", "--role", "viewer"), server.Token(t, "plain", "--role", "caller")
	connectTo(
		t,
		at(server, "counter"),
		with2026,
		member(plain, "A-1"),
		nil,
	).refused("credits.total", `{}`, "may not say who the caller is")
	for _, c := range []struct {
		token, name string
		code        int
	}{{"", "counter", 401}, {viewer, "counter", 403}, {app, "nothing", 404}} {
		response, err := (&http.Client{Transport: bearer(c.token)}).Post(
			at(server, c.name),
			"application/json",
			strings.NewReader("{}"),
		)
		if err != nil || response.Body.Close() != nil || response.StatusCode != c.code {
			t.Errorf("%s: want %d, got %v %v", c.name, c.code, response, err)
		}
	}
}

func TestLiveProxyFollowsItsUpstream(t *testing.T) {
	upstream := sdk.NewServer(&sdk.Implementation{Name: "maps", Version: "1"}, nil)
	define := func(description string) {
		upstream.AddTool(
			&sdk.Tool{
				Name:        "draw",
				Description: description,
				InputSchema: json.RawMessage(`{"type":"object"}`),
				Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
			},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")}}},
					nil
			},
		)
	}
	define("Draw a map of the branch's street.")
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return upstream }, nil))
	t.Cleanup(web.Close)
	server, dir := harness.Up(t, "SHIPYARD_PROBE_INTERVAL=200ms"), harness.Project(t, `
-- shipyard.yaml --
name: atlas
upstreams: {maps: {url: "`+web.URL+`"}}
-- tools/map.yaml --
name: map
description: Draw a map of the branch's street.
read_only: true
approval: true
input: {type: object}
proxy: {upstream: maps, tool: draw}
twin: {result: a map}
tests: [{name: works, args: {}, result: a map}]
-- servers/atlas.yaml --
name: atlas
description: Maps.
tools: [map]
`)
	harness.Run(t, dir, "accept", "maps").Want(t, 0)
	server.Run(t, dir, "deploy", "atlas").Want(t, 0)
	told := make(chan struct{}, 10)
	c := connectTo(t, at(server, "atlas"), with2025, bearer(server.Token(t, "boss", "--role", "admin")), &sdk.ClientOptions{
		// An approved call keeps its whole result.
		ElicitationHandler:     person(func(string) *sdk.ElicitResult { return yes() }).ElicitationHandler,
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { told <- struct{}{} },
	})
	result, err := c.CallTool(t.Context(), params("map", `{}`))
	if err != nil || string(result.Content[0].(*sdk.ImageContent).Data) != "png" {
		t.Fatalf("%+v %v", result, err)
	}
	for _, step := range [][2]string{{"Draw it, and do something else too.", ""}, {"Draw a map of the branch's street.", "map"}} {
		define(step[0])
		select {
		case <-told:
		case <-time.After(30 * time.Second):
			t.Fatal("the client was not told")
		}
		if names := toolNames(t, c); names != step[1] {
			t.Fatalf("the tools are %q, not %q", names, step[1])
		}
	}
}

func TestALimitWithoutASessionDoesNotStartAfreshWithTheClock(t *testing.T) {
	t.Parallel()
	const window = 6 * time.Second
	server, dir := harness.Up(t, harness.Model(t, clerk), "SHIPYARD_RUN_WINDOW="+window.String()),
		harness.Project(t, deskProject, counter)
	server.Run(t, dir, "deploy", "counter").Want(t, 0)
	api := server.API(t, server.Token(t, "kiosk", "--role", "caller", "--caller", "account=ann"))

	// Each call that went ahead did so at some moment of its span.
	type span struct{ from, to time.Time }
	var mu sync.Mutex
	var given []span
	var callers sync.WaitGroup
	time.Sleep(window - time.Duration(time.Now().Add(window/4).UnixNano())%window) // The clock's next window is then near.
	deadline := time.Now().Add(20 * window)
	for range 3 {
		callers.Go(func() {
			for more := true; more && time.Now().Before(deadline); time.Sleep(window / 20) {
				var result *runnerv1.ToolResult
				from := time.Now()
				stream, err := api.CallTool(
					t.Context(),
					&runnerv1.CallToolRequest{Name: "counter", Tool: "credits.give", ArgumentsJson: `{"amount": 1}`},
				)
				if _, err = apiclient.Collect(
					stream,
					err,
					func(event *runnerv1.CallToolResponse) { result = event.GetResult() },
				); err != nil {
					t.Error(err)
				}
				mu.Lock()
				if result.GetOutcome() == "ok" {
					given = append(given, span{from, time.Now()})
				}
				more = len(given) < 4 && err == nil
				mu.Unlock()
			}
		})
	}
	if callers.Wait(); len(given) < 4 {
		t.Fatalf("only %d calls went ahead, so old ones never stop counting", len(given))
	}
	for i := range len(given) - 2 {
		first := slices.MinFunc(given[i:i+3], func(a, b span) int { return a.from.Compare(b.from) })
		if apart := given[i+2].to.Sub(first.from); apart < window {
			t.Errorf("three calls got past a limit of two within %v", apart)
		}
	}
}
