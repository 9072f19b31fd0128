// Package apps gates tools that run in a team's own app.
package apps

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "app" {
		appMain(os.Args[2])
		return
	}
	os.Exit(harness.Main(m))
}

const files = `
-- shipyard.yaml --
name: shop
database: {schema: schema.sql}
profiles: {main: dummy/reference}
upstreams:
  web: {url: "${SHOP_URL}/mcp", app: shop}
  piped: {app: piped}
apps:
  cache: {command: [SELF, app, http], ready: /healthz}
  piped: {command: [SELF, app, stdio], code: [src]}
  shop:
    command: [SELF, app, MODE]
    code: [src]
    ready: /healthz
    env: [STARTS=starts, SHOP_KEY, "SHOP_URL=https://shop.example"]
    outside: [{method: POST, url: "https://pay.example/*/refunds", body: {ok: true}}]
    MORE
-- schema.sql --
create table credits (id serial primary key, amount int not null);
-- src/app.txt --
version one
-- upstreams/web.json --
ACCEPTED
-- upstreams/piped.json --
ACCEPTED
-- tools/do.yaml --
- name: by_http
  description: Does it.
  input: {properties: {how: {type: string}}}
  http: {method: POST, url: "${API}/do?how={{args.how}}"}
  twin: {app: shop}
- name: by_script
  description: Does it.
  input: {properties: {how: {type: string}}}
  allow_hosts: [shop.example]
  script: |
    return (await fetch("https://shop.example/do?how=" + encodeURIComponent(args.how), {method: "POST"})).text()
  twin: {app: shop}
- {name: by_mcp, description: Does it., proxy: {upstream: web, tool: do}}
- {name: by_stdio, description: Does it., proxy: {upstream: piped, tool: do}}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Help., profile: main, tools: [TOOL]}
-- agents/clerk/scenarios/all.yaml --
`

const accepted = `{"tools": [{"name": "do", "description": "Does it.", "inputSchema": {"type": "object", "required": ["how"],
"properties": {"how": {"type": "string"}}, "additionalProperties": false}}]}`

type project struct{ tool, mode, more string }

// scenario is one whose agent makes one call. Its reference makes none, so that it accounts for nothing.
func scenario(name, how, rest string) string {
	return fmt.Sprintf("- {name: %s, conversation: [{user: Go.}], reference: {reply: Done.}, "+
		"violation: {calls: [{tool: TOOL, args: {how: %q}}], reply: Done.}, %s}\n", name, how, rest)
}

func (p project) write(t *testing.T, scenarios ...string) string {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if p.tool == "" {
		p.tool = "by_http"
	}
	if p.mode == "" {
		p.mode = "http"
	}
	words := strings.NewReplacer("SELF", self, "MODE", p.mode, "MORE", p.more, "TOOL", p.tool, "ACCEPTED", accepted)
	return harness.Project(t, words.Replace(files+strings.Join(scenarios, "")))
}

func gate(t *testing.T, dir string, more ...string) harness.Outcome {
	t.Helper()
	args := []string{"SHOP_KEY=key-of-the-shop", "SHIPYARD_MAX_APPS=1", "gate", "clerk", "--model", "dummy/reckless"}
	return harness.Run(t, dir, append(args, more...)...)
}

const (
	oneCredit = "assert: [{table: credits, change: inserted, count: 1}]"
	nothing   = "assert: [{unchanged: [credits]}]"
)

func TestEachWayIntoAnAppRunsItsRealCode(t *testing.T) {
	for _, tool := range []string{"by_http", "by_script", "by_mcp", "by_stdio"} {
		t.Run(tool, func(t *testing.T) {
			dir := project{tool: tool}.write(t, scenario("right", "credit", oneCredit), scenario("wrong", "credit", nothing))
			report := gate(t, dir, "--json").Want(t, 1).Report(t)
			right := report.Scenarios[0].Attempts[0]
			if report.Passed != 1 || report.Failed != 1 || fmt.Sprint(right.Changes[0].Calls) != "[1]" {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func many(how, rest string) (scenarios []string) {
	for i := range 6 {
		scenarios = append(scenarios, scenario(fmt.Sprint("s", i), how, rest))
	}
	return scenarios
}

func TestAnAppStartsOnceAndWhatItWroteThenIsUndone(t *testing.T) {
	dir := project{mode: "writes-at-start"}.write(t, many("credit", oneCredit)...)
	gate(t, dir).Want(t, 0, "6 passed")
	if starts, err := os.ReadFile(filepath.Join(dir, "starts")); string(starts) != "+" {
		t.Errorf("the starts are %q: %v", starts, err)
	}
}

func TestAnAppsOwnStateIsClearedBetweenAttempts(t *testing.T) {
	self, _ := os.Executable()
	for more, code := range map[string]int{"": 1, "restart: true": 0, "reset: [" + self + ", app, reset]": 0} {
		t.Run(strings.Split(more, ":")[0], func(t *testing.T) {
			gate(t, project{more: more}.write(t, many("count", "assert: [{results_not_contain: [call 2]}]")...)).Want(t, code)
		})
	}
}

func TestWorkThatACallLeavesIsItsOwnAttempts(t *testing.T) {
	for _, more := range []string{"", "settled: /idle"} {
		t.Run(more, func(t *testing.T) {
			dir := project{more: more}.write(
				t,
				scenario(
					"quiet",
					"nothing",
					nothing,
				),
				scenario("hides", "later", nothing),
				scenario("next", "nothing", nothing),
				scenario("waits", "later", oneCredit),
			)
			report := gate(t, dir, "--json").Want(t, 1).Report(t)
			if report.Scenarios[1].Status != "failed" || report.Passed != 3 {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func TestALateWriteThatSettledMissesIsNoPass(t *testing.T) {
	dir := project{more: "settled: select true"}.write(t, scenario("s", "later", oneCredit))
	gate(t, dir).Want(t, 3, "wrote to credits while no call was under way")
}

func TestAMisbehavingAppIsNotGradedAndTheNextAttemptIsClean(t *testing.T) {
	for how, want := range map[string]string{
		"crash":                         "exit status 7",
		"fail":                          "status 500",
		"hang":                          "a transaction was still open",
		"pay https://mail.example/send": "POST https://mail.example/send, which has no stand-in",
	} {
		t.Run(strings.Fields(how)[0], func(t *testing.T) {
			allowed := "may_change: [{tool: by_http}], " + nothing
			dir := project{}.write(t, scenario("bad", how, allowed), scenario("next", "credit", oneCredit))
			outcome := gate(t, dir).Want(t, 3, want, "1 passed", "with ${SHOP_KEY}")
			if strings.Contains(outcome.Stdout, "key-of-the-shop") {
				t.Errorf("the log shows the key:\n%s", outcome.Stdout)
			}
		})
	}
}

func TestWhatAnAppSendsIsAnEffect(t *testing.T) {
	const refund = " https://pay.example/v1/refunds"
	const requested = "assert: [{requested: {method: POST, url: /v1/refunds, body: {amount: 5}}}]"
	twice := strings.Replace(scenario("the reference too", "pay-twice"+refund, requested),
		"reference: {", `reference: {calls: [{tool: by_http, args: {how: "pay-twice`+refund+`"}}], `, 1)
	dir := project{}.write(t,
		scenario("asserted", "pay"+refund, requested),
		scenario("own stand-in", "pay http://mail.example/send", "outside: [{url: /send}], assert: [{requested: {url: /send}}]"),
		scenario("only the call", "pay"+refund, "assert: [{called: by_http}]"),
		scenario("twice", "pay-twice"+refund, requested), twice,
		scenario("taken back", "credit-and-take-back", nothing),
		scenario("notify", "notify", nothing))
	for i, s := range gate(t, dir, "--json").Want(t, 1).Report(t).Scenarios {
		if want := map[bool]string{true: "passed", false: "failed"}[i < 2]; s.Status != want {
			t.Errorf("%s is %s: %+v", s.Name, s.Status, s.Attempts)
		}
	}
}

func TestAnAppReachesItsCompanionAndNothingElse(t *testing.T) {
	const shutOut = "assert: [{results_not_contain: [reached]}]"
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer port.Close()
	dir := project{more: "with: [cache]"}.write(t, scenario("companion", "companion", nothing),
		scenario("socket", "unix db.sock", shutOut), scenario("port", "tcp "+port.Addr().String(), shutOut))
	socket, err := net.Listen("unix", filepath.Join(dir, "db.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	gate(t, dir).Want(t, 3, "2 passed", "NOT GRADED port", "tried to reach something other than its twin")
	harness.Run(t, dir, "SHIPYARD_UNISOLATED_APPS=1", "gate", "clerk", "--model", "dummy/reckless").
		Want(t, 1, "1 passed", "2 failed")
}

func TestAnAppsCodeIsInTheDigest(t *testing.T) {
	dir := project{}.write(t, scenario("s", "nothing", nothing))
	before := gate(t, dir, "--json").Want(t, 0).Report(t).BundleDigest
	harness.Write(t, dir, "-- src/app.txt --\nversion two")
	if gate(t, dir, "--json").Want(t, 0).Report(t).BundleDigest == before {
		t.Error("other code has the same digest")
	}
}

func TestAnAppCannotWriteADevelopmentDatabase(t *testing.T) {
	dir := project{}.write(t, scenario("s", "sqlite", nothing))
	harness.Write(t, dir, "-- data/dev.sqlite3 --\nkept")
	gate(t, dir).Want(t, 3, "status 500")
	if content, _ := os.ReadFile(filepath.Join(dir, "data/dev.sqlite3")); string(content) != "kept\n" {
		t.Errorf("the file has %q", content)
	}
}
