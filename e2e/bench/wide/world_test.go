package wide

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

// A world is a project, and a server on which all its agents are live and have a history.
type world struct {
	*testing.B
	server    *harness.Server
	conn      *grpc.ClientConn
	assistant *mcp.ClientSession
	// dir is the project, and scratch holds what is no part of it.
	dir, scratch string
	variables    []string
	// known has the values of placeholders.
	known   map[string]string
	token   string
	started []string
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

type asAdmin struct{}

func (asAdmin) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+harness.AdminToken)
	return http.DefaultTransport.RoundTrip(r)
}

func newWorld(b *testing.B, scale int) *world {
	w := &world{B: b, token: harness.AdminToken, dir: harness.Project(b, project(scale))}
	docker, err := os.ReadFile("../../ship/testdata/docker")
	w.must(err)
	w.scratch = harness.Project(
		b,
		"-- system --\nDebian\n-- ready --\nready\n-- extra.md --\nMore words.\n-- docker --\n"+string(docker),
	)
	w.must(os.Chmod(w.scratch+"/docker", 0o755))
	w.variables = []string{
		harness.Model(b, clerk),
		"SHIPYARD_DOCKER=" + w.scratch + "/docker",
		"SHIPYARD_MCP_TOKEN=" + harness.BundleToken,
		"SHIPYARD_MAX_DEPLOYS_PER_HOUR=100000",
	}
	w.variables = append(w.variables, "DATABASE_URL="+w.liveDatabase())
	w.server = harness.Up(b, append(w.variables, "--grant", "shop=DATABASE_URL")...)
	w.variables = append(
		w.variables,
		"SHIPYARD_HOME="+b.TempDir(),
		"SHIPYARD_URL="+w.server.URL,
		"SHIPYARD_TOKEN="+harness.AdminToken,
	)
	w.conn, w.known = w.server.Conn(b), map[string]string{"DIR": w.scratch}
	for _, line := range []string{"export desk --out $DIR/desk", "export library --out $DIR/library", "push"} {
		w.must(w.cli(w.expand(line)))
	}
	w.deployAll(scale)
	w.known["RUN"] = w.field("Chat", `{"agent": "agent-0", "message": "add 5", "caller_json": "{\"member\": 1}"}`, "run_id")
	w.addHistory(scale)
	w.assistant = assistantOf(b, w.server)
	return w
}

func (w *world) liveDatabase() (url string) {
	pg, err := localpg.Start(w.Context(), localpg.Config{Home: w.TempDir(), Cache: harness.Cache})
	w.must(err)
	w.Cleanup(func() { _ = pg.Stop() })
	schema, err := os.ReadFile(w.dir + "/schema.sql")
	w.must(err)
	conn, err := pgx.Connect(w.Context(), pg.URL())
	w.must(err)
	defer conn.Close(w.Context())
	_, err = conn.Exec(w.Context(), string(schema))
	w.must(err)
	return pg.URL()
}

// assistantOf is an MCP client whose user agrees to everything.
func assistantOf(t testing.TB, server *harness.Server) *mcp.ClientSession {
	agree := func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}, nil
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "wide", Version: "1"}, &mcp.ClientOptions{ElicitationHandler: agree}).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp", HTTPClient: &http.Client{Transport: asAdmin{}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// settle waits for the gates that calls have started, so that they do not slow the next.
func (w *world) settle() {
	for _, id := range w.started {
		_, err := w.rpc("WatchGate", fmt.Sprintf(`{"gate_id": %q}`, id))
		w.must(err)
	}
	// The bundler goes on reading the project of a gate that was cancelled.
	for len(w.started) > 0 {
		services, err := w.rpc("ListServices", "{}")
		if w.must(err); strings.Contains(fmt.Sprint(services), "events waiting: 0") {
			w.started = nil
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (w *world) deployAll(scale int) {
	api := apiclient.New(w.conn, harness.AdminToken)
	deploy := func(name string) string {
		started, err := api.Deploy(w.Context(), &registryv1.DeployRequest{Request: &gatev1.GateRequest{Name: name}})
		w.must(err)
		report, problems, err := apiclient.Watch(w.Context(), api, started.GetGateId(), func(*registryv1.Progress) {})
		if w.must(err); report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED {
			w.Fatalf("%s did not pass: %s %v", name, report.GetReason(), problems)
		}
		return started.GetGateId()
	}
	for i := range agents * scale {
		deploy(fmt.Sprint("agent-", i))
		w.known["APP"] = w.field(
			"CreateToken",
			fmt.Sprintf(`{"token": {"name": "app-%d", "roles": ["caller"], "speaks_for_callers": true}}`, i),
			"secret",
		)
	}
	deploy("agent-0")
	w.known["GATE"] = deploy("desk")
}

// addHistory copies the one real run and its call, since playing so many would take most of an hour.
// A copy's trace cannot be decrypted, so the real run stays the latest, which is the one that a start checks.
func (w *world) addHistory(scale int) {
	cluster := filepath.Join(w.server.Home, "postgres", "registry")
	password, err := os.ReadFile(cluster + "/password")
	w.must(err)
	status, err := os.ReadFile(cluster + "/data/postmaster.pid")
	w.must(err)
	const socketLine = 4
	conn, err := pgx.Connect(
		w.Context(),
		fmt.Sprintf(
			"host=%s port=5432 dbname=registry user=postgres password=%s",
			strings.Split(string(status), "\n")[socketLine],
			password,
		),
	)
	w.must(err)
	defer conn.Close(w.Context())
	_, err = conn.Exec(w.Context(), fmt.Sprintf(`
		insert into runs (id, project, agent, team, version, outcome, caller, started_by, sandbox, simulated, turns, usage, trace, state, holder, held_until)
		select 'copy-' || n, project, 'agent-' || n %% %[2]d, 'team-' || n %% %[2]d %% 9, 1, outcome, jsonb_build_object('member', n / 10),
			started_by, sandbox, simulated, turns, usage, trace, state, holder, held_until
		from runs, generate_series(1, %[1]d) n;
		insert into calls (id, run_id, project, agent, team, caller, tool, fingerprint, state, arguments, result, sealed, transaction, policy, requested_by)
		select r.id, r.id, r.project, r.agent, r.team, r.caller, tool, sha256(r.id::bytea), c.state, arguments, result, sealed, transaction, policy, requested_by
		from calls c, runs r where r.id like 'copy-%%';
		update runs set place = default where id not like 'copy-%%';
		analyze`, runs*scale, agents*scale))
	w.must(err)
	var digest string
	w.must(conn.QueryRow(w.Context(), "select source_digest from projects").Scan(&digest))
	w.known["SOURCE"] = digest
}

func (w *world) expand(text string) string {
	return os.Expand(text, func(name string) string {
		switch name {
		case "TMP":
			return w.TempDir()
		case "CALL":
			// Nobody may approve a call of their own.
			w.token = w.known["APP"]
			defer func() { w.token = harness.AdminToken }()
			return w.field(
				"Chat",
				fmt.Sprintf(`{"agent": "agent-0", "message": "add 500", "caller_json": "{\"member\": \"%s\"}"}`, w.known["N"]),
				"call_id",
			)
		}
		return w.known[name]
	})
}
