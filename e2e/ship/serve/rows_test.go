package serve

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const giving = `
-- shipyard.yaml --
name: giving
database: {schema: schema.sql, sensitive: [credits.card]}
invariants: [{label: Nothing negative, sql: select id from credits where amount < 0, live: true}]
-- schema.sql --
create table credits (id serial primary key, account text not null, amount numeric not null, card text);
-- tools/give.yaml --
name: give
description: Give each of some accounts a credit.
input: {properties: {amount: {type: number}, accounts: {type: integer}}, required: [amount, accounts]}
script: |
  for (let n = 0; n < args.accounts; n++) {
    db.query("insert into credits (account, amount, card) select 'A' || count(*), @amount, '4111' || '11112222' from credits");
  }
tests: [{name: works, args: {amount: 1, accounts: 1}, assert: [{table: credits, count: 1}]}]
-- policies/large.yaml --
{name: large, tools: [give], require_approval: args.amount > 100, max_rows: 2}
-- servers/giving.yaml --
{name: giving, tools: [give]}
`

func TestRowsArePreviewedAndUndone(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, giving)
	live, run := database(t)
	run(harness.Run(t, dir, "journal", "install").Want(t, 0).Stdout)
	wantRows := func(n string) { run("do $$ begin assert (select count(*) from credits) = " + n + "; end $$") }
	s := serve(t, export(t, dir, "giving"), live)
	c := s.connect(with2025, nil, nil)
	ask := func(method, path, form string, status int) string {
		t.Helper()
		h := headers{"Authorization": approver["Authorization"], "Content-Type": "application/x-www-form-urlencoded"}
		text, _ := s.fetch(method, path, form, h, status)
		lacks(t, text, "411111112222")
		return text
	}

	c.refused("give", `{"amount": 1, "accounts": 3}`, "limits a call to 2 rows")
	c.refused("give", `{"amount": -1, "accounts": 1}`, "Nothing negative")
	_, err := c.CallTool(t.Context(), params("give", `{"amount": 500, "accounts": 1}`))
	must(t, err)
	id := s.status().PendingCalls[0].CallID
	has(t, ask(http.MethodGet, "/status", "", http.StatusOK), `"account":"A0"`, `"id":"(generated)"`, `"card":"[masked]"`)
	has(t, ask(http.MethodGet, "/", "", http.StatusOK), "It would write", "account=A0")
	lacks(t, s.get("/status")+s.get("/"), "A0")

	c.ok("give", `{"amount": 2, "accounts": 1}`)
	has(t, ask(http.MethodPost, "/status/calls/"+id+"/approve", "", http.StatusOK), `"outcome":"pending"`, `"account":"A1"`)
	ask(http.MethodPost, "/status/calls/"+id+"/approve", "preview=1", http.StatusConflict)
	wantRows("1")
	has(t, ask(http.MethodPost, "/status/calls/"+id+"/approve", "preview=2", http.StatusOK), `"outcome":"done"`)
	wantRows("2")

	s.fetch(http.MethodGet, "/status/runs/"+id, "", nil, http.StatusForbidden)
	s.fetch(http.MethodPost, "/status/undo?commit=true&run="+id, "", nil, http.StatusForbidden)
	has(t, ask(http.MethodPost, "/", "commit=false&run="+id, http.StatusOK), "Undo these rows", "- credits")
	var plan struct {
		Digest string `json:"plan_digest"`
	}
	must(t, json.Unmarshal([]byte(ask(http.MethodPost, "/status/undo", "run="+id, http.StatusOK)), &plan))
	wantRows("2")
	has(t, ask(http.MethodPost, "/status/undo", "commit=true&run="+id+"&plan_digest="+plan.Digest, http.StatusOK), `"undone":true`)
	wantRows("1")
	has(t, ask(http.MethodPost, "/status/undo", "commit=true&run="+id, http.StatusConflict), "already been undone")
	has(t, ask(http.MethodGet, "/status/runs/"+id, "", http.StatusOK), `"change":"inserted"`, `"change":"deleted"`)
	ask(http.MethodPost, "/status/undo", "commit=true&bundle="+s.status().BundleDigest, http.StatusOK)
	wantRows("0")

	run(`create table copies (n int); create rule copy as on insert to credits do also insert into copies values (1)`)
	c.ok("give", `{"amount": 2, "accounts": 1}`)
	has(t, s.stop(), `"flagged":true`, `"written":[{"table":"credits","inserted":1}]`, `"event":"undone"`)
}
