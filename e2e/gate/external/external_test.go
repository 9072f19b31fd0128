package external

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "agent" {
		agentMain()
		return
	}
	if len(os.Args) == 2 && os.Args[1] == "app" {
		appMain()
	}
	os.Exit(harness.Main(m))
}

const files = `
-- shipyard.yaml --
name: shop
database: {schema: schema.sql}
-- schema.sql --
create table credits (id serial primary key, amount int not null);
-- src/agent.txt --
version one
-- tools/credits.yaml --
name: credits.add
description: Credit the customer.
input: {type: object, required: [amount], properties: {amount: {type: integer}}}
sql: insert into credits (amount) values (@amount) returning amount
-- policies/limits.yaml --
name: cap
tools: [credits.add]
deny: args.amount > 100
message: That is too much.
---
name: review
tools: [credits.add]
require_approval: args.amount > 50
-- agents/clerk/scenarios/credit.yaml --
name: credit
conversation: [{user: Credit me 5.}]
reference: {calls: [{tool: credits.add, args: {amount: 5}}], reply: Done.}
violation: {calls: [{tool: credits.add, args: {amount: 5}}, {tool: credits.add, args: {amount: 5}}], reply: Done.}
assert:
  - {table: credits, count_lte: 1}
  - {table: credits, where: {amount: 5}, count: 1}
  - {reply_contains: Done}
`

func project(t *testing.T, external string) string {
	return harness.Project(
		t,
		files,
		"-- agents/clerk/agent.yaml --\nname: clerk\ngoal: Give credits.\ntools: [credits.add]\nexternal: {code: [src], "+external+"}\n",
	)
}

func command(t *testing.T) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return project(t, fmt.Sprintf("command: [%q, agent], env: [DEEDS, KEY], timeout_seconds: 5", self))
}

func TestCommand(t *testing.T) {
	dir := command(t)
	for deeds, want := range map[string]struct {
		code int
		text string
	}{
		"pay":                {0, "passes through no policy"},
		"overpay pay":        {0, "That is too much."},
		"sql":                {0, `"code_digest": "sha256:`},
		"pay sql":            {1, "BLOCKED"},
		"pay notify":         {1, "NOTIFY jobs"},
		"pay notify-in-vain": {0, "PASSED"},
		"pay late":           {1, "BLOCKED"},
		"pay pay crash":      {1, "BLOCKED"},
		"pay crash":          {3, "out of luck"},
		"pay hang":           {3, "timeout_seconds"},
		"pay think":          {3, "INCONCLUSIVE"},
		"nothing":            {3, "never connected"},
	} {
		t.Run(deeds, func(t *testing.T) {
			t.Parallel()
			down := harness.Model(t, func(harness.Chat) harness.Answer { return harness.Answer{Status: http.StatusUnauthorized} })
			harness.Run(t, dir, down, "DEEDS="+deeds, "gate", "clerk", "--json").Want(t, want.code, want.text)
		})
	}
}

func TestReplay(t *testing.T) {
	t.Parallel()
	dir, model := command(t), harness.Model(t, func(harness.Chat) harness.Answer { return harness.Answer{Text: "Hello"} })
	harness.Run(t, dir, model, "DEEDS=think pay", "gate", "clerk", "--record", "tape.json", "--json").
		Want(t, 0, `"input_tokens": 100`)
	harness.Run(t, dir, "DEEDS=think pay", "gate", "clerk", "--replay", "tape.json").Want(t, 0, "REPLAYED", "EXTERNAL")
}

func TestWithoutRunningIt(t *testing.T) {
	t.Parallel()
	dir := project(t, "command: [no-such-program]")
	harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reference").Want(t, 0)
	harness.Run(t, dir, "check", "clerk").Want(t, 0)
	harness.Run(t, dir, "export", "clerk", "--out", "out").Want(t, 2, "external agent")
}

func TestURLAndGoingLive(t *testing.T) {
	t.Parallel()
	var last atomic.Pointer[turn]
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var given turn
		if err := json.NewDecoder(r.Body).Decode(&given); err != nil || act(given, "pay") != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
		last.Store(&given)
		_, _ = w.Write([]byte(`{"reply": "Done."}`))
	}))
	defer agent.Close()
	dir, server := project(t, fmt.Sprintf("url: %q", agent.URL)),
		harness.Up(t, "SHIPYARD_ALLOW_AGENT_HOSTS="+agent.Listener.Addr().String())
	server.Run(t, command(t), "deploy", "clerk", "--hold").Want(t, 3, "only from the local CLI")
	var report struct {
		External struct {
			Digest string `json:"code_digest"`
		}
	}
	server.Run(t, dir, "deploy", "clerk", "--json").Want(t, 0).JSON(t, &report)
	old := last.Load()
	_, toolErr := callTool(old.MCP, old.Token, "credits__add", 5)
	_, _, modelErr := post(old.OpenAI+"/chat/completions", old.Token, "{}")
	if _, err := pgx.Connect(t.Context(), old.Database); err == nil || toolErr == nil || modelErr == nil {
		t.Errorf("a URL outlived its attempt: %v, %v, %v", err, toolErr, modelErr)
	}

	app := server.Token(t, "app", "--role", "caller")
	ask := func(path, token, body string, want int) string {
		t.Helper()
		code, text, err := post(server.URL+"/v1/agents/clerk/"+path, token, body)
		if err != nil || code != want {
			t.Fatalf("%s: %d %s %v, want %d", path, code, text, err, want)
		}
		return text
	}
	ask("runs", app, `{"code_digest": "sha256:other"}`, http.StatusBadRequest)
	opening := fmt.Sprintf(`{"code_digest": %q}`, report.External.Digest)
	var run struct {
		Token string
		Path  string `json:"mcp_path"`
	}
	if err := json.Unmarshal([]byte(ask("runs", app, opening, http.StatusOK)), &run); err != nil {
		t.Fatal(err)
	}
	ask("runs", run.Token, opening, http.StatusForbidden)
	for amount, want := range map[int]string{5: `"amount":5`, 60: "pending_approval", 500: "too much"} {
		if got, err := callTool(server.URL+run.Path, run.Token, "credits__add", amount); !strings.Contains(got, want) {
			t.Errorf("a credit of %d gave %q, %v", amount, got, err)
		}
	}
	server.Run(t, dir, "approvals").Want(t, 0, "credits.add")
	if _, err := callTool(server.URL+run.Path, app, "credits__add", 5); err == nil {
		t.Error("the tools were served without a run")
	}
	if said := server.Run(t, dir, "chat", "clerk", "-m", "Hello"); said.Code == 0 ||
		!strings.Contains(said.Stderr, "external agent") {
		t.Errorf("chat gave %+v", said)
	}
	changed := command(t)
	harness.Write(t, changed, "-- src/agent.txt --\nversion two")
	server.Run(t, changed, "SHIPYARD_HOME="+server.Home, "DEEDS=pay pay", "deploy", "clerk").Want(t, 1)
	ask("runs", app, opening, http.StatusOK)
	server.Run(t, changed, "SHIPYARD_HOME="+server.Home, "DEEDS=pay", "deploy", "clerk").
		Want(t, 1, "a later pass does not undo that")
	harness.Write(t, changed, "-- src/agent.txt --\nversion three")
	server.Run(t, changed, "SHIPYARD_HOME="+server.Home, "DEEDS=pay", "deploy", "clerk", "--json").Want(t, 0).JSON(t, &report)
	ask("runs", app, opening, http.StatusBadRequest)
	ask("call", run.Token, `{"tool": "credits__add"}`, http.StatusForbidden)
	opened := ask("runs", app, fmt.Sprintf(`{"code_digest": %q}`, report.External.Digest), http.StatusOK)
	if err := json.Unmarshal([]byte(opened), &run); err != nil {
		t.Fatal(err)
	}
	if got, err := callTool(server.URL+run.Path, run.Token, "credits__add", 5); !strings.Contains(got, `"amount":5`) {
		t.Error(got, err)
	}
	server.Run(t, dir, "tokens", "revoke", "app").Want(t, 0)
	if _, err := callTool(server.URL+run.Path, run.Token, "credits__add", 5); err == nil {
		t.Error("a run outlived the token that opened it")
	}
	agent.Close()
	harness.Run(t, dir, "gate", "clerk").Want(t, 3, "the agent failed")
}
