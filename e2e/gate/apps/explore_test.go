package apps

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestASearchCallsTheApp(t *testing.T) {
	dir := project{more: "settled: select true"}.write(t, scenario("right", "credit", oneCredit))
	config, err := os.ReadFile(filepath.Join(dir, "shipyard.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	harness.Write(t, dir, "-- shipyard.yaml --\n"+string(config)+
		"invariants: [{label: One credit, sql: select count(*) from credits having count(*) > 1}]\n")
	harness.Run(t, dir, "SHOP_KEY=key-of-the-shop", "explore", "clerk", "--calls", "200", "--fail-fast").
		Want(t, 1, "FOUND One credit", `call 2:  by_http {"how":"credit"}`)
}
