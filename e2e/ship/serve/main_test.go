// Package serve tests run-bundle in the real binary, with the official Go client.
package serve

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	with2025, with2026 = "2025-11-25", "2026-07-28"
	token              = "token-of-the-tests"
	approverToken      = "token-of-the-approver"
	speaks             = "SHIPYARD_MCP_SPEAKS_FOR_CALLERS=1"
	quickProbes        = "SHIPYARD_PROBE_INTERVAL=100ms"
)

var revisions = []string{with2025, with2026}

//go:embed testdata/desk.txtar
var deskProject string

// scratch holds the bundles that tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "shipyard-serve-"); err != nil {
		log.Fatal(err)
	}
	code := harness.Main(m)
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

// export takes variables, then a name and flags.
func export(t *testing.T, project string, args ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "bundle")
	name := slices.IndexFunc(args, func(arg string) bool { return !strings.Contains(arg, "=") })
	harness.Run(t, project, append(slices.Insert(args, name, "export"), "--out", out)...).Want(t, 0)
	return out
}

var exportDesk sync.Once

// desk returns a copy of the server of own tools.
func desk(t *testing.T) string {
	t.Helper()
	exportDesk.Do(func() { must(t, os.CopyFS(scratch, os.DirFS(export(t, harness.Project(t, deskProject), "desk")))) })
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(scratch)))
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in: %.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in: %.3000s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}

// database starts a live one, and returns its variable and a way to change it.
func database(t *testing.T) (variable string, run func(sql string)) {
	url := pgtest.URL(t)
	conn, err := pgtext.Connect(t.Context(), url, nil)
	must(t, err)
	t.Cleanup(conn.Close)
	run = func(sql string) { must(t, conn.Script(t.Context(), sql)) }
	run("create table credits (id serial primary key, account text not null, amount numeric not null, card text)")
	return "DATABASE_URL=" + url, run
}

type server struct {
	t   *testing.T
	url string
	cmd *exec.Cmd
	log bytes.Buffer
}

func serve(t *testing.T, bundle string, variables ...string) *server {
	t.Helper()
	args := append(
		[]string{"SHIPYARD_MCP_TOKEN=" + token, "SHIPYARD_APPROVER_TOKEN=" + approverToken, "SHIPYARD_STATE=" + t.TempDir()},
		variables...)
	s := &server{t: t, cmd: harness.Command(t.TempDir(), append(args, "run-bundle", bundle, "--listen", ":0", "--json")...)}
	s.cmd.Stderr = &s.log
	out, err := s.cmd.StdoutPipe()
	must(t, err)
	must(t, s.cmd.Start())
	t.Cleanup(func() {
		if log := s.stop(); t.Failed() {
			t.Logf("the server said:\n%.4000s", log)
		}
	})
	var announced struct{ URL, Error string }
	if err := json.NewDecoder(out).Decode(&announced); announced.URL == "" {
		t.Fatalf("the server did not start: %v %s", err, announced.Error)
	}
	s.url = announced.URL
	return s
}

// stop wants a clean exit, and returns standard error.
func (s *server) stop() string {
	if s.cmd.ProcessState == nil {
		_ = s.cmd.Process.Signal(syscall.SIGTERM)
		if err := s.cmd.Wait(); err != nil {
			s.t.Errorf("the server ended with %v", err)
		}
	}
	return s.log.String()
}

// headers go with the token, unless they have their own Authorization.
type headers map[string]string

var approver = headers{"Authorization": "Bearer " + approverToken}

func as(account string) headers { return headers{"Shipyard-Caller": `{"account": "` + account + `"}`} }

func (h headers) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	for name, value := range h {
		r.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (s *server) fetch(method, path, body string, h headers, status int) (string, http.Header) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	must(s.t, err)
	response, err := h.RoundTrip(request)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		s.t.Fatalf("%s %s gave %d, not %d: %v %s", method, path, response.StatusCode, status, err, text)
	}
	return string(text), response.Header
}

func (s *server) get(path string) string {
	s.t.Helper()
	text, _ := s.fetch(http.MethodGet, path, "", nil, http.StatusOK)
	return text
}

type status struct {
	State, Name  string
	BundleDigest string `json:"bundle_digest"`
	RecentCalls  []any  `json:"recent_calls"`
	PendingCalls []struct {
		CallID string `json:"call_id"`
	} `json:"pending_calls"`
	UnknownCalls []struct {
		CallID string `json:"call_id"`
	} `json:"unknown_calls"`
}

func (s *server) status() (status status) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.get("/status")), &status))
	return status
}

type client struct {
	*mcp.ClientSession
	t *testing.T
}

func connect(t *testing.T, transport mcp.Transport, revision string, options *mcp.ClientOptions) client {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).
		Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("the revision is %s, not %s", got, revision)
	}
	return client{session, t}
}

func (s *server) connect(revision string, h headers, options *mcp.ClientOptions) client {
	s.t.Helper()
	return connect(
		s.t,
		&mcp.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: &http.Client{Transport: h}, MaxRetries: -1},
		revision,
		options,
	)
}

func person(agrees func(question string) bool) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": agrees(r.Params.Message)}}, nil
	}}
}

func params(tool, arguments string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
}

func (c client) want(call *mcp.CallToolParams, fails bool, parts ...string) string {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), call)
	must(c.t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != fails {
		c.t.Fatalf("%s: isError is %t: %s", call.Name, result.IsError, text)
	}
	has(c.t, text, parts...)
	return text
}

func (c client) ok(tool, arguments string, parts ...string) string {
	c.t.Helper()
	return c.want(params(tool, arguments), false, parts...)
}

func (c client) refused(tool, arguments string, parts ...string) string {
	c.t.Helper()
	return c.want(params(tool, arguments), true, parts...)
}

func (c client) tools() string {
	c.t.Helper()
	list, err := c.ListTools(c.t.Context(), nil)
	must(c.t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}
