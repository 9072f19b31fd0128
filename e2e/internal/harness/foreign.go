package harness

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const offline = "SHIPYARD_TEST_OFFLINE"

var makeNamespace = []string{"unshare", "--net", "ip", "link", "set", "lo", "up"}

// Exec runs another program, which must succeed. A nil env is this process's.
func Exec(t testing.TB, dir string, env []string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, env
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

// need skips the test if the command fails, except in CI.
func need(t testing.TB, what string, command ...string) {
	t.Helper()
	if err := exec.Command(command[0], command[1:]...).Run(); err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s: %v", what, err)
	} else if err != nil {
		t.Skipf("skipped, because it needs %s", what)
	}
}

// installOnce does nothing if the pins are those that were last installed in the folder.
func installOnce(t testing.TB, pins, folder string, install func()) {
	t.Helper()
	wanted, err := os.ReadFile(pins)
	if err != nil {
		t.Fatal(err)
	}
	stamp := filepath.Join(folder, ".installed")
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, wanted) {
		return
	}
	install()
	if err := os.WriteFile(stamp, wanted, 0o644); err != nil {
		t.Fatal(err)
	}
}

// Npm installs a folder's locked packages, and builds it.
func Npm(t testing.TB, dir string) {
	t.Helper()
	need(t, "npm", "npm", "--version")
	installOnce(t, filepath.Join(dir, "package-lock.json"), filepath.Join(dir, "node_modules"), func() {
		Exec(t, dir, nil, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
	})
	Exec(t, dir, nil, "npm", "run", "build", "--if-present")
}

// Pip installs a folder's requirements.txt in its .venv.
func Pip(t testing.TB, dir string) {
	t.Helper()
	need(t, "Python 3.11 or later, with venv", "python3", "-c", "import ensurepip, sys; assert sys.version_info >= (3, 11)")
	installOnce(t, filepath.Join(dir, "requirements.txt"), filepath.Join(dir, ".venv"), func() {
		Exec(t, dir, nil, "python3", "-m", "venv", "--clear", ".venv")
		Exec(t, dir, nil, ".venv/bin/pip", "install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt")
	})
}

// Offline is for a test or benchmark that runs others' programs. It installs them, and then runs it again
// in a network namespace that has loopback only, where one can be made. The caller returns if that is done.
func Offline(t testing.TB, install func()) (done bool) {
	t.Helper()
	if os.Getenv(offline) != "" {
		return false
	}
	install()
	if exec.Command(makeNamespace[0], makeNamespace[1:]...).Run() != nil {
		t.Log("no network namespace can be made, so this uses the machine's loopback")
		return false
	}
	only := "^" + t.Name() + "$"
	_, isBenchmark := t.(*testing.B)
	args := []string{"--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.timeout=15m"}
	if isBenchmark {
		args = append(args, "-test.run=^$", "-test.benchtime=1x", "-test.bench="+only)
	} else {
		args = append(args, "-test.run="+only)
	}
	if testing.Verbose() {
		args = append(args, "-test.v")
	}
	var output strings.Builder
	cmd := exec.Command("unshare", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), offline+"=1", "SHIPYARD_BIN="+Binary), &output, &output
	if isBenchmark {
		cmd.Stdout = os.Stdout
	}
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	t.Log(&output)
	return true
}

// OnlyOffline is Offline for programs that are known to call home. It skips the test if no namespace can be made.
func OnlyOffline(t testing.TB, install func()) (done bool) {
	t.Helper()
	need(t, "a network namespace, which takes root, unshare and ip", makeNamespace...)
	return Offline(t, install)
}
