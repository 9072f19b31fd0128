package ship

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
)

// An operator is an assistant, and the person whom it asks.
type operator struct {
	*mcp.ClientSession
	t        *testing.T
	agrees   bool
	question string
	// meanwhile happens once, while a question is open.
	meanwhile func()
}

func (*operator) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+harness.AdminToken)
	return http.DefaultTransport.RoundTrip(r)
}

func connect(t *testing.T, s *harness.Server, revision string) *operator {
	o := &operator{t: t, agrees: true}
	client := mcp.NewClient(
		&mcp.Implementation{Name: "test", Version: "1"},
		&mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if o.question = r.Params.Message; o.meanwhile != nil {
				o.meanwhile()
				o.meanwhile = nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": o.agrees}}, nil
		}},
	)
	var err error
	transport := &mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: &http.Client{Transport: o}}
	o.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = o.Close() })
	return o
}

const works, fails = false, true

func (o *operator) call(isError bool, tool, arguments string, texts ...string) string {
	o.t.Helper()
	result, err := o.CallTool(o.t.Context(), &mcp.CallToolParams{Name: "shipyard_" + tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		o.t.Fatal(err)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != isError {
		o.t.Fatalf("%s: isError is %t: %s", tool, result.IsError, text)
	}
	has(o.t, text, texts...)
	return text
}

func TestAnAssistantShipsAndRunsAServer(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	s, dir := harness.Up(t, e.variable()), harness.Project(t, strings.Split(shop, "-- servers")[0])
	s.Run(t, dir, "push").Want(t, 0)
	const desk, named = `{"name": "desk", "version": "1.10", "port": 18282, "tools": ["greet", "builtin.time"]}`,
		`{"name": "desk"}`
	digest := harness.Run(t, harness.Project(t, shop, "-- servers/desk.yaml --\n{tools: [greet, builtin.time], name: desk, version: 1.10}"), "export", "desk", "--out", "out", "--json").
		Want(t, 0).
		Report(t).
		BundleDigest
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		o := connect(t, s, revision)
		e.set("calls", "")
		o.call(works, "list_shippable", `{}`, `"greet"`, `"builtin.hash"`)
		o.call(works, "targets", `{}`, "1.2.3")
		o.call(works, "validate", desk, `"valid":true`, `"risk":"L0"`)
		o.call(fails, "ship", `{"name": "desk", "tools": ["gret"]}`, `did you mean \"greet\"`)
		o.call(works, "list_servers", `{}`, `"servers":[]`)
		o.call(works, "ship", desk, "PASSED", digest)

		o.agrees = false
		o.call(fails, "run", named, "did not confirm")
		o.call(fails, "delete", named, "did not confirm")
		e.wantNothingStarted()
		o.agrees = true
		result := o.call(works, "run", named, "RUNNING", digest)
		has(t, o.question, "--read-only", digest)
		token := regexp.MustCompile(`symcp_\w+`).FindString(o.question)
		has(t, e.read("environment"), apiclient.HashServerToken(token))
		status, err := o.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "shipyard://status"})
		if err != nil {
			t.Fatal(err)
		}
		has(t, status.Contents[0].Text, "RUNNING")
		lacks(
			t,
			result+status.Contents[0].Text+o.call(
				works,
				"status",
				named,
			)+o.call(
				works,
				"logs",
				named,
				"last words",
			)+s.Run(
				t,
				dir,
				"audit",
				"--json",
			).Stdout,
			token,
		)
		o.call(works, "stop", named, "STOPPED")
		o.call(works, "delete", named, "remove the container", "remove the server")
		o.call(fails, "status", named, "there is no server")
	}
	s.Run(t, dir, "audit").Want(t, 0, "server.put", "server.run", "server.stopped", "server.deleted")

	harness.Write(t, dir, shop, paying)
	deployer := "SHIPYARD_TOKEN=" + s.Token(t, "dev", "--role", "deployer")
	s.Run(t, dir, deployer, "run", "desk", "--yes").Want(t, 2, "admin role")
	s.Run(t, dir, deployer, "image", "desk", "--push", "--tag", "127.0.0.1:1/desk").Want(t, 2, "admin role")
	s.Run(t, dir, "PAY_KEY=only-the-client-has-it", "run", "desk", "--yes").Want(t, 1, "--grant shop=PAY_KEY")
}

func TestAnAssistantPublishesATool(t *testing.T) {
	t.Parallel()
	s := harness.Up(t)
	dir := harness.Project(
		t,
		shop,
		"-- shipyard.yaml --\n{name: shop, database: {schema: schema.sql}}",
		"-- schema.sql --\ncreate table notes (id int primary key);",
	)
	s.Run(t, dir, "push").Want(t, 0)
	o, other := connect(t, s, "2026-07-28"), connect(t, s, "2025-11-25")
	draft := func(name, sql string) string {
		return `{"tool": {"name": "` + name + `", "description": "Counts.", "read_only": true, "sql": "` + sql +
			`", "tests": [{"name": "one", "result": [{"n": 1}]}]}}`
	}
	const named, server = `{"name": "count"}`, `{"name": "till", "tools": ["count"]}`
	o.call(fails, "draft_tool", draft("greet", "select 1 as n"), "kept in the project's folder")
	o.call(fails, "draft_tool", `{"tool": "name: a\n---\nname: b"}`, "one item")
	o.call(fails, "draft_tool", draft("count", "select nope"), "nope")
	o.call(works, "draft_tool", draft("count", "select 2 as n"))
	o.call(works, "test_tool", named, `"passed":false`)
	o.call(fails, "publish_tool", named, "does not pass")
	o.call(works, "draft_tool", draft("count", "select 1 as n"))
	o.call(fails, "ship", server, "is a draft")
	o.meanwhile = func() { other.call(works, "draft_tool", draft("count", "select 0+1 as n")) }
	o.call(fails, "publish_tool", named, "changed since it was shown")
	o.call(works, "publish_tool", named)
	has(t, o.question, "select 0+1 as n")
	o.call(works, "draft_tool", draft("count", "select 3 as n"))
	o.call(works, "ship", server, "PASSED")
	o.call(fails, "ship", `{"name": "desk", "tools": ["count"]}`, "kept in the project's folder")

	// A draft that the schema has left behind must not stop the folder.
	o.call(works, "draft_tool", draft("stale", "select id from notes"))
	harness.Write(t, dir, "-- schema.sql --\ncreate table memos (id int primary key);")
	s.Run(t, dir, "deploy", "desk").Want(t, 0)
	o.call(works, "ship", `{"name": "till"}`, "PASSED")
	harness.Write(t, dir, "-- schema.sql --\ncreate table notes (id int primary key);")
	s.Run(t, dir, "pull").Want(t, 0, "tools/count.api.yaml", "servers/till.api.yaml", "tools/stale.api.yaml")
	harness.Run(t, dir, "gate", "till").Want(t, 0)
	s.Run(t, dir, "push").Want(t, 0)
	o.call(fails, "publish_tool", named, "kept in the project's folder")
	if err := os.Remove(filepath.Join(dir, "tools/stale.api.yaml")); err != nil {
		t.Fatal(err)
	}
	s.Run(t, dir, "push").Want(t, 0)
	lacks(t, o.call(works, "list_shippable", `{}`, `"count"`), "stale")
}

func TestAutoRun(t *testing.T) {
	e := newEngine(t)
	t.Parallel()
	dir := harness.Project(t, shop, "-- servers/desk.yaml --\n{name: desk, tools: [greet], auto_run: true}")
	s := harness.Up(t, e.variable(), "SHIPYARD_MCP_TOKEN=the-operators-own-token", "--grant", "shop=SHIPYARD_MCP_TOKEN", "-C", dir)
	for deadline := time.Now().Add(time.Minute); !strings.Contains(s.Run(t, dir, "status").Stdout, "RUNNING"); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not start")
		}
	}
	has(t, e.read("environment"), apiclient.HashServerToken("the-operators-own-token"))
	harness.Write(t, dir, shop)
	for _, args := range [][]string{{"run", "desk", "--yes"}, {"stop", "desk"}, {"delete", "desk", "--yes"}} {
		s.Run(t, dir, args...).Want(t, 1, "has auto_run")
	}
	connect(t, s, "2026-07-28").call(fails, "ship", `{"name": "desk", "tools": ["builtin.time"]}`, "has auto_run")
}
