//go:build conformance

// Package conformance runs the official MCP suite on a bundle that proxies the Go SDK's fixture server.
package conformance

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const fixtureBinary = "suite/node_modules/.bin/everything-server"

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRequiredScenarios(t *testing.T) {
	if harness.Offline(t, func() {
		harness.Npm(t, "suite")
		harness.Exec(
			t,
			".",
			nil,
			"go",
			"build",
			"-o",
			fixtureBinary,
			"github.com/modelcontextprotocol/go-sdk/conformance/everything-server",
		)
	}) {
		return
	}
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			upstream, tools := fixture(t, revision >= "2026")
			suite := exec.Command(
				"node_modules/.bin/node",
				"node_modules/.bin/conformance",
				"server",
				"--url",
				serve(t, upstream, tools),
				"--requirements",
				revision,
				"--expected-failures",
				filepath.Join("..", "not-applicable", revision+".yaml"),
				"--timeout",
				"10000",
			)
			if out := os.Getenv("CONFORMANCE_RESULTS"); out != "" {
				suite.Args = append(suite.Args, "--output-dir", filepath.Join(out, revision))
			}
			suite.Dir = "suite"
			output, err := suite.CombinedOutput()
			t.Logf("%s", output)
			must(t, err)
		})
	}
}

// fixture starts the server that has the tools which the suite calls, and returns its URL and their names.
func fixture(t *testing.T, stateless bool) (address string, tools []string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	cmd := exec.Command(fixtureBinary, "-http", free.Addr().String(), fmt.Sprint("-stateless=", stateless))
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	address = "http://" + free.Addr().String()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
			Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: address}, nil)
		if err != nil && time.Now().Before(deadline) {
			continue
		}
		must(t, err)
		for tool, err := range session.Tools(t.Context(), nil) {
			must(t, err)
			tools = append(tools, tool.Name)
		}
		must(t, session.Close())
		return address, tools
	}
}

// serve ships every tool. The suite cannot send a token, so its URL is a proxy's that adds one, and keeps Host and Origin.
func serve(t *testing.T, upstream string, tools []string) string {
	project := "-- shipyard.yaml --\nname: fixture\ndatabase: {schema: schema.sql}\nupstreams: {fixture: {url: \"${FIXTURE_URL}\"}}\n-- schema.sql --\n" +
		fmt.Sprintf(
			"-- servers/fixture.yaml --\n{name: fixture, tools: [%s]}\n",
			strings.Join(tools, ", "),
		)
	// An upstream's questions are not passed on, so these tools ask the bundle's own.
	project += "-- policies/ask.yaml --\n{name: ask, require_approval: 'true', approver: caller, tools: [" +
		"test_input_required_result_elicitation, test_input_required_result_request_state, test_input_required_result_tampered_state]}\n"
	for _, tool := range tools {
		arguments := map[string]string{"test_sampling": "prompt: x", "test_elicitation": "message: x", "json_schema_2020_12_tool": "email: x"}[tool]
		project += fmt.Sprintf(
			"-- tools/%[1]s.yaml --\n{name: %[1]s, description: A fixture., proxy: {upstream: fixture, tool: %[1]s}, "+
				"twin: {result: 1}, tests: [{name: works, args: {%s}, result: 1}]}\n",
			tool,
			arguments,
		)
	}
	front := httptest.NewUnstartedServer(nil)
	t.Cleanup(front.Close)
	public, variable := "http://"+front.Listener.Addr().String(), "FIXTURE_URL="+upstream
	bundle := harness.Export(t, harness.Project(t, project), "fixture", variable)
	target, err := url.Parse(harness.ServeBundle(t, bundle, variable, "SHIPYARD_PUBLIC_URL="+public))
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+harness.BundleToken)
		// Otherwise a quick answer closes the request's body while the proxy still reads it, which cuts the answer off.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})
	front.Start()
	return public + "/mcp"
}
