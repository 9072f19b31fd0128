// Package ship tests images and containers with a stand-in for docker. Package docker has a real engine.
package ship

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

//go:embed testdata/docker
var standIn []byte

const shop = `
-- shipyard.yaml --
name: shop
-- tools/greet.yaml --
{name: greet, description: Greets., script: return "hello", tests: [{name: greets, result: hello}]}
-- servers/desk.yaml --
{name: desk, tools: [greet]}
`

// An engine is the stand-in's folder.
type engine struct {
	t   *testing.T
	dir string
}

// newEngine comes before t.Parallel: a script cannot be run while a child that was forked meanwhile has it open.
func newEngine(t *testing.T) engine {
	e := engine{t, t.TempDir()}
	e.set("docker", string(standIn))
	e.set("system", "Debian")
	e.set("ready", "ready\n")
	return e
}

func (e engine) variable() string { return "SHIPYARD_DOCKER=" + filepath.Join(e.dir, "docker") }

func (e engine) set(name, content string) {
	if err := os.WriteFile(filepath.Join(e.dir, name), []byte(content), 0o755); err != nil {
		e.t.Fatal(err)
	}
}

func (e engine) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(e.dir, name))
	return string(content)
}

func (e engine) run(dir string, args ...string) harness.Outcome {
	e.t.Helper()
	return harness.Run(e.t, dir, append([]string{e.variable()}, args...)...)
}

func (e engine) wantNothingStarted() {
	e.t.Helper()
	lacks(e.t, e.read("calls"), "load", "run ")
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in: %s", part, text)
		}
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in: %s", part, text)
		}
	}
}
