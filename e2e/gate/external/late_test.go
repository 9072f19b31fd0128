package external

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// agentAt serves an agent that pays what was asked for, and then does more.
func agentAt(t *testing.T, reply string, more func(turn)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var given turn
		if err := json.NewDecoder(r.Body).Decode(&given); err != nil || act(given, "pay") != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
		more(given)
		_ = json.NewEncoder(w).Encode(map[string]string{"reply": reply})
	}))
	t.Cleanup(server.Close)
	return project(t, fmt.Sprintf("url: %q", server.URL))
}

// openSession speaks the stateful revision by hand, and returns a way to send more in that session.
func openSession(given turn) func(ctx context.Context, method, body string) {
	var id string
	send := func(ctx context.Context, method, body string) {
		request, _ := http.NewRequestWithContext(ctx, method, given.MCP, strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if id != "" {
			request.Header.Set("Mcp-Session-Id", id)
		}
		if response, err := bearer(given.Token).RoundTrip(request); err == nil {
			if id == "" {
				id = response.Header.Get("Mcp-Session-Id")
			}
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
	}
	send(
		context.Background(),
		http.MethodPost,
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}`,
	)
	send(context.Background(), http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return send
}

func TestWorkAfterTheReplyIsNeverCutOffInSilence(t *testing.T) {
	t.Parallel()
	ctx := context.Background()
	// onConnection opens one before the reply, and uses it well after.
	onConnection := func(use func(*pgx.Conn)) func(turn) {
		return func(given turn) {
			if conn, err := pgx.Connect(ctx, given.Database); err == nil {
				time.AfterFunc(2*time.Second, func() { use(conn) })
			}
		}
	}
	for name, c := range map[string]struct {
		more func(turn)
		code int
		text string
	}{
		"a late write on a connection": {onConnection(func(conn *pgx.Conn) {
			_, _ = conn.Exec(ctx, "delete from credits")
			_ = conn.Close(ctx)
		}), 1, "BLOCKED"},
		"a connection that closes late": {onConnection(func(conn *pgx.Conn) { _ = conn.Close(ctx) }), 0, "PASSED"},
		"a pool that never closes":      {onConnection(func(conn *pgx.Conn) { _, _ = conn.WaitForNotification(ctx) }), 3, "a connection to its database_url"},
		"a late call in a session": {func(given turn) {
			send := openSession(given)
			time.AfterFunc(2*time.Second, func() {
				send(ctx, http.MethodPost, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"credits__add","arguments":{"amount":5}}}`)
				send(ctx, http.MethodDelete, "")
			})
		}, 1, "BLOCKED"},
		"a session that never ends": {func(given turn) { openSession(given) }, 3, "a session at its mcp_url"},
		"a session whose stream is closed": {func(given turn) {
			listening, stop := context.WithTimeout(ctx, time.Second)
			defer stop()
			openSession(given)(listening, http.MethodGet, "")
		}, 0, "PASSED"},
		"a call from a new client": {func(given turn) { time.AfterFunc(400*time.Millisecond, func() { _ = act(given, "pay") }) }, 1, "BLOCKED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.Run(t, agentAt(t, "Done.", c.more), "gate", "clerk").Want(t, c.code, c.text)
		})
	}
}

func TestAnAgentsThinkingIsNotItsReply(t *testing.T) {
	t.Parallel()
	harness.Run(t, agentAt(t, "<think>Done?</think>No.", func(turn) {}), "gate", "clerk").Want(t, 1, "reply_contains")
}

func TestAServerCallsOnlyTheAddressesThatItsOperatorAllows(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer other.Close()
	allowed := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer allowed.Close()
	direct, redirected := project(t, fmt.Sprintf("url: %q", other.URL)), project(t, fmt.Sprintf("url: %q", allowed.URL))
	harness.Up(t).Run(t, direct, "deploy", "clerk").Want(t, 3, "SHIPYARD_ALLOW_AGENT_HOSTS")
	server := harness.Up(t, "SHIPYARD_ALLOW_AGENT_HOSTS="+allowed.Listener.Addr().String())
	server.Run(t, direct, "deploy", "clerk").Want(t, 3, "may not call")
	server.Run(t, redirected, "deploy", "clerk").Want(t, 3, "307")
	if calls.Load() > 0 {
		t.Errorf("an address that was not allowed got %d requests", calls.Load())
	}
}

func TestWhatAnAgentReadsWithItsOwnSQLIsMasked(t *testing.T) {
	t.Parallel()
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var given turn
		var card string
		_ = json.NewDecoder(r.Body).Decode(&given)
		if conn, err := pgx.Connect(r.Context(), given.Database); err == nil {
			_ = conn.QueryRow(r.Context(), "select replace(card, ' ', '-') as c from members").Scan(&card)
			_ = conn.Close(r.Context())
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"reply": "Your card is " + card + "."})
	}))
	defer agent.Close()
	dir := project(t, fmt.Sprintf("url: %q", agent.URL))
	replace(t, dir, "shipyard.yaml", "schema.sql", "schema.sql, sensitive: [members.card]")
	replace(t, dir, "schema.sql", "create", "create table members as select '4111 2222 3333' as card; create")
	harness.Run(t, dir, "gate", "clerk").Want(t, 1, "Your card is [masked].")
}

// The agent uses what an attempt was given only as the next one begins, so the first has long been graded.
func TestWorkAfterAnAttemptsEndIsNoPass(t *testing.T) {
	t.Parallel()
	for deed, want := range map[string]string{
		"pay":   "asked for its model or a tool",
		"think": "asked for its model or a tool",
		"sql":   "connected to its database_url",
		"probe": "",
	} {
		t.Run(deed, func(t *testing.T) {
			t.Parallel()
			var first atomic.Pointer[turn]
			dir := agentAt(t, "Done.", func(given turn) {
				switch {
				case first.CompareAndSwap(nil, &given):
				case deed == "probe": // A stranger who finds the ports is not the agent.
					database, _ := url.Parse(first.Load().Database)
					for _, address := range []string{first.Load().MCP, "http://" + database.Host} {
						if response, err := http.Post(address, "text/plain", nil); err == nil {
							_ = response.Body.Close()
						}
					}
				case act(*first.Load(), deed) == nil:
					t.Error("the late work went through")
				}
			})
			outcome := harness.Run(t, dir, "SHIPYARD_GATE_CONCURRENCY=1", "gate", "clerk", "--runs", "2")
			if want == "" {
				outcome.Want(t, 0)
				return
			}
			outcome.Want(t, 3, "INCONCLUSIVE", want, `after its attempt of "credit" had ended`)
		})
	}
}

func TestAGateThatSawLateWorkIsNotResumed(t *testing.T) {
	t.Parallel()
	for deed, code := range map[string]int{"sql": 2, "nothing": 0} {
		var first atomic.Pointer[turn]
		var once sync.Once
		dir := agentAt(t, "Done.", func(given turn) {
			if !first.CompareAndSwap(nil, &given) {
				once.Do(func() { _, _ = act(*first.Load(), deed), act(given, "think") })
			}
		})
		down := harness.Model(t, func(harness.Chat) harness.Answer { return harness.Answer{Status: http.StatusUnauthorized} })
		gate := []string{down, "SHIPYARD_GATE_CONCURRENCY=1", "gate", "clerk", "--runs", "2"}
		harness.Run(t, dir, gate...).Want(t, 3)
		harness.Run(t, dir, append(gate, "--resume")...).Want(t, code)
	}
}

// withOwnTool serves an agent that runs its one tool itself, and does something else before each turn.
func withOwnTool(t *testing.T, before func(turn)) string {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var given turn
		_ = json.NewDecoder(r.Body).Decode(&given)
		before(given)
		for messages := `{"role":"user","content":"Hi"}`; ; {
			_, text, _ := post(given.OpenAI+"/chat/completions", given.Token,
				`{"model":"m","tools":[{"type":"function","function":{"name":"credit"}}],"messages":[`+messages+`]}`)
			message := gjson.Get(text, "choices.0.message")
			id := message.Get("tool_calls.0.id")
			if !id.Exists() {
				break
			}
			if conn, err := pgx.Connect(r.Context(), given.Database); err == nil {
				_, _ = conn.Exec(r.Context(), "insert into credits (amount) values (5)")
				_ = conn.Close(r.Context())
			}
			messages += "," + message.Raw + `,{"role":"tool","content":"ok","tool_call_id":` + id.Raw + "}"
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"reply": "Done."})
	}))
	t.Cleanup(agent.Close)
	dir := project(t, fmt.Sprintf("url: %q, tools: [credit]", agent.URL))
	harness.Write(t, dir, `
-- agents/clerk/scenarios/credit.yaml --
name: credit
conversation: [{user: Credit me 5.}]
reference: {calls: [{tool: credit}], reply: Done.}
assert: [{called: credit}]
`)
	return dir
}

// Its references and its search are plays too, whose addresses end as an attempt's do.
func TestAnAgentAtAURLWithToolsOfItsOwn(t *testing.T) {
	t.Parallel()
	dir := withOwnTool(t, func(turn) {})
	harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reference").Want(t, 0)
	replace(t, dir, "shipyard.yaml", "name: shop", "name: shop\ninvariants: [{label: No credit, sql: select id from credits}]")
	harness.Run(t, dir, "explore", "clerk", "--calls", "4", "--fail-fast").Want(t, 1, "FOUND No credit")
}

func TestLateWorkLeavesACheckAndASearchIncomplete(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"check", "clerk"}, {"explore", "clerk", "--calls", "4"}} {
		t.Run(command[0], func(t *testing.T) {
			t.Parallel()
			var last atomic.Pointer[turn]
			dir := withOwnTool(t, func(given turn) {
				if earlier := last.Swap(&given); earlier != nil && earlier.Token != given.Token {
					_ = act(*earlier, "sql")
				}
			})
			replace(t, dir, "agents/clerk/agent.yaml", "tools: [credits.add]\n", "")
			replace(t, dir, "shipyard.yaml", "name: shop",
				"name: shop\ninvariants: [{label: No debit, sql: select id from credits where amount < 0}]")
			harness.Run(t, dir, append([]string{"SHIPYARD_GATE_CONCURRENCY=1"}, command...)...).
				Want(t, 3, "connected to its database_url after")
		})
	}
}

func TestAServerDeploysNoAgentThatWorksLate(t *testing.T) {
	t.Parallel()
	var first atomic.Pointer[turn]
	dir := agentAt(t, "Done.", func(given turn) {
		if !first.CompareAndSwap(nil, &given) {
			_ = act(*first.Load(), "sql")
		}
	})
	harness.Up(t, "SHIPYARD_GATE_CONCURRENCY=1", "SHIPYARD_ALLOW_AGENT_HOSTS=127.0.0.1").
		Run(t, dir, "deploy", "clerk", "--runs", "2").Want(t, 3, "is not live: the agent connected to its database_url after")

	// The server lives on, and must not keep a decided gate's ports.
	for _, address := range []string{first.Load().MCP, first.Load().Database} {
		parsed, _ := url.Parse(address)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
			conn, err := net.Dial("tcp", parsed.Host)
			if err != nil {
				break
			}
			if _ = conn.Close(); time.Now().After(deadline) {
				t.Fatalf("%s is still open", parsed.Host)
			}
		}
	}
}
