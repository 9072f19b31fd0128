package mcp

import (
	"os"
	"os/exec"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const prepared = "SHIPYARD_TEST_CLIENT_PREPARED"

func run(t *testing.T, dir string, env []string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, env
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

// prepare builds the client. Where it can make a network namespace, it then runs the whole test again in
// one that has loopback only, and reports that it did.
func prepare(t *testing.T) (done bool) {
	if _, err := exec.LookPath("npm"); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("CI needs npm, for the official TypeScript client")
	} else if err != nil {
		t.Skip("skipped, because the official TypeScript client needs npm")
	}
	run(t, "client", nil, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
	run(t, "client", nil, "npm", "run", "build")
	if exec.Command("unshare", "--net", "ip", "link", "set", "lo", "up").Run() != nil {
		t.Log("no network namespace can be made, so the client uses this machine's loopback")
		return false
	}
	run(t, ".", append(os.Environ(), prepared+"=1", "SHIPYARD_BIN="+harness.Binary),
		"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	return true
}

func TestTheTypeScriptClientTakesANewAgentLive(t *testing.T) {
	t.Parallel()
	if os.Getenv(prepared) == "" && prepare(t) {
		return
	}
	server, dir := desk(t)
	maker := server.Token(t, "maker", "--role", "deployer", "--role", "caller", "--speaks-for-callers")
	approver := server.Token(t, "approver", "--role", "approver")
	for _, revision := range revisions {
		env := []string{"MCP_URL=" + server.URL + "/mcp", "REVISION=" + revision, "AGENT=made-" + revision, "MAKER_TOKEN=" + maker, "APPROVER_TOKEN=" + approver}
		run(t, "client", env, "node", "dist/story.js")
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
