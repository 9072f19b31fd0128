package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestServeNamesEverySettingThatItLacks(t *testing.T) {
	dir := t.TempDir()
	harness.Run(t, dir, "SHIPYARD_HOME="+dir, "serve", "registry").
		Want(t, 2, "cluster.key is missing", "shipyard key init", "SHIPYARD_NATS_URL", "SHIPYARD_DATABASE_URL", "signing key")
	harness.Run(t, dir, "serve", "gateworker").Want(t, 2, `did you mean "gate-worker"`)
	harness.Run(t, dir, "SHIPYARD_KEEP_RUNS=90", "serve", "runner").Want(t, 2, "SHIPYARD_KEEP_RUNS must be forever, or a time")
	for _, password := range []string{"hush/hush", "12/hush", "hush#", "hush%", "hush,hush", "hush hush"} {
		address := "=nats://u:" + password + "@" + cluster.FreeAddress()
		said := harness.Run(t, dir, "SHIPYARD_HOME="+dir, "SHIPYARD_NATS_URL"+address, "SHIPYARD_AUDIT_NATS_URL"+address, "serve", "registry").
			Want(t, 2, "SHIPYARD_NATS_URL must be", "SHIPYARD_AUDIT_NATS_URL must be")
		if strings.Contains(said.Stdout+said.Stderr, "hush") {
			t.Errorf("the password is in %s", said.Stderr)
		}
	}
}

func TestNATSMustWantCredentialsAndMayWantTLS(t *testing.T) {
	t.Parallel()
	dir, example := t.TempDir(), httptest.NewTLSServer(nil)
	example.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(example.TLS.Certificates[0].PrivateKey)
	open, secured := cluster.FreeAddress(), cluster.FreeAddress()
	harness.Write(
		t,
		dir,
		"-- cert.pem --\n"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: example.Certificate().Raw})),
		"-- key.pem --\n"+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		fmt.Sprintf("-- open.conf --\nlisten: %q\njetstream {store_dir: open}", open),
		fmt.Sprintf(
			"-- tls.conf --\nlisten: %q\njetstream {store_dir: tls}\ntls {cert_file: cert.pem, key_file: key.pem}\nauthorization {user: u, password: secret}",
			secured,
		),
	)
	for _, config := range []string{"open.conf", "tls.conf"} {
		server := exec.CommandContext(t.Context(), cluster.NATSBinary(t), "-c", config)
		if server.Dir = dir; server.Start() != nil {
			t.Fatal("NATS did not start")
		}
		t.Cleanup(func() { _ = server.Wait() })
	}
	home := "SHIPYARD_HOME=" + dir
	harness.Run(t, dir, home, "key", "init").Want(t, 0)
	worker := func(variables ...string) []string {
		return append(variables, home, "SHIPYARD_REGISTRY_ADDRESS="+cluster.FreeAddress(), "serve", "gate-worker")
	}
	harness.Run(t, dir, worker("SHIPYARD_NATS_URL=nats://"+open)...).Want(t, 3, "lets anyone in")
	harness.Run(t, dir, worker("SHIPYARD_NATS_URL=tls://u:secret@"+secured)...).Want(t, 3, "certificate")
	if said := harness.Run(t, dir, worker("SHIPYARD_NATS_CA=cert.pem", "SHIPYARD_NATS_URL=tls://u:mistaken@"+secured)...).
		Want(t, 3, "Authorization").
		Stderr; strings.Contains(
		said,
		"mistaken",
	) {
		t.Errorf("the password is in the log: %s", said)
	}
	cmd := harness.Command(dir, worker("SHIPYARD_NATS_CA=cert.pem", "SHIPYARD_NATS_URL=tls://u:secret@"+secured)...)
	cmd.Stderr, _ = os.Create(filepath.Join(dir, "log"))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }()
	cluster.Eventually(t, "it has joined", func() bool {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		return strings.Contains(string(log), `"msg":"ready","service":"gate-worker"`)
	})
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestOnlyHoldersOfAKeyGetIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, agent("teller", 1))
	w.Add("mcp-gateway")
	w.Add("mcp-gateway")
	w.Start(1)
	w.want("deploy teller", 0, "LIVE")
	state, _ := w.API.ListServices(t.Context(), &registryv1.ListServicesRequest{})
	asAdmin := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+harness.AdminToken)
	record := func(ctx context.Context, conn grpc.ClientConnInterface) codes.Code {
		_, err := registryv1.NewRecordServiceClient(conn).RecordAttempt(ctx, &registryv1.RecordAttemptRequest{})
		return status.Code(err)
	}
	if code := record(asAdmin, w.Conn); code != codes.PermissionDenied {
		t.Errorf("through the front, a method of the services' own gives %v", code)
	}
	example := httptest.NewTLSServer(nil)
	example.Close()
	for name, transport := range map[string]credentials.TransportCredentials{
		"no TLS":              insecure.NewCredentials(),
		"no certificate":      credentials.NewTLS(&tls.Config{InsecureSkipVerify: true}),
		"another certificate": credentials.NewTLS(&tls.Config{InsecureSkipVerify: true, Certificates: example.TLS.Certificates}),
	} {
		conn, _ := grpc.NewClient(state.GetServices()[0].GetReplicas()[0].GetAddress(), grpc.WithTransportCredentials(transport))
		if code := record(asAdmin, conn); code != codes.Unavailable {
			t.Errorf("with %s, the registry's own port gives %v", name, code)
		}
		_ = conn.Close()
	}
	for token, want := range map[string]int{"": 401, strings.TrimSpace(w.want("tokens create bob --role viewer --team x", 0).Stdout): 401, harness.AdminToken: 200} {
		response, err := (&http.Client{Transport: bearer(token)}).Get("http://" + w.Replicas["runner"][0].Ops + "/metrics")
		if err != nil || response.Body.Close() != nil || response.StatusCode != want {
			t.Errorf("/metrics gives %v, %v, want %d", response, err, want)
		}
	}

	t.Log("an MCP session stays with one of two gateways")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{
			Endpoint:   w.URL + "/mcp",
			HTTPClient: &http.Client{Transport: bearer(harness.AdminToken)},
		}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil || session.ID() == "" {
		t.Fatal("there is no session:", err)
	}
	defer session.Close()
	for range 4 {
		if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "list_library"}); err != nil ||
			result.IsError {
			t.Fatal(result, err)
		}
	}

	t.Log("each key is rotated while it runs")
	turn, err := w.say("teller", "a-secret-message")
	if err != nil {
		t.Fatal(err)
	}
	old, operator := filepath.Join(t.TempDir(), "old"),
		"SHIPYARD_HOME="+w.Home+" SHIPYARD_DATABASE_URL="+w.Platform.URL+" "
	if err := os.CopyFS(old, os.DirFS(w.Home)); err != nil {
		t.Fatal(err)
	}
	bundle := harness.Export(
		t,
		w.dir,
		"teller",
		"SHIPYARD_SIGNING_KEY="+filepath.Join(old, "keys", "signing.pem"),
		w.Variables[len(w.Variables)-1],
	)
	for _, verb := range []string{"rotate", "retire"} {
		for _, kind := range []string{"cluster", "data", "signing"} {
			w.want(operator+"key "+verb+" "+kind, 0)
		}
		w.Replicas["runner"][0].Stop(syscall.SIGTERM)
		w.Replicas["runner"][0].Start()
		w.AwaitReady()
		w.want("runs show "+turn.Done.GetRunId(), 0, "a-secret-message")
		w.want("chat teller again --run "+turn.Done.GetRunId(), 0, "Paid.")
		w.want("promote teller --bundle "+bundle, map[string]int{"rotate": 0, "retire": 1}[verb])
	}
	stranger := w.Add("runner", "SHIPYARD_HOME="+old)
	w.until("the old cluster key is refused", func() bool {
		log, _ := os.ReadFile(stranger.Log)
		return strings.Contains(string(log), "cluster key")
	})
	w.want(
		"SHIPYARD_HOME="+old+" SHIPYARD_DATABASE_URL="+w.Platform.URL+" key retire data",
		3,
		"no key was retired",
		"cannot be decrypted",
	)
	w.want(
		"SHIPYARD_HOME="+old+" SHIPYARD_DATABASE_URL="+w.Platform.URL+" backup "+filepath.Join(old, "backup.zip"),
		3,
		"nothing was saved",
		"cannot be decrypted",
	)
}
