//go:build docker

// Package compose runs deploy/compose.yaml on the real engine that ../docker/run.sh starts.
package compose

import (
	"bytes"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const url = "http://127.0.0.1:18280"

func TestMain(m *testing.M) {
	if os.Getenv("SHIPYARD_TEST_ENGINE") == "" {
		log.Fatal("run this with make test-compose, which starts an engine of its own")
	}
	os.Exit(harness.Main(m))
}

// shell runs a script in the repository, where $compose has its file.
func shell(t *testing.T, script string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("bash", "-euc", script)
	compose := os.Getenv("SHIPYARD_TEST_COMPOSE")
	cmd.Dir, cmd.Stderr, cmd.Env = harness.Root, &stderr,
		append(os.Environ(), "COMPOSE="+compose, "compose="+compose+" --file deploy/compose.yaml",
			"POSTGRES_IMAGE=base", "NATS_IMAGE=base", "QDRANT_IMAGE=base", "QDRANT_URL=", "SHIPYARD_HOME="+t.TempDir())
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", script, err, out, stderr.Bytes()[max(0, stderr.Len()-3000):])
	}
	return string(out)
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestCompose(t *testing.T) {
	shell(t, "e2e/cluster/compose/image.sh base "+harness.Variable("SHIPYARD_POSTGRES_BIN")+` "$(go -C e2e tool -n nats-server)"`)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(shell(t, "$compose ps --all; $compose logs --tail 8"))
		}
		shell(t, "$compose down --volumes")
	})
	const up = "deploy/up.sh --scale qdrant=0"
	_, exports, _ := strings.Cut(shell(t, up), "this shell:")
	token, dir := strings.TrimSpace(shell(t, exports+`test "$SHIPYARD_URL" = `+url+`; echo "$SHIPYARD_TOKEN"`)),
		t.TempDir()
	want := func(command string, code int, texts ...string) harness.Outcome {
		t.Helper()
		return harness.Run(t, dir, append([]string{"SHIPYARD_URL=" + url, "SHIPYARD_TOKEN=" + token}, strings.Fields(command)...)...).
			Want(t, code, texts...)
	}
	healthy := func(text string, times int) {
		t.Helper()
		cluster.Eventually(t, "the doctor is content", func() bool {
			doctor := harness.Run(t, dir, "SHIPYARD_URL="+url, "SHIPYARD_TOKEN="+token, "doctor")
			return doctor.Code == 0 && strings.Count(doctor.Stdout, text) == times
		})
	}
	story := func() {
		t.Helper()
		want("deploy support-agent --model dummy/reference", 0, "LIVE")
		want("deploy support-agent --model dummy/reckless", 1, "BLOCKED")
		want("simulate support-agent", 0)
		want("knowledge search notes overdraft", 0, "fees.md")
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: url + "/mcp", HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "list_library"}); err != nil ||
			result.IsError {
			t.Fatal(result, err)
		}
		shell(t, "wget -q -O - "+url+" | grep -qi 'sign in'")
	}
	want("init", 0)
	harness.Write(
		t,
		dir,
		"-- knowledge/notes.yaml --\n{name: notes, documents: [notes/*.md]}\n-- notes/fees.md --\nAn overdraft costs five dollars.",
	)
	healthy("1 ready", len(cluster.Services))
	story()
	for port := range strings.FieldsSeq(shell(t, `docker ps --format '{{.Ports}}'`)) {
		if !strings.HasPrefix(port, "127.0.0.1:") {
			t.Errorf("%s is published beyond loopback", port)
		}
	}

	t.Log("every service is scaled to two")
	scaled := "SHIPYARD_PORT=18280-18281 SHIPYARD_PUBLIC_URL=" + url + " " + up
	for _, service := range cluster.Services {
		scaled += " --scale " + service + "=2"
	}
	shell(t, scaled)
	healthy("2 ready", len(cluster.Services)-1)
	healthy("1 standby", 1)
	story()

	t.Log("it is backed up, wiped, and restored")
	backup := filepath.Join(dir, "backup.zip")
	versions, key := want("versions support-agent", 0).Stdout, shell(t, "$compose exec -T registry shipyard key")
	shell(t, "$compose exec -T registry shipyard backup - >"+backup+"; $compose down --volumes")
	shell(t, "$compose run --rm -T registry restore - <"+backup+"; "+up)
	healthy("1 ready", len(cluster.Services))
	want("versions support-agent", 0, versions)
	want("rollback support-agent", 0)
	want("simulate support-agent", 0)
	if restored := shell(t, "$compose exec -T registry shipyard key"); restored != key {
		t.Errorf("the signing key is now\n%s", restored)
	}
}
