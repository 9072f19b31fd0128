package serve

import (
	"bufio"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	noDatabase = "DATABASE_URL=postgres://nobody:hunter2@127.0.0.1:1/none"
	anyCaller  = `SHIPYARD_CALLER={"account": "A"}`
)

// start runs a bundle on a standard input that has ended, so one that passes its checks exits with 0.
func start(t *testing.T, bundle string, variables ...string) harness.Outcome {
	t.Helper()
	outcome := harness.Run(
		t,
		bundle,
		append(append([]string{noDatabase, anyCaller}, variables...), "run-bundle", ".", "--stdio", "--json")...)
	if outcome.Stdout != "" {
		t.Errorf("standard output has more than the protocol: %s", outcome.Stdout)
	}
	return outcome
}

func TestAnyChangeToTheFilesStopsTheStart(t *testing.T) {
	t.Parallel()
	dir := desk(t)
	files, err := os.ReadDir(dir)
	if must(t, err); len(files) < 13 {
		t.Fatalf("the bundle has only %d files", len(files))
	}
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		content, err := os.ReadFile(path)
		must(t, err)
		changed := append([]byte{}, content...)
		changed[len(changed)/2] ^= 1
		must(t, os.WriteFile(path, changed, 0o644))
		start(t, dir).Want(t, 1, file.Name())
		must(t, os.Remove(path))
		start(t, dir).Want(t, 1, file.Name(), "missing")
		must(t, os.WriteFile(path, content, 0o644))
	}
	start(t, dir).Want(t, 0)
	must(t, os.Symlink("tools.json", filepath.Join(dir, "link")))
	start(t, dir).Want(t, 1, "link is not a plain file")
	must(t, os.Remove(filepath.Join(dir, "link")))
	harness.Write(t, dir, "-- more/.extra --\n")
	start(t, dir).Want(t, 1, "more/.extra is not part of the bundle")
	harness.Write(t, dir, "-- manifest.json --\n"+`{"format": 99}`)
	start(t, dir).Want(t, 1, "format 99")
	harness.Write(t, dir, "-- manifest.json --\n"+`{"format": 1, "requires": {"runtime": "99.0.0"}}`)
	start(t, dir).Want(t, 1, "needs Shipyard 99.0.0")
}

// resign changes the verdict, and signs it with a new key, whose variable it returns.
func resign(t *testing.T, dir, from, to string) string {
	path := filepath.Join(dir, "verdict.dsse.json")
	var envelope struct {
		PayloadType string              `json:"payloadType"`
		Payload     []byte              `json:"payload"`
		Signatures  []map[string]string `json:"signatures"`
	}
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(content, &envelope))
	has(t, string(envelope.Payload), from)
	envelope.Payload = []byte(strings.Replace(string(envelope.Payload), from, to, 1))
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signature := ed25519.Sign(
		key,
		fmt.Appendf(
			nil,
			"DSSEv1 %d %s %d %s",
			len(envelope.PayloadType),
			envelope.PayloadType,
			len(envelope.Payload),
			envelope.Payload,
		),
	)
	envelope.Signatures = []map[string]string{{"sig": base64.StdEncoding.EncodeToString(signature)}}
	content, err = json.Marshal(envelope)
	must(t, err)
	must(t, os.WriteFile(path, content, 0o644))
	der, err := x509.MarshalPKIXPublicKey(public)
	must(t, err)
	return "SHIPYARD_TRUSTED_KEY=" + string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func TestOnlyATrustedWholePassIsServed(t *testing.T) {
	t.Parallel()
	const passed = `"verdict":"VERDICT_PASSED"`
	for verdict, cause := range map[string]string{
		`"verdict":"VERDICT_BLOCKED"`: "verdict is BLOCKED", `"verdict":"VERDICT_INCONCLUSIVE"`: "verdict is INCONCLUSIVE",
		passed + `,"partial":true`: "only a part of its suite", passed + `,"replayed":true`: "replayed",
	} {
		dir := desk(t)
		start(t, dir, resign(t, dir, passed, verdict)).Want(t, 1, cause)
	}
	dir, home := desk(t), filepath.Join(t.TempDir(), "none")
	trusted := resign(t, dir, passed, passed)
	start(t, dir).Want(t, 1, "not trusted")
	start(t, dir, "SHIPYARD_HOME="+home).Want(t, 1, "not trusted")
	start(t, dir, "SHIPYARD_HOME="+home, "SHIPYARD_STATE="+t.TempDir(), trusted).Want(t, 0)
	start(t, dir, "SHIPYARD_HOME=", "SHIPYARD_STATE="+t.TempDir(), trusted).Want(t, 0)
	start(t, dir, "SHIPYARD_HOME=", trusted).Want(t, 2, "needs a place for its state")
	if _, err := os.Stat(home); err == nil {
		t.Error("a home was made")
	}
	start(t, export(t, harness.Project(t, deskProject), "front", "--model", "dummy/reference")).Want(t, 1, "dummy's verdict")
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	dir := desk(t)
	for setting, cause := range map[string]string{
		"DATABASE_URL=": "not set: DATABASE_URL", "DATABASE_URL=hunter2": "not one of Postgres",
		"SHIPYARD_CALLER=": "give needs a caller", "SHIPYARD_CALLER=A": "JSON object",
		"SHIPYARD_PROBE_INTERVAL=30": "SHIPYARD_PROBE_INTERVAL", "SHIPYARD_MCP_TOKEN_SHA256=abc": "64 hex digits",
		"SHIPYARD_STATUS_PAGE=maybe":   "1 or 0",
		"SHIPYARD_TRUSTED_KEY=nothing": "SHIPYARD_TRUSTED_KEY", "SHIPYARD_AUDIT_LOG=audit.log": "in the bundle's folder",
	} {
		lacks(t, start(t, dir, setting).Want(t, 2, cause).Stderr, "hunter2")
	}
	start(t, dir, "SHIPYARD_CALLER=", speaks).Want(t, 2, "needs a caller")
	harness.Run(t, dir, noDatabase, anyCaller, "run-bundle", ".").Want(t, 2, "SHIPYARD_MCP_TOKEN")

	plain := export(t, harness.Project(t, deskProject), "plain")
	harness.Run(t, plain, "SHIPYARD_MCP_TOKEN="+token, "run-bundle", ".", "--listen", ":0").Want(t, 2, "transport is stdio")
	connect(
		t,
		&mcp.CommandTransport{Command: harness.Command(plain, "run-bundle", ".")},
		with2026,
		nil,
	).ok("builtin.hash", `{"text": "a"}`, "ca978112")
}

func TestThePortAnswers503UntilItIsCheckedAndASilentDatabaseDoesNotStopIt(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	s := &server{t: t, url: "http://" + free.Addr().String()}
	s.cmd = harness.Command(desk(t), "DATABASE_URL=postgres://u@"+silent.Addr().String(), anyCaller, "SHIPYARD_STATUS_PAGE=0",
		fmt.Sprintf("SHIPYARD_MCP_TOKEN_SHA256=%X", sha256.Sum256([]byte(token))), "run-bundle", ".", "--listen",
		free.Addr().String())
	must(t, s.cmd.Start())
	defer s.stop()
	probe, err := silent.Accept()
	must(t, err)
	defer probe.Close()
	for _, path := range []string{"/mcp", "/readyz"} {
		if _, header := s.fetch(http.MethodGet, path, "", nil, http.StatusServiceUnavailable); header.Get("Retry-After") == "" {
			t.Error(path + " has no Retry-After")
		}
	}
	eventually(t, "it is ready", func() bool {
		response, err := http.Get(s.url + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	if ready, tools := s.get("/readyz"), s.connect(with2026, nil, nil).tools(); ready != "ready\ndatabase\n" ||
		tools != "builtin__hash close" {
		t.Errorf("it is %q, with %s", ready, tools)
	}
	s.fetch(http.MethodGet, "/", "", nil, http.StatusNotFound)
	s.connect(with2026, as("B"), nil).refused("close", `{}`, "SHIPYARD_MCP_SPEAKS_FOR_CALLERS")
}

func TestBothTransportsAtOnceEndOnASignalOrWithTheInput(t *testing.T) {
	t.Parallel()
	for _, signal := range []bool{true, false} {
		cmd := harness.Command(
			desk(t),
			noDatabase,
			anyCaller,
			"SHIPYARD_MCP_TOKEN="+token,
			"run-bundle",
			".",
			"--stdio",
			"--listen",
			":0",
		)
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		log, logErr := cmd.StderrPipe()
		must(t, errors.Join(inErr, outErr, logErr, cmd.Start()))
		s := &server{t: t, cmd: cmd}
		for lines := bufio.NewScanner(log); s.url == "" && lines.Scan(); {
			_, s.url, _ = strings.Cut(strings.TrimSuffix(lines.Text(), "/mcp"), " is served at ")
		}
		connect(t, &mcp.IOTransport{Reader: out, Writer: in}, with2025, nil).ok("builtin.hash", `{"text": "a"}`)
		s.connect(with2025, nil, nil).ok("builtin.hash", `{"text": "a"}`)
		if signal {
			s.stop()
		} else {
			must(t, errors.Join(in.Close(), cmd.Wait()))
		}
	}
}
