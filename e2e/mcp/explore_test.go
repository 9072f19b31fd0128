package mcp

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestExplore(t *testing.T) {
	t.Parallel()
	server, dir := desk(t)
	c := connect(t, server, with2026, bearer(harness.AdminToken), nil)
	c.refused("explore", `{"name": "clerk", "calls": 100}`, "nothing to check")
	c.refused("explore", `{"name": "clerk", "seconds": 121}`, "up to 120 seconds")

	config, err := os.ReadFile(filepath.Join(dir, "shipyard.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	harness.Write(t, dir, "-- shipyard.yaml --\n"+string(config)+
		"invariants: [{label: No credit is negative, sql: select * from credits where amount < 0}]\n")
	server.Run(t, dir, "push").Want(t, 0)
	c.ok("explore", `{"name": "clerk", "calls": 400}`, `"invariant":"No credit is negative"`, `"amount":-1`, "is no proof")

	kept, err := server.API(t, harness.AdminToken).GetAgentCheck(t.Context(), &registryv1.GetAgentCheckRequest{Name: "clerk"})
	if err != nil || kept.GetExplored().GetReport().GetExploreCalls() != 400 || kept.GetExploredStale() {
		t.Errorf("the latest search is %v, %v", kept, err)
	}
}
