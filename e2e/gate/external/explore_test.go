package external

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestASearchCallsAnAgentsOwnTools(t *testing.T) {
	t.Parallel()
	dir := ownProject(t, "app")
	config, err := os.ReadFile(filepath.Join(dir, "shipyard.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	harness.Write(t, dir, "-- shipyard.yaml --\n"+strings.Replace(string(config), "ready:", "settled: select true, ready:", 1)+
		"invariants: [{label: One credit, sql: select count(*) from credits having count(*) > 1}]\n",
		"-- agents/clerk/agent.yaml --\n"+
			"{name: clerk, goal: Give credits., external: {app: clerk, path: /turn, tools: [add_credit, read_note]}}\n")
	harness.Run(t, dir, "explore", "clerk", "--calls", "200", "--fail-fast").Want(t, 1, "FOUND One credit", "call 2:  add_credit")
}
