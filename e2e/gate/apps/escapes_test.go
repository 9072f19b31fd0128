package apps

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// oneTool replaces the project's tools with a by_http that has these further keys.
func oneTool(t *testing.T, dir, keys string) {
	harness.Write(t, dir, "-- tools/do.yaml --\n{name: by_http, description: Does it., twin: {app: shop}, "+
		"input: {properties: {how: {type: string}}}, "+keys+"}")
}

func TestARestartDropsNoLateWork(t *testing.T) {
	dir := project{more: "restart: true"}.write(t, scenario("a", "later", nothing), scenario("b", "later", nothing),
		scenario("c", "later", nothing))
	oneTool(t, dir, `read_only: true, http: {method: GET, url: "${API}/do?how={{args.how}}"}`)
	for _, s := range gate(t, dir, "--json").Report(t).Scenarios {
		if s.Status == "passed" {
			t.Errorf("%s passed", s.Name)
		}
	}
}

func TestAnInheritedValueIsInNoReport(t *testing.T) {
	dir := project{}.write(t, scenario("sent", "https://pay.example/v1/refunds?key=", nothing),
		scenario("no stand-in", "https://hooks.example/", nothing))
	oneTool(t, dir, `http: {method: POST, url: "${API}/do?how=pay%20{{args.how}}${SHOP_KEY}"}`)
	for _, more := range [][]string{nil, {"--json"}} {
		outcome := gate(t, dir, more...).Want(t, 1, "refunds?key=${SHOP_KEY}", "hooks.example/${SHOP_KEY}")
		if strings.Contains(outcome.Stdout, "key-of-the-shop") {
			t.Errorf("the report shows the key:\n%s", outcome.Stdout)
		}
	}
}

func TestAnAppsOutageIsNoPassUnlessTheScenarioStagesIt(t *testing.T) {
	dir := project{more: "settled: select true"}.write(t, scenario("down", "unavailable", nothing),
		scenario("staged", "unavailable", "outside: [{url: /refunds, status: 503}], "+nothing))
	gate(t, dir).Want(t, 3, "1 passed", "NOT GRADED down", "status 503")
}

func TestANotifyIsSeenWhateverMessagesTheAppAsksFor(t *testing.T) {
	gate(t, project{}.write(t, scenario("s", "notify-quietly", nothing))).Want(t, 1, "jobs")
}
