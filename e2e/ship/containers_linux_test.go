package ship

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const paying = `
-- shipyard.yaml --
{name: shop, targets: {far: "ssh://ops@far.invalid"}}
-- tools/greet.yaml --
{name: greet, description: Greets., http: {url: "${PAY_URL:-http://localhost:1}/greet", headers: {X-Key: "${PAY_KEY}"}}, twin: {result: hello}, tests: [{name: greets, result: hello}]}
`

func TestThePlan(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	dir, key := harness.Project(t, shop, paying), "PAY_KEY=hunter2"
	e.run(dir, "run", "desk", "--yes").Want(t, 1, "it needs PAY_KEY")
	e.run(dir, key, "run", "desk").
		Want(t, 2, "--read-only --cap-drop ALL", "--network host", "--listen 127.0.0.1:18282", "--env PAY_KEY ", "confirm with --yes")
	lacks(
		t,
		e.run(dir, key, "PAY_URL=https://pay.invalid", "run", "desk", "--plan").Want(t, 0, "--publish 127.0.0.1:18282:18282").Stdout,
		"LOOPBACK",
		"hunter2",
	)
	e.run(dir, key, "run", "desk", "--plan", "--target", "far").
		Want(t, 0, "--host=ssh://ops@far.invalid run", "SHIPYARD_LOOPBACK_HOST=host.docker.internal", "cannot be reached from a bridge", "ssh -L")
	e.set("context", "chosen")
	lacks(t, e.run(dir, key, "run", "desk", "--plan").Want(t, 0, "--context=chosen run", "ssh -L").Stdout, "--network host")
	e.set("system", "Docker Desktop")
	lacks(
		t,
		e.run(dir, key, "run", "desk", "--plan").Want(t, 0, "loopback is rewritten", "tool greet").Stdout,
		"--network host",
		"cannot be reached",
		"ssh -L",
	)
	e.run(dir, key, "run", "desk", "--target", "fra").Want(t, 2, `did you mean "far"`)
	e.set("down", "")
	e.run(dir, key, "run", "desk", "--yes").Want(t, 3, "does not answer", "Cannot connect")
	e.run(dir, "status").Want(t, 3, "desk is UNKNOWN")
	harness.Run(t, dir, "SHIPYARD_DOCKER="+filepath.Join(dir, "none"), "targets").Want(t, 0, "far", "install Docker")
	e.wantNothingStarted()
}

func TestStatusAndFreshness(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	dir := harness.Project(t, shop, paying)
	e.run(dir, "status").Want(t, 0, "desk is ABSENT")
	e.run(dir, "status", "dsk").Want(t, 2, `did you mean "desk"`)
	var started struct{ Token string }
	e.run(dir, "PAY_KEY=hunter2", "run", "desk", "--yes", "--json").Want(t, 0, `"RUNNING"`).JSON(t, &started)
	has(t, e.read("environment"), "PAY_KEY=hunter2", "SHIPYARD_MCP_TOKEN_SHA256="+apiclient.HashServerToken(started.Token))
	lacks(t, e.read("calls"), "hunter2")
	lacks(t, e.read("calls")+e.read("environment")+e.read("config"), started.Token)
	lacks(t, e.run(dir, "status").Want(t, 0, "desk is RUNNING").Stdout, "Changed", "Unavailable")
	e.set("stuck", "")
	e.run(dir, "PAY_KEY=hunter2", "run", "desk", "--yes").Want(t, 3, "docker rename")
	e.run(dir, "status").Want(t, 0, "desk is RUNNING")

	harness.Write(
		t,
		dir,
		strings.Replace(paying, "Greets.", "Waves.", 1),
		"-- policies/p.yaml --\n{name: once, tools: [greet], max_calls_per_run: 1}",
	)
	e.set("ready", "ready\ndatabase\n")
	e.run(dir, "status", "desk").Want(t, 0, "Unavailable  database", "Changed      policy once", "tool greet")
	for state, want := range map[string]string{
		`{"Status": "created"}`:                                    "STARTING",
		`{"Status": "restarting", "ExitCode": 1}`:                  "FAILED on target local\n  Reason       it exited with code 1: its last words",
		`{"Status": "exited", "ExitCode": 137, "OOMKilled": true}`: "out of memory",
	} {
		e.set("state", state)
		e.run(dir, "status").Want(t, 0, want)
	}
	e.run(dir, "stop", "desk").Want(t, 0, "STOPPED")
	e.run(dir, "delete", "desk").Want(t, 2, "remove the container", "--yes")
	e.run(dir, "delete", "desk", "--yes").Want(t, 0)
	e.run(dir, "logs", "desk").Want(t, 2, "has no container")
}

func TestAModelsDigestIsASource(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	var weights atomic.Int32
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/tags" {
			fmt.Fprintf(w, `{"models": [{"name": "tiny:latest", "digest": "%064d"}]}`, weights.Load())
		} else {
			_, _ = io.WriteString(w, `{"message": {"role": "assistant", "content": "Hello."}, "done": true, "done_reason": "stop"}`+"\n")
		}
	}))
	defer ollama.Close()
	host, dir := "OLLAMA_HOST="+ollama.URL, harness.Project(t, shop, `
-- shipyard.yaml --
{name: shop, profiles: {main: {model: ollama/tiny, fallback: [ollama/spare]}}}
-- agents/host/agent.yaml --
{name: host, goal: Greet., profile: main, tools: [greet]}
-- agents/host/scenarios/s.yaml --
{name: greets, conversation: [{user: Hi., reference: {reply: Hello.}}], assert: [{reply_contains: hello}]}
-- servers/desk.yaml --
{name: desk, agents: [host]}`)
	e.run(dir, "run", "desk", "--yes", "--model", "dummy/reference").Want(t, 1, "good for a sandbox only")
	e.run(dir, host, "run", "desk", "--yes").Want(t, 0, "ollama pull spare", "Its token is")
	lacks(t, e.run(dir, host, "status").Want(t, 0).Stdout, "Changed")
	weights.Add(1)
	e.run(dir, host, "status").Want(t, 0, "model digest ollama/tiny")
}

func TestOnlyWhatPassedBecomesAnImageAndAlwaysTheSameOne(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, shop)
	first := harness.Run(t, dir, "image", "desk", "--out", "a.tar", "--json").Want(t, 0, `"desk:0.1.0"`, "sha256:").Stdout
	if again := harness.Run(t, harness.Project(t, shop), "image", "desk", "--out", "b.tar", "--json").
		Want(t, 0).
		Stdout; again != first {
		t.Errorf("first %s, then %s", first, again)
	}
	harness.Run(t, dir, "image", "desk", "--push").Want(t, 2, "names no registry")
	harness.Run(t, dir, "image", "desk", "--out", "c.tar", "--only", "greet/*").Want(t, 2, "whole suite")
	harness.Run(t, dir, "image", "greet", "--out", "c.tar").Want(t, 1, "only a part of its suite")
	harness.Write(t, dir, strings.Replace(shop, `return "hello"`, `return "bye"`, 1))
	harness.Run(t, dir, "image", "desk", "--out", "c.tar").Want(t, 1, "BLOCKED")
	if written, _ := filepath.Glob(filepath.Join(dir, "*.tar")); len(written) != 1 {
		t.Errorf("written: %v", written)
	}
}

func TestConnect(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	for transport, want := range map[string]string{"both": "http://127.0.0.1:9000/mcp", "stdio": "--stdio"} {
		var got struct {
			Snippets []struct{ Client, Text string }
		}
		e.run(harness.Project(t, shop, "-- servers/desk.yaml --\n{name: desk, port: 9000, tools: [greet], transport: "+transport+"}"), "connect", "desk", "--json").
			Want(t, 0).
			JSON(t, &got)
		for _, snippet := range got.Snippets {
			if has(t, snippet.Text, want); strings.HasPrefix(snippet.Text, "{") && !json.Valid([]byte(snippet.Text)) ||
				strings.Contains(snippet.Text, "YOUR_TOKEN") != (transport == "both") {
				t.Errorf("%s: %s", snippet.Client, snippet.Text)
			}
		}
		if len(got.Snippets) != 5 {
			t.Errorf("%d snippets", len(got.Snippets))
		}
	}
}

func TestAContainerThatWasNeverPushedStaysWithItsTeam(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	server := harness.Up(t, e.variable())
	as := func(team string) func(command string) harness.Outcome {
		dir := harness.Project(t, shop, "-- servers/desk.yaml --\n{name: desk, team: "+team+", tools: [greet]}",
			"-- servers/of.yaml --\n{name: of-"+team+", team: "+team+", tools: [greet]}")
		token := server.Token(t, team, "--role", "admin", "--team", team)
		return func(command string) harness.Outcome {
			return harness.Run(
				t,
				dir,
				append([]string{"SHIPYARD_URL=" + server.URL, "SHIPYARD_TOKEN=" + token}, strings.Fields(command)...)...)
		}
	}
	retail, treasury := as("retail"), as("treasury")
	retail("run desk --yes").Want(t, 0)
	for _, command := range []string{"logs desk", "stop desk", "delete desk --yes", "run desk --yes", "deploy desk", "deploy of-treasury"} {
		treasury(command).Want(t, 2, "limited to team treasury")
	}
	// Nor can the name be taken through the API, once the project has files without it.
	server.Run(t, harness.Project(t, shop, "-- servers/desk.yaml --\n{name: other, tools: [greet]}"), "push").Want(t, 0)
	api := server.API(t, server.Token(t, "tess", "--role", "admin", "--team", "treasury"))
	_, err := api.PutServer(
		t.Context(),
		&registryv1.PutServerRequest{Name: "desk", Yaml: "{name: desk, team: treasury, tools: [greet]}"},
	)
	if status.Code(err) != codes.PermissionDenied {
		t.Errorf("putting another team's server gives %v", err)
	}
	retail("stop desk").Want(t, 0)
}
