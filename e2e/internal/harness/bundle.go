package harness

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"syscall"
	"testing"
)

// BundleToken guards the servers that ServeBundle starts.
const BundleToken = "token-of-the-bundle"

// Export returns the bundle of a project's server.
func Export(t testing.TB, project, name string, variables ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "bundle")
	Run(t, project, append(variables[:len(variables):len(variables)], "export", name, "--out", out)...).Want(t, 0)
	return out
}

// ServeBundle runs a bundle on HTTP until the test ends, and returns its URL.
func ServeBundle(t testing.TB, bundle string, variables ...string) string {
	t.Helper()
	args := append([]string{"SHIPYARD_MCP_TOKEN=" + BundleToken, "SHIPYARD_STATE=" + t.TempDir()}, variables...)
	cmd := Command(t.TempDir(), append(args, "run-bundle", bundle, "--listen", ":0", "--json")...)
	var log bytes.Buffer
	cmd.Stderr = &log
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if err := cmd.Wait(); err != nil {
			t.Errorf("the server ended with %v", err)
		}
		if t.Failed() {
			t.Logf("the server said:\n%.4000s", &log)
		}
	})
	var announced struct{ URL, Error string }
	if err := json.NewDecoder(out).Decode(&announced); announced.URL == "" {
		t.Fatalf("the server did not start: %v %s", err, announced.Error)
	}
	return announced.URL
}
