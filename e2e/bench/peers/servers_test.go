package peers

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

//go:embed testdata/shop.txtar
var shopProject string

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func database(b *testing.B, project string) string {
	schema, err := os.ReadFile(filepath.Join(project, "schema.sql"))
	must(b, err)
	address, err := url.Parse(pgtest.URL(b))
	must(b, err)
	options := address.Query()
	options.Del("channel_binding") // asyncpg does not know it.
	address.RawQuery = options.Encode()
	conn, err := pgtext.Connect(b.Context(), address.String(), nil)
	must(b, err)
	defer conn.Close()
	must(b, conn.Script(b.Context(), fmt.Sprintf(`%s insert into orders
		select a * 10 + n, 'A-' || a, 'Item ' || n || ' of A-' || a, n * 9.95 from generate_series(0, %d) a, generate_series(1, 10) n; analyze`, schema, accounts-1)))
	return address.String()
}

func upstream(b *testing.B) string {
	type query struct {
		Account string `json:"account" jsonschema:"The account."`
		Limit   int    `json:"limit" jsonschema:"The most contacts to return."`
	}
	crm := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	mcp.AddTool(crm, &mcp.Tool{Name: "find_contacts", Description: "Find the contacts of an account."},
		func(_ context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, any, error) {
			var contacts []string
			for n := range q.Limit {
				contacts = append(contacts, fmt.Sprintf(`{"name":"Contact %d of %s"}`, n+1, q.Account))
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "[" + strings.Join(contacts, ",") + "]"}}},
				nil, nil
		})
	listener := httptest.NewServer(
		mcp.NewStreamableHTTPHandler(
			func(*http.Request) *mcp.Server { return crm },
			&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true},
		),
	)
	b.Cleanup(listener.Close)
	return listener.URL
}

// A contender is one way to serve the two tools.
type contender struct {
	name    string
	command func(port, auditLog string) *exec.Cmd
	// bare means that it has no policy and no audit log.
	bare bool
}

// contenders has Shipyard first.
func contenders(b *testing.B) []contender {
	project := harness.Project(b, shopProject)
	variables := []string{"DATABASE_URL=" + database(b, project), "CRM_URL=" + upstream(b)}
	bundle := harness.Export(b, project, "shop", variables[1])
	bare := filepath.Join(b.TempDir(), "bare")
	harness.Exec(b, ".", append(os.Environ(), "CGO_ENABLED=0"), "go", "build", "-o", bare, "./bare")
	// A server is shipped in an image or an archive. The page cache holds a linker's own output in larger blocks.
	installed := filepath.Join(b.TempDir(), "shipyard")
	harness.Exec(b, ".", os.Environ(), "cp", harness.Binary, installed)
	peer := func(program string, args ...string) func(port, auditLog string) *exec.Cmd {
		return func(port, auditLog string) *exec.Cmd {
			cmd := exec.Command(program, args...)
			cmd.Env = append(
				[]string{
					"PORT=" + port,
					"AUDIT_LOG=" + auditLog,
					"TOKEN=" + harness.BundleToken,
					"NODE_ENV=production",
					"FASTMCP_CHECK_FOR_UPDATES=off",
				},
				variables...)
			return cmd
		}
	}
	return []contender{
		{name: "Shipyard", command: func(port, auditLog string) *exec.Cmd {
			cmd := harness.Command(
				project,
				"SHIPYARD_MCP_TOKEN="+harness.BundleToken,
				"SHIPYARD_AUDIT_LOG="+auditLog,
				"run-bundle",
				bundle,
				"--listen",
				"127.0.0.1:"+port,
			)
			cmd.Path, cmd.Env = installed, append(cmd.Env, variables...)
			return cmd
		}},
		{name: "TypeScript", command: peer("typescript/node_modules/.bin/node", "typescript/dist/server.js")},
		{name: "FastMCP", command: peer("python/.venv/bin/python", "python/server.py")},
		{name: "Bare Go SDK", command: peer(bare), bare: true},
	}
}

// A process is a contender that has listed both tools.
type process struct {
	contender
	b             *testing.B
	cmd           *exec.Cmd
	url, auditLog string
	log           bytes.Buffer
	startedIn     time.Duration
}

func (c contender) start(b *testing.B) *process {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	must(b, free.Close())
	p := &process{
		contender: c,
		b:         b,
		url:       "http://" + free.Addr().String() + "/mcp",
		auditLog:  filepath.Join(b.TempDir(), "audit.log"),
	}
	p.cmd = c.command(strconv.Itoa(free.Addr().(*net.TCPAddr).Port), p.auditLog)
	p.cmd.Stderr = &p.log
	began := time.Now()
	must(b, p.cmd.Start())
	b.Cleanup(p.stop)
	first := &client{url: p.url, revision: with2026}
	defer first.hangUp()
	for ; ; time.Sleep(2 * time.Millisecond) {
		list, err := first.ask("tools/list", "")
		if p.startedIn = time.Since(began); bytes.Contains(list, []byte(sqlTool)) &&
			bytes.Contains(list, []byte(proxiedTool)) {
			return p
		}
		if p.startedIn > 30*time.Second {
			p.stop()
			b.Fatalf("%s did not list its tools: %v %s\n%s", c.name, err, list, &p.log)
		}
	}
}

func (p *process) stop() {
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		_ = p.cmd.Wait() // The peers end by the signal.
	}
}

// field reads a number from a file of /proc, by its place after a marker.
func (p *process) field(file, after string, place int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file))
	must(p.b, err)
	_, rest, _ := strings.Cut(string(text), after)
	number, err := strconv.ParseFloat(strings.Fields(rest)[place], 64)
	must(p.b, err)
	return number
}

// memoryMiB reads what the process costs the machine. Proportional counts each page of a file by the process's
// share of it, and private counts only what is mapped from no file.
func (p *process) memoryMiB() (proportional, private float64) {
	return p.field("smaps_rollup", "\nPss:", 0) / 1024, p.field("smaps_rollup", "\nAnonymous:", 0) / 1024
}

// cpuMicros adds user and system time, which Linux counts in hundredths of a second.
func (p *process) cpuMicros() float64 {
	return (p.field("stat", ") ", 11) + p.field("stat", ") ", 12)) * 1e4
}
