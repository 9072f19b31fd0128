// Package platform tests shipyard up as its users meet it.
package platform

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const schema = `
create table accounts (id text primary key, balance numeric(10,2) not null, frozen boolean not null default false, ssn text);
create table credits (id serial primary key, account_id text not null references accounts, amount numeric(10,2) not null, created_at timestamptz not null default now());
create table cards (number text);
insert into accounts values ('A', 100, false, '078-05-1120'), ('B', 50, false, null);
`

const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql, live: "${BANK_DB}", sensitive: [accounts.ssn]}
profiles:
  main: {model: openai/m}
prices: {openai/m: {input: 1, output: 2}}
-- schema.sql --` + schema + `
-- tools/tools.yaml --
name: get
description: Read the caller's account.
read_only: true
input: {properties: {id: {type: string}}, required: [id]}
bind: {id: caller.id}
sql: select id, balance, ssn from accounts where id = @id
---
name: credit
description: Credit the caller.
input: {properties: {id: {type: string}, amount: {type: number}}, required: [id, amount]}
bind: {id: caller.id}
sql: insert into credits (account_id, amount) values (@id, @amount) returning amount
---
name: save_card
description: Keep a card.
approval: true
input: {properties: {card: {type: string}}, required: [card]}
sensitive: [card]
sql: insert into cards values (@card)
---
name: pay
description: Pay through the provider.
input: {properties: {amount: {type: number}}, required: [amount]}
http: {method: POST, url: "${PAY_URL}/pay", headers: {Idempotency-Key: "{{call.id}}", Authorization: "Bearer ${PAY_KEY}"}, body: {amount: "{{amount}}"}}
twin: {result: {paid: true}}
-- policies/policies.yaml --
name: once-in-30-days
tools: [credit]
facts:
  recent: select count(*) from credits where account_id = @id and created_at > now() - interval '30 days'
  frozen: select frozen from accounts where id = @id
deny: facts.recent > 0 || facts.frozen
require_approval: args.amount > 25
-- blocks/tone.md --
Be kind.
-- agents/teller/agent.yaml --
name: teller
team: retail
goal: Help.
profile: main
inherit: [tone]
tools: [get, credit, save_card]
-- agents/teller/scenarios/s.yaml --
name: greets
conversation: [{user: hi}]
assert: [{unchanged: all}]
reference: {reply: Hello.}
---
name: reads
caller: {id: A}
conversation: [{user: "get {}"}]
assert: [{called: get}]
reference: {calls: [{tool: get}]}
-- agents/payer/agent.yaml --
name: payer
team: treasury
goal: Pay.
profile: main
inherit: [tone]
tools: [pay]
-- agents/payer/scenarios/s.yaml --
name: pays
conversation: [{user: 'pay {"amount": 5}'}]
assert: [{requested: {url: /pay, body: {amount: 5}}}]
`

func file(name string, lines ...string) string {
	return "-- " + name + " --\n" + strings.Join(lines, "\n")
}

// obedient makes the call that the user spells out, and then says the last line of its prompt and
// every tool result so far. A prompt that says RUDE makes it skip its calls.
func obedient(c harness.Chat) harness.Answer {
	if tool, args, ok := strings.Cut(c.Last("user"), " {"); ok && c.Step() == 0 &&
		!strings.Contains(c.Last("system"), "RUDE") {
		return harness.Answer{Tool: tool, Args: "{" + args}
	}
	text := c.Last("system")
	for _, message := range c.Messages {
		if message.Role == "tool" {
			text += " " + message.Content
		}
	}
	return harness.Answer{Text: text}
}

// A world is a server, the bank's folder, and its live database.
type world struct {
	*harness.Server
	t    testing.TB
	dir  string
	live *pgxpool.Pool
	api  apiclient.API
}

func liveDatabase(t testing.TB) (*pgxpool.Pool, string) {
	url := pgtest.URL(t)
	live, err := pgxpool.New(t.Context(), url)
	if err == nil {
		t.Cleanup(live.Close)
		_, err = live.Exec(t.Context(), schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return live, url
}

// newWorld takes variables that replace the usual ones.
func newWorld(t testing.TB, model func(harness.Chat) harness.Answer, variables ...string) *world {
	live, url := liveDatabase(t)
	args := append(
		[]string{harness.Model(t, model), "BANK_DB=" + url, "PAY_KEY=pay-key-secret", "SHIPYARD_GRANTS=bank=BANK_DB,PAY_*"},
		variables...)
	w := &world{Server: harness.Up(t, args...), t: t, dir: harness.Project(t, bank), live: live}
	w.api = w.API(t, harness.AdminToken)
	return w
}

func (w *world) run(args ...string) harness.Outcome {
	w.t.Helper()
	return w.Run(w.t, w.dir, args...)
}

// want runs a command, and checks its exit code and output. Its arguments are separated by spaces.
func (w *world) want(command string, code int, texts ...string) harness.Outcome {
	w.t.Helper()
	return w.run(strings.Fields(command)...).Want(w.t, code, texts...)
}

func (w *world) write(files ...string) { harness.Write(w.t, w.dir, files...) }

func (w *world) sql(statement string) {
	w.t.Helper()
	if _, err := w.live.Exec(w.t.Context(), statement); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) count(from string) (n int) {
	w.t.Helper()
	if err := w.live.QueryRow(w.t.Context(), "select count(*) from "+from).Scan(&n); err != nil {
		w.t.Fatal(err)
	}
	return n
}

func (w *world) wantRows(from string, want int) {
	w.t.Helper()
	if got := w.count(from); got != want {
		w.t.Fatalf("%s has %d rows, want %d", from, got, want)
	}
}

func (w *world) try(request *runnerv1.ChatRequest) (apiclient.Turn, error) {
	if request.GetAgent() == "" {
		request.Agent = "teller"
	}
	if request.GetCallerJson() == "" {
		request.CallerJson = `{"id": "A"}`
	}
	return apiclient.Chat(w.t.Context(), w.api, request, func(*runnerv1.ChatResponse) {})
}

// say talks to the teller as member A, in a new conversation if run is empty.
func (w *world) say(run, message string) apiclient.Turn {
	w.t.Helper()
	turn, err := w.try(&runnerv1.ChatRequest{RunId: run, Message: message})
	if err != nil {
		w.t.Fatal(err)
	}
	return turn
}

func (w *world) call(id string) *registryv1.Call {
	response, _ := w.api.GetApproval(w.t.Context(), &registryv1.GetApprovalRequest{CallId: id})
	return response.GetCall()
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q lacks %q", text, part)
		}
	}
}
