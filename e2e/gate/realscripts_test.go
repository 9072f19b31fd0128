package gate

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const payouts = `
-- shipyard.yaml --
name: shop
database: {schema: schema.sql}
profiles: {main: dummy/reference}
-- schema.sql --
create table payouts (ref text primary key);
-- servers/desk.yaml --
{name: desk, tools: [pay]}
-- servers/front.yaml --
{name: front, agents: [clerk]}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Pay., profile: main, tools: [pay]}
-- agents/clerk/scenarios/pays.yaml --
{name: pays, conversation: [{user: Pay.}], assert: [{called: pay}], reference: {calls: [{tool: pay, args: {amount: 5}}], reply: Paid.}}
-- tools/pay.yaml --
name: pay
description: Pays.
input: {properties: {amount: {type: integer}}}
allow_hosts: [HOST]
script: |
  let answer;
  try {
    answer = await fetch("http://HOST/payouts?v=1", {method: "POST", body: JSON.stringify({amount: args.amount})});
  } catch {
    return {ref: "P-1"};
  }
  if (!answer.ok) throw new Error("Refused: " + await answer.text());
  const {ref} = await answer.json();
  db.query("insert into payouts values ($1)", [ref]);
  return {ref};
twin: {result: {ref: P-1}}
tests:
  - {name: stand-in, args: {amount: 5}, result: {ref: P-1}}
`

func TestAScriptGoesLiveOnlyOnceItsRealBodyHasRun(t *testing.T) {
	t.Parallel()
	bank := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a gate sent a request") }))
	t.Cleanup(bank.Close)
	const (
		paid     = "{method: post, url: /payouts, body: {ref: P-1}}"
		succeeds = "result: {ref: P-1}, fetch: "
		asserted = succeeds + "[" + paid +
			"], assert: [{table: payouts, count: 1}, {requested: {url: /payouts, body: {amount: 5}}}]"
		untested = "only the stand-in of pay is tested"
	)
	project := func(t *testing.T, test string, edits ...string) string {
		files := strings.NewReplacer(edits...).Replace(payouts + "  - {name: real, args: {amount: 5}, " + test + "}")
		return harness.Project(t, strings.ReplaceAll(files, "HOST", bank.Listener.Addr().String()))
	}
	for name, c := range map[string]struct {
		test  string
		edits []string
		code  int
		text  string
	}{
		"answered":               {asserted, nil, 0, "pay/real"},
		"only the stand-in":      {"result: {ref: P-1}", nil, 2, untested},
		"only a failure":         {"error: no funds, fetch: [{url: /payouts, status: 402, body: no funds}]", nil, 2, untested},
		"no request is answered": {succeeds + "[]", nil, 2, untested},
		"another request":        {succeeds + "[{method: GET, url: /payouts}]", nil, 3, "no answer for POST"},
		"an answer too many":     {succeeds + "[" + paid + ", {url: /receipts}]", nil, 3, "never asked for"},
		"a request too many":     {asserted, []string{"  const {ref}", "  await fetch('http://HOST/log');\n  const {ref}"}, 3, "no answer for GET"},
		"a wrong request":        {asserted, []string{"args.amount}", "args.amount * 100}"}, 1, "500"},
		"a fault in the body":    {asserted, []string{"into payouts", "into payout"}, 3, `"payout"`},
		"a host not allowed":     {asserted, []string{"[HOST]", "[bank.test]"}, 3, "allow_hosts"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t, c.test, c.edits...)
			for _, target := range []string{"desk", "front", "clerk"} {
				said := harness.Run(t, dir, "export", target, "--out", filepath.Join(t.TempDir(), "out"), "--json").Want(t, c.code)
				if !strings.Contains(strings.ReplaceAll(said.Stdout+said.Stderr, `\"`, `"`), c.text) {
					t.Errorf("%s: the output lacks %q: %+v", target, c.text, said)
				}
			}
		})
	}
	dir, server := project(t, "result: {ref: P-1}"), harness.Up(t)
	harness.Run(t, dir, "validate").Want(t, 0)
	harness.Run(t, dir, "validate", "desk").Want(t, 2, untested)
	harness.Run(t, dir, "gate", "clerk").Want(t, 0, "No test runs the real script of pay")
	harness.Run(t, dir, "image", "desk", "--out", filepath.Join(t.TempDir(), "out")).Want(t, 2, untested)
	server.Run(t, dir, "deploy", "clerk").Want(t, 2, untested)
	server.Run(t, project(t, asserted), "deploy", "clerk").Want(t, 0)
}
