// Package harness runs the real shipyard binary as a user would.
package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

var (
	// Binary is the program under test.
	Binary string
	// Root is the repository.
	Root string
	// Cache holds a downloaded Postgres.
	Cache string
	// Env is the whole environment of a command: nothing of the developer's points it at a real service.
	Env []string
)

// Main builds the binary, runs the tests in one shared home and returns the exit code.
func Main(m *testing.M) int {
	cleanUp, err := SetUp()
	defer cleanUp()
	if err != nil {
		log.Print(err)
		return 1
	}
	return m.Run()
}

// SetUp fills in the package's variables. SHIPYARD_BIN names a binary that is already built.
func SetUp() (cleanUp func(), err error) {
	_, file, _, _ := runtime.Caller(0)
	Root = filepath.Join(file, "../../../..")
	scratch, err := os.MkdirTemp("", "shipyard-e2e-")
	cleanUp = func() { _ = os.RemoveAll(scratch) }
	if err != nil {
		return cleanUp, err
	}
	if Binary = os.Getenv("SHIPYARD_BIN"); Binary == "" {
		Binary = filepath.Join(scratch, "shipyard")
		build := exec.Command("go", "build", "-o", Binary, "./services/shipyard")
		build.Dir, build.Env = Root, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return cleanUp, fmt.Errorf("build shipyard: %w\n%s", err, output)
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return cleanUp, err
	}
	Cache = filepath.Join(cache, "shipyard")
	postgres, err := localpg.Locate(context.Background(), localpg.Config{Home: Cache})
	Env = []string{
		"PATH=" + filepath.Dir(Binary) + ":" + os.Getenv("PATH"), "SHIPYARD_HOME=" + filepath.Join(scratch, "home"),
		"SHIPYARD_POSTGRES_BIN=" + postgres,
		"OLLAMA_HOST=127.0.0.1:1", "OPENAI_BASE_URL=http://127.0.0.1:1",
		"SHIPYARD_DOCKER=" + filepath.Join(scratch, "no-docker"),
	}
	// These say where a binary that is built with -cover or -race writes what it finds.
	for _, name := range []string{"GOCOVERDIR", "GORACE"} {
		if value := os.Getenv(name); value != "" {
			Env = append(Env, name+"="+value)
		}
	}
	return cleanUp, err
}

// Variable is one of Env.
func Variable(name string) (value string) {
	for _, variable := range Env {
		if rest, ok := strings.CutPrefix(variable, name+"="); ok {
			value = rest
		}
	}
	return value
}

// Shared returns a path under ../shared, or skips the test if there is none.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root, "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("skipped, because ../shared/%s is not there", name)
	}
	return path
}

// Project writes files in txtar form to a new folder. A later file replaces an earlier one.
func Project(t testing.TB, archives ...string) string {
	t.Helper()
	dir := t.TempDir()
	Write(t, dir, archives...)
	return dir
}

// Write adds files in txtar form to a folder.
func Write(t testing.TB, dir string, archives ...string) {
	t.Helper()
	for _, file := range txtar.Parse([]byte(strings.Join(archives, "\n"))).Files {
		path := filepath.Join(dir, file.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Data, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

// Command prepares shipyard in a folder. Arguments before the first without "=" are variables.
func Command(dir string, args ...string) *exec.Cmd {
	env := append([]string{}, Env...)
	for len(args) > 0 && strings.Contains(args[0], "=") && !strings.HasPrefix(args[0], "-") {
		env, args = append(env, args[0]), args[1:]
	}
	cmd := exec.Command(Binary, args...)
	cmd.Dir, cmd.Env = dir, env
	return cmd
}

// An Outcome is how a command ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a Command to its end.
func Run(t testing.TB, dir string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := Command(dir, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Want fails the test unless the command had the exit code and printed each text.
func (o Outcome) Want(t testing.TB, code int, texts ...string) Outcome {
	t.Helper()
	if o.Code != code {
		t.Fatalf("exit code %d, want %d\n%.6000s\n%.3000s", o.Code, code, o.Stdout, o.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			t.Fatalf("the output lacks %q\n%.6000s\n%.3000s", text, o.Stdout, o.Stderr)
		}
	}
	return o
}

// JSON decodes standard output.
func (o Outcome) JSON(t testing.TB, target any) {
	t.Helper()
	if err := json.Unmarshal([]byte(o.Stdout), target); err != nil {
		t.Fatalf("%v\n%.3000s\n%.3000s", err, o.Stdout, o.Stderr)
	}
}

// A Report is the output of gate --json.
type Report struct {
	Verdict                 string
	Passed, Failed, Skipped int
	NotGraded               int    `json:"not_graded"`
	BundleDigest            string `json:"bundle_digest"`
	Scenarios               []Scenario
}

// A Scenario is one of a report's.
type Scenario struct {
	Name, Status, Reason string
	Attempts             []Attempt
}

// An Attempt is one play of a scenario.
type Attempt struct {
	Status       string
	Critical     bool
	Interruption string
	Checks       []struct {
		Label, Assertion, Expected, Actual string
		Passed                             bool
	}
	Changes []struct {
		Table, Change, Command string
		Before, After          map[string]*string
		Calls                  []int
	}
	Trace []struct {
		Type, Text, Tool, Outcome, Policy, Error string
		Args, Result                             json.RawMessage
	}
}

// Report decodes the output of gate --json.
func (o Outcome) Report(t testing.TB) (report Report) {
	t.Helper()
	o.JSON(t, &report)
	return report
}
