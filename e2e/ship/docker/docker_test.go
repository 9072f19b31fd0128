//go:build docker

// Package docker ships servers to the real engine that run.sh starts.
package docker

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

func TestMain(m *testing.M) {
	engine := os.Getenv("SHIPYARD_TEST_ENGINE")
	if engine == "" {
		log.Fatal("run these with make test-docker, which starts an engine of their own")
	}
	cleanUp, err := harness.SetUp()
	if err != nil {
		log.Fatal(err)
	}
	harness.Env = append(harness.Env, "SHIPYARD_DOCKER=docker", "DOCKER_HOST="+engine, "DOCKER_CONFIG="+os.Getenv("DOCKER_CONFIG"))
	code := m.Run()
	cleanUp()
	os.Exit(code)
}

const project = `
-- shipyard.yaml --
name: shop
-- tools/greet.yaml --
{name: greet, description: Greets., script: return "hello", tests: [{name: greets, result: hello}]}
-- servers/desk.yaml --
{name: desk, tools: [greet]}
`

const usualURL = "http://127.0.0.1:18282/mcp"

// command runs a program in the tests' environment. Arguments before the first without "=" are variables.
func command(dir string, args ...string) *exec.Cmd {
	env := harness.Env[:len(harness.Env):len(harness.Env)]
	for strings.Contains(args[0], "=") {
		env, args = append(env, args[0]), args[1:]
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, env
	return cmd
}

func sh(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := command(dir, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
}

func call(ctx context.Context, transport mcp.Transport, tool string) (string, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return "", err
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool})
	if err != nil {
		return "", err
	}
	return result.Content[0].(*mcp.TextContent).Text, nil
}

func over(url, token string) mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint:             url,
		HTTPClient:           &http.Client{Transport: bearer(token)},
		DisableStandaloneSSE: true,
		MaxRetries:           -1,
	}
}

// wantAnswer waits for a server that something other than shipyard run started.
func wantAnswer(t *testing.T, url, token, tool, want string) {
	t.Helper()
	text, err := call(t.Context(), over(url, token), tool)
	for deadline := time.Now().Add(10 * time.Second); err != nil &&
		time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		text, err = call(t.Context(), over(url, token), tool)
	}
	if !strings.Contains(text, want) {
		t.Fatalf("%s answers %q, %v; want %q", tool, text, err, want)
	}
	wantRefusal(t, url, "another-token")
}

func wantRefusal(t *testing.T, url, token string) {
	t.Helper()
	if _, err := call(t.Context(), over(url, token), "greet"); err == nil {
		t.Fatalf("%s answers token %s", url, token)
	}
}

func run(t *testing.T, dir string, args ...string) (token string) {
	t.Helper()
	var result struct{ Token string }
	harness.Run(t, dir, append(args, "--yes", "--json")...).Want(t, 0).JSON(t, &result)
	return result.Token
}

func TestTheExportedDockerfileAndComposeFile(t *testing.T) {
	dir := harness.Project(t, project)
	out := filepath.Join(t.TempDir(), "bundle")
	harness.Run(t, dir, "export", "desk", "--out", out).Want(t, 0)
	harness.Run(t, dir, "image", "--runtime", "--out", "runtime.tar").Want(t, 0)
	sh(t, dir, "docker", "load", "--input", "runtime.tar")
	const token = "a-token-that-is-long-enough"
	settings := []string{"SHIPYARD_TRUSTED_KEY=" + harness.Run(t, dir, "key").Stdout, "SHIPYARD_MCP_TOKEN=" + token}

	sh(t, out, "docker", "build", "--tag", "by-hand", ".")
	byHand := append(
		settings,
		"docker",
		"run",
		"-p",
		"127.0.0.1:18282:18282",
		"-e",
		"SHIPYARD_TRUSTED_KEY",
		"-e",
		"SHIPYARD_MCP_TOKEN",
	)
	if output, err := command(out, append(byHand, "--rm", "by-hand")...).CombinedOutput(); err == nil ||
		!strings.Contains(string(output), "SHIPYARD_STATE") {
		t.Errorf("with nowhere to keep its state: %v %s", err, output)
	}
	id := sh(t, out, append(byHand, "-d", "-v", "by-hand:/state", "-e", "SHIPYARD_STATE=/state", "by-hand")...)
	wantAnswer(t, usualURL, token, "greet", "hello")
	sh(t, out, "docker", "stop", id)
	wantRefusal(t, usualURL, token)

	compose := append(settings, os.Getenv("SHIPYARD_TEST_COMPOSE"))
	sh(t, out, append(compose, "up", "--build", "--detach")...)
	wantAnswer(t, usualURL, token, "greet", "hello")
	sh(t, out, append(compose, "down")...)
	wantRefusal(t, usualURL, token)
}

func TestALimitOutlastsItsContainer(t *testing.T) {
	dir := harness.Project(t, project, `
-- shipyard.yaml --
name: limited
-- policies/once.yaml --
{name: once, tools: [greet], max_calls_per_run: 1}
-- servers/desk.yaml --
{name: counter, tools: [greet]}`)
	answers := []string{"hello", "limits these calls to 1"}
	for _, want := range answers {
		wantAnswer(t, usualURL, run(t, dir, "run", "counter"), "greet", want)
		harness.Run(t, dir, "delete", "counter", "--yes").Want(t, 0)
	}

	harness.Run(t, dir, "image", "--runtime", "--out", "runtime.tar").Want(t, 0)
	sh(t, dir, "docker", "load", "--input", "runtime.tar")
	const token = "a-token-that-is-long-enough"
	compose := []string{
		"SHIPYARD_TRUSTED_KEY=" + harness.Run(t, dir, "key").Stdout, "SHIPYARD_MCP_TOKEN=" + token,
		os.Getenv("SHIPYARD_TEST_COMPOSE"),
	}
	// Each version is exported to a new folder.
	for i, folder := range []string{"first", "second"} {
		out := filepath.Join(t.TempDir(), folder)
		harness.Run(t, dir, "export", "counter", "--out", out).Want(t, 0)
		sh(t, out, append(compose, "up", "--build", "--detach")...)
		t.Cleanup(func() { sh(t, out, append(compose, "down")...) })
		wantAnswer(t, usualURL, token, "greet", answers[i])
		sh(t, out, append(compose, "down")...)
	}
}

func TestTheDaemonlessImageOnStdio(t *testing.T) {
	dir := harness.Project(t, project, "-- servers/desk.yaml --\n{name: desk, version: '2', transport: stdio, tools: [greet]}")
	harness.Run(t, dir, "image", "desk", "--out", "desk.tar").Want(t, 0)
	sh(t, dir, "docker", "load", "--input", "desk.tar")
	cmd := command(
		dir,
		"SHIPYARD_TRUSTED_KEY="+harness.Run(t, dir, "key").Stdout,
		"docker",
		"run",
		"--rm",
		"-i",
		"--read-only",
		"--volume=on-stdio:/state",
		"--env=SHIPYARD_STATE=/state",
		"-e",
		"SHIPYARD_TRUSTED_KEY",
		"desk:2",
	)
	if text, err := call(t.Context(), &mcp.CommandTransport{Command: cmd}, "greet"); !strings.Contains(text, "hello") {
		t.Errorf("it answers %q, %v", text, err)
	}
	if output, err := command(dir, "docker", "run", "--rm", "desk:2").CombinedOutput(); err == nil ||
		!strings.Contains(string(output), "SHIPYARD_TRUSTED_KEY") {
		t.Errorf("with no trusted key: %v %s", err, output)
	}
}

func TestAContainersLifeOnEachTarget(t *testing.T) {
	tcp := os.Getenv("SHIPYARD_TEST_TCP")
	sh(t, "", "docker", "context", "create", "yard", "--docker", "host="+tcp)
	for _, target := range []string{"local", "by-tcp", "by-context"} {
		t.Run(target, func(t *testing.T) {
			dir := harness.Project(
				t,
				project,
				"-- shipyard.yaml --\n{name: shop, targets: {by-tcp: '"+tcp+"', by-context: {context: yard}}}",
				"-- servers/desk.yaml --\n{name: desk, tools: [greet], target: "+target+"}",
			)
			// A command that went to the local engine by mistake would find none.
			wrong := "UNUSED=1"
			if target != "local" {
				wrong = "DOCKER_HOST=unix://" + filepath.Join(dir, "none.sock")
			}
			harness.Run(t, dir, wrong, "status").Want(t, 0, "desk is ABSENT on target "+target)
			token := run(t, dir, wrong, "run", "desk")
			wantAnswer(t, usualURL, token, "greet", "hello")
			const confinement = "{{.Config.User}} {{.HostConfig.ReadonlyRootfs}} {{.HostConfig.CapDrop}} {{.HostConfig.PortBindings}}"
			confined := sh(t, dir, "docker", "inspect", "-f", confinement, "shipyard-shop-desk")
			if confined != "65532:65532 true [ALL] map[18282/tcp:[{127.0.0.1 18282}]]" {
				t.Errorf("the container is %s", confined)
			}
			if strings.Contains(
				sh(t, dir, "docker", "inspect", "shipyard-shop-desk")+harness.Run(t, dir, wrong, "logs", "desk").Want(t, 0, "desk").Stdout,
				token,
			) {
				t.Error("Docker has the token")
			}

			harness.Write(
				t,
				dir,
				"-- tools/greet.yaml --\n"+`{name: greet, description: Greets., script: return "ahoy", tests: [{name: greets, result: ahoy}]}`,
			)
			harness.Run(t, dir, wrong, "status", "desk").Want(t, 0, "RUNNING", "tool greet")
			token = run(t, dir, wrong, "run", "desk")
			wantAnswer(t, usualURL, token, "greet", "ahoy")
			if shown := harness.Run(t, dir, wrong, "status").Want(t, 0, "RUNNING").Stdout; strings.Contains(shown, "Changed") {
				t.Error(shown)
			}
			harness.Run(t, dir, wrong, "stop", "desk").Want(t, 0, "STOPPED")
			wantRefusal(t, usualURL, token)
			harness.Run(t, dir, wrong, "delete", "desk", "--yes").Want(t, 0)
			if left := sh(t, dir, "docker", "ps", "-aq", "--filter", "label=dev.shipyard.project") +
				sh(t, dir, "docker", "images", "-q", "desk:0.1.0-*"); left != "" {
				t.Errorf("left behind: %s", left)
			}
		})
	}
}

func TestAFailedStartSaysWhyAndKeepsTheLastContainer(t *testing.T) {
	dir := harness.Project(t, project)
	t.Cleanup(func() { harness.Run(t, dir, "delete", "desk", "--yes").Want(t, 0) })
	harness.Run(t, dir, "SHIPYARD_CALLER=not json", "run", "desk", "--yes").Want(t, 1, "FAILED", "SHIPYARD_CALLER")
	harness.Run(t, dir, "status").Want(t, 0, "FAILED", "SHIPYARD_CALLER")
	token := run(t, dir, "run", "desk")
	taken, err := net.Listen("tcp", "127.0.0.1:18300")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	harness.Run(t, dir, "run", "desk", "--yes", "--port", "18300").Want(t, 1, "in use", "put back")
	wantAnswer(t, usualURL, token, "greet", "hello")
}

func upstreamOn(t *testing.T, address string) (*mcp.Server, string) {
	crm := mcp.NewServer(&mcp.Implementation{Name: "crm"}, nil)
	describeFind(crm, "Finds.")
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{
		Listener: listener,
		Config:   &http.Server{Handler: mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return crm }, nil)},
	}
	server.Start()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return crm, "http://localhost:" + port
}

func describeFind(crm *mcp.Server, description string) {
	crm.AddTool(
		&mcp.Tool{Name: "find", Description: description, InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "found upstream"}}}, nil
		},
	)
}

func TestDependenciesOnLoopback(t *testing.T) {
	postgres, err := localpg.Start(t.Context(), localpg.Config{Home: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = postgres.Stop() }()
	for name, tc := range map[string]struct {
		listen, network string
		reached         bool
	}{
		"the host network reaches loopback":             {"127.0.0.1:0", "", true},
		"a bridge reaches what listens there too":       {"0.0.0.0:0", "bridge", true},
		"a bridge does not reach loopback, and says so": {"127.0.0.1:0", "bridge", false},
	} {
		t.Run(name, func(t *testing.T) {
			crm, url := upstreamOn(t, tc.listen)
			database := "DATABASE_URL=" + forward(t, tc.listen, postgres.URL())
			dir := harness.Project(
				t,
				"-- schema.sql --",
				"-- shipyard.yaml --\n{name: shop, database: {schema: schema.sql}, upstreams: {crm: '"+url+"'}}",
				`-- tools/all.yaml --
{name: find, description: Finds., proxy: {upstream: crm, tool: find}, twin: {result: 1}, tests: [{name: finds, result: 1}]}
---
{name: count, description: Counts., read_only: true, sql: select 42 as n, tests: [{name: counts, result: [{n: 42}]}]}
-- servers/desk.yaml --
{name: desk, tools: [find, count]}`,
			)
			t.Cleanup(func() { harness.Run(t, dir, "delete", "desk", "--yes").Want(t, 0) })
			token := run(t, dir, database, "SHIPYARD_PROBE_INTERVAL=200ms", "run", "desk", "--network="+tc.network)
			if !tc.reached {
				harness.Run(t, dir, database, "run", "desk", "--network=bridge", "--plan").
					Want(t, 0, "cannot be reached from a bridge network")
				harness.Run(t, dir, "status").Want(t, 0, "RUNNING", "Unavailable", "crm", "database")
				return
			}
			wantAnswer(t, usualURL, token, "find", "found upstream")
			wantAnswer(t, usualURL, token, "count", "42")
			describeFind(crm, "Finds more.")
			for deadline := time.Now().Add(10 * time.Second); !strings.Contains(harness.Run(t, dir, "status").Stdout, "upstream tool crm/find"); {
				if time.Now().After(deadline) {
					t.Fatal(harness.Run(t, dir, "status").Stdout)
				}
			}
		})
	}
}

// forward offers a private Postgres, which has only a socket, on a TCP address.
func forward(t *testing.T, address, socketURL string) string {
	u, _ := url.Parse(socketURL)
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	socket := u.Query().Get("host") + "/.s.PGSQL." + u.Query().Get("port")
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("unix", socket); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	u.Host, u.RawQuery = "localhost:"+port, "sslmode=disable"
	return u.String()
}
