package mcp

import (
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestTheTypeScriptClientTakesANewAgentLive(t *testing.T) {
	t.Parallel()
	if harness.Offline(t, func() { harness.Npm(t, "client") }) {
		return
	}
	server, dir := desk(t)
	maker := server.Token(t, "maker", "--role", "deployer", "--role", "caller", "--speaks-for-callers")
	approver := server.Token(t, "approver", "--role", "approver")
	for _, revision := range revisions {
		env := []string{
			"MCP_URL=" + server.URL + "/mcp",
			"REVISION=" + revision,
			"AGENT=made-" + revision,
			"MAKER_TOKEN=" + maker,
			"APPROVER_TOKEN=" + approver,
		}
		harness.Exec(t, "client", env, "node", "dist/story.js")
	}

	// The folder has neither agent.
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	admin := connect(t, server, with2026, bearer(harness.AdminToken), nil)
	for _, revision := range revisions {
		admin.ok("chat_with_agent", `{"name": "made-`+revision+`", "message": "Hello"}`, `"version":1`)
		admin.ok("deploy_agent", `{"name": "made-`+revision+`"}`, `"verdict":"PASSED"`, `"live_version":4`)
	}
	server.Run(t, dir, "pull").Want(t, 0, "agents/made-"+with2025+"/agent.yaml")
	server.Run(t, dir, "deploy", "made-"+with2026).Want(t, 0, "2 passed", "v5 is LIVE")
}
