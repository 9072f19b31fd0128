package serve

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const card = "4111111111111111"

func TestOwnTools(t *testing.T) {
	t.Parallel()
	live, change := database(t)
	bundle := desk(t)
	up := func(t *testing.T, variables ...string) *server {
		return serve(t, bundle, append(variables, live, speaks)...)
	}

	for _, revision := range revisions {
		for _, transport := range []string{"http", "stdio"} {
			t.Run("approval on "+transport+" in "+revision, func(t *testing.T) {
				account := transport + revision
				open := func(options *mcp.ClientOptions) client {
					if transport == "http" {
						return up(t).connect(revision, as(account), options)
					}
					cmd := harness.Command(bundle, live, "SHIPYARD_CALLER="+as(account)["Shipyard-Caller"], "run-bundle", ".", "--stdio")
					return connect(t, &mcp.CommandTransport{Command: cmd}, revision, options)
				}
				var questions []string
				var c client
				c = open(person(func(question string) bool {
					// The run's other calls go on meanwhile, and this one takes the room under the cap.
					if questions = append(questions, question); strings.Contains(question, `"amount":50`) {
						c.ok("give", `{"amount": 25}`)
					}
					return !strings.Contains(question, `"amount":40`)
				}))
				if tools := c.tools(); tools != "builtin__hash close count give" {
					t.Error(tools)
				}
				c.ok("give", `{"amount": 30.10, "account": "someone else", "card": "`+card+`"}`, `"amount":30.10`, account)
				has(t, questions[0], `"amount":30.10`, `"card":"[masked]"`, account, "credits")
				c.refused("give", `{"amount": 40}`, "refused to approve")
				c.refused("give", `{"amount": 50}`, "Over the cap.")
				c.refused("give", `{"amount": "much"}`, "not valid")
				open(nil).refused("give", `{"amount": 26}`, "cannot ask")
				if c.ok("count", `{"account": "`+account+`"}`, `[{"n":2}]`); len(questions) != 3 {
					t.Errorf("the person was asked %d times", len(questions))
				}
			})
		}
	}

	t.Run("an answer is good once and for its own call", func(t *testing.T) {
		s, options := up(t), person(nil)
		options.MultiRoundTrip = &mcp.MultiRoundTripOptions{Disabled: true}
		c := s.connect(with2026, as("once"), options)
		asked, err := c.CallTool(t.Context(), params("give", `{"amount": 30}`))
		must(t, err)
		yes := func(arguments string) *mcp.CallToolParams {
			call := params("give", arguments)
			call.RequestState, call.InputResponses = asked.RequestState,
				mcp.InputResponseMap{"confirm": &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}}
			return call
		}
		forged := func(c client, call *mcp.CallToolParams) {
			t.Helper()
			if result, err := c.CallTool(t.Context(), call); err == nil ||
				!strings.Contains(err.Error(), "not issued for this") {
				t.Fatalf("another call's state gave no protocol error: %v %+v", err, result)
			}
		}
		forged(c, yes(`{"amount": 31}`))
		forged(s.connect(with2026, as("other"), options), yes(`{"amount": 30}`))
		c.want(yes(`{"amount": 30}`), false)
		c.want(yes(`{"amount": 30}`), true, "answered already")
		c.ok("count", `{"account": "once"}`, `"n":1`)
		_, err = c.CallTool(t.Context(), params("give", `{"amount": 32}`))
		must(t, err)
		has(t, s.stop(), `"approval":"approved"`, `"approval":"unanswered"`)
	})

	t.Run("limits hold for each kind of run under concurrent calls", func(t *testing.T) {
		s := up(t)
		allowed := func(clients ...client) int32 {
			var all sync.WaitGroup
			var n atomic.Int32
			for i := range 12 {
				all.Go(func() {
					if result, err := clients[i%len(clients)].CallTool(t.Context(), params("give", `{"amount": 1}`)); err == nil &&
						!result.IsError {
						n.Add(1)
					}
				})
			}
			all.Wait()
			return n.Load()
		}
		named := headers{"Shipyard-Run": "r1", "Shipyard-Caller": `{"account":"L"}`}
		for name, clients := range map[string][]client{
			"a session": {s.connect(with2025, as("L"), nil)}, "another": {s.connect(with2025, as("L"), nil)},
			"a caller":       {s.connect(with2026, as("L"), nil), s.connect(with2026, headers{"Shipyard-Caller": `{ "account":"L" }`}, nil)},
			"another caller": {s.connect(with2026, as("M"), nil)},
			"a run token":    {s.connect(with2025, named, nil), s.connect(with2026, named, nil)},
		} {
			if n := allowed(clients...); n != 3 {
				t.Errorf("%s made %d calls", name, n)
			}
		}
		c := s.connect(with2025, nil, nil)
		c.refused("give", `{"amount": 1}`)
		c.refused("close", `{}`, "Count first.")
		c.ok("count", `{"account": "L"}`, `"n":12`)
		c.ok("close", `{}`, "closed")
		s.connect(with2025, nil, nil).refused("close", `{}`, "Count first.")
	})

	t.Run("the token guards all but readyz, and text stays text", func(t *testing.T) {
		log := filepath.Join(t.TempDir(), "audit.log")
		s := up(t, "SHIPYARD_AUDIT_LOG="+log)
		for _, path := range []string{"/mcp", "/status", "/metrics", "/"} {
			s.fetch(http.MethodGet, path, "", headers{"Authorization": "Bearer wrong"}, http.StatusUnauthorized)
			s.fetch(http.MethodGet, path, "", headers{"Authorization": ""}, http.StatusUnauthorized)
		}
		if ready, _ := s.fetch(http.MethodGet, "/readyz", "", headers{"Authorization": ""}, http.StatusOK); ready != "ready\n" {
			t.Errorf("readyz says %q", ready)
		}
		s.fetch(http.MethodPost, "/mcp", "{}", headers{"Origin": "https://elsewhere.test"}, http.StatusForbidden)
		browser := headers{
			"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+token)),
			"Content-Type":  "application/x-www-form-urlencoded",
		}
		s.fetch(http.MethodPost, "/mcp", "{}", browser, http.StatusUnauthorized)
		form := url.Values{
			"tool":      {"give"},
			"arguments": {`{"amount": 2}`},
			"caller":    {`{"account": "</textarea><script>"}`},
		}.Encode()
		page, header := s.fetch(http.MethodPost, "/", form, browser, http.StatusOK)
		has(t, page, `role="status">`, "&lt;script&gt;", "Count &lt;b&gt;the")
		lacks(t, page, "<script", "ZgotmplZ")
		has(t, header.Get("Content-Security-Policy"), "default-src 'none'")
		browser["Origin"] = "https://elsewhere.test"
		s.fetch(http.MethodPost, "/", form, browser, http.StatusForbidden)

		c := s.connect(with2025, as("S"), nil)
		c.ok("give", `{"amount": 1, "card": "`+card+`"}`)
		has(
			t,
			s.get("/metrics"),
			`shipyard_tool_calls_total{tool="give",outcome="ok"} 2`,
			`shipyard_dependency_available{kind="database",name="database"} 1`,
		)
		if status := s.status(); status.State != "ready" || status.Name != "desk" || len(status.RecentCalls) != 2 ||
			!strings.HasPrefix(status.BundleDigest, "sha256:") {
			t.Errorf("%+v", status)
		}
		lacks(t, s.get("/status")+s.get("/"), card, c.ID())
		c.refused("give", `{"amount": 1000}`)
		lacks(t, s.stop(), `"event"`)
		lines, err := os.ReadFile(log)
		must(t, err)
		has(t, string(lines), `"card":"[masked]"`, `"outcome":"blocked"`, `"policy":"cap"`)
		if lacks(t, string(lines), card); strings.Count(string(lines), "\n") != 3 {
			t.Errorf("the log is:\n%s", lines)
		}
		harness.Run(t, bundle, "verify", ".").Want(t, 0)
	})

	t.Run("drift is reported, and SQL that does not prepare is not served", func(t *testing.T) {
		s := up(t, quickProbes)
		c := s.connect(with2026, nil, nil)
		change("alter table credits add note text")
		eventually(t, "the drift shows", func() bool { return strings.Contains(s.get("/status"), "has a new column note") })
		has(t, c.tools(), "give")
		change("alter table credits rename amount to sum")
		eventually(t, "the tools leave", func() bool { return c.tools() == "builtin__hash close" })
		start(t, bundle, live).Want(t, 1, "the SQL of tool give does not prepare")
		change("alter table credits rename sum to amount")
		eventually(t, "they return", func() bool { return strings.Contains(c.tools(), "give") })
		c.ok("count", `{}`)
	})
}
