package apps

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const mixed = `
-- tools/more.yaml --
- {name: imitated, description: Does it., http: {url: "https://shop.example/do"}, twin: {result: {}}}
- {name: own, description: Does it., sql: select 1}
-- agents/clerk/scenarios/all.yaml --
- name: all
  conversation: [{user: Go.}]
  responses: {by_mcp: {ok: true}}
  may_change: [credits, {tool: by_mcp}, {tool: imitated}]
  reference:
    calls: [{tool: by_http, args: {how: credit}}, {tool: by_mcp, args: {how: credit}}, {tool: imitated}, {tool: own}]
    reply: Done.
  assert: [{table: credits, change: inserted, count: 1}]
`

func TestReportsAndTheSignedVerdictSayWhatRan(t *testing.T) {
	dir := project{tool: "by_http, by_mcp, by_script, imitated, own"}.write(t)
	harness.Write(t, dir, mixed)
	harness.Run(t, dir, "validate", "clerk").Want(t, 0, "real code: by_http (app shop)", "only a stand-in: imitated.")
	lines := []string{
		"Real code ran: by_http (app shop), own.", "Only a stand-in ran: imitated.",
		"Only responses and faults answered: by_mcp (app shop).", "Never ran: by_script (app shop).",
	}
	out := filepath.Join(t.TempDir(), "bundle")
	harness.Run(t, dir, "export", "clerk", "--out", out, "--markdown", "summary.md").Want(t, 0, lines...)
	harness.Run(t, dir, "verify", out).Want(t, 0, lines...)
	if summary := read(t, dir, "summary.md"); !strings.Contains(summary, lines[3]) || strings.Contains(summary, "UNISOLATED") {
		t.Errorf("the summary is\n%s", summary)
	}
	if manifest := read(t, out, "manifest.json"); !strings.Contains(manifest, `"app shop"`) {
		t.Errorf("the app is not among the sources of\n%s", manifest)
	}

	out = filepath.Join(t.TempDir(), "bundle")
	harness.Run(t, dir, "SHIPYARD_UNISOLATED_APPS=1", "export", "clerk", "--out", out).Want(t, 0, "UNISOLATED")
	var signed struct {
		Unisolated bool
		Tools      []struct{ Name, Ran string }
	}
	harness.Run(t, dir, "verify", out, "--json").Want(t, 0).JSON(t, &signed)
	if got := fmt.Sprint(
		signed,
	); got != "{true [{by_http real} {by_mcp responses} {by_script nothing} {imitated stand_in} {own real}]}" {
		t.Errorf("the verdict has %s", got)
	}
}

func TestJSONHasTheLogOfAFailedAttempt(t *testing.T) {
	dir := project{}.write(t, scenario("wrong", "credit", nothing))
	gate(t, dir, "--json").Want(t, 1, `"logs"`, "asked to credit with ${SHOP_KEY}")
}

func TestDeployGatesAppsHereAndAServerStartsNone(t *testing.T) {
	dir := project{}.write(t, scenario("idle", "credit", nothing))
	server := harness.Up(t)
	server.Run(t, dir, "SHIPYARD_HOME="+server.Home, "deploy", "clerk").Want(t, 0, "LIVE")
	server.Run(t, dir, "chat", "clerk", "-m", "Hello").Want(t, 0, "I was gated elsewhere")
	harness.Write(t, dir, "-- agents/clerk/agent.yaml --\n{name: clerk, goal: Help., profile: main, tools: [by_http, by_stdio]}\n")
	server.Run(t, dir, "SHIPYARD_HOME="+server.Home, "deploy", "clerk").Want(t, 1, "a server runs no command")
}
