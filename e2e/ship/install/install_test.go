//go:build install

// Package install tries both ways to install, as root and as an ordinary user. It installs the last commit.
package install

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const nobody = 65534

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openDir is a folder that any user can reach, unlike t.TempDir.
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "shipyard-install-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// install runs a script in a clone, and deletes the clone. The script leaves the program in $BIN.
func install(t *testing.T, script string) (program string) {
	root, err := filepath.Abs("../../..")
	must(t, err)
	bin, clone := openDir(t), filepath.Join(t.TempDir(), "shipyard")
	harness.Exec(t, root, nil, "git", "clone", "--quiet", "file://"+root, clone)
	harness.Exec(t, clone, append(os.Environ(), "BIN="+bin), "bash", "-ec", "unset GOWORK CGO_ENABLED MAKEFLAGS\n"+script)
	must(t, os.RemoveAll(clone))
	return filepath.Join(bin, "shipyard")
}

func TestFromAnArchive(t *testing.T) {
	asEachUser(t, install(t, "make dist PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH+`
		cd dist
		shasum -a 256 -c SHA256SUMS
		tar -xzf shipyard_*.tar.gz --strip-components 1 -C "$BIN"`))
}

func TestFromAClone(t *testing.T) {
	asEachUser(t, install(t, `GOBIN="$BIN" go install ./services/shipyard`))
}

func asEachUser(t *testing.T, program string) {
	if os.Geteuid() != 0 {
		t.Run("an ordinary user", func(t *testing.T) { use(t, program, nil) })
		t.Run("root", func(t *testing.T) { t.Skip("skipped, because the test does not run as root") })
		return
	}
	t.Run("root", func(t *testing.T) { use(t, program, nil) })
	t.Run("an ordinary user", func(t *testing.T) { use(t, program, &syscall.Credential{Uid: nobody, Gid: nobody}) })
}

// use has a private home and no settings, but for where Postgres comes from.
func use(t *testing.T, program string, user *syscall.Credential) {
	home := openDir(t)
	must(t, os.Chmod(home, 0o700))
	if user != nil {
		must(t, os.Chown(home, int(user.Uid), int(user.Gid)))
	}
	command := func(line string) *exec.Cmd {
		cmd := exec.Command(program, strings.Fields(line)...)
		cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Credential: user}
		cmd.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
		for _, name := range []string{"SHIPYARD_POSTGRES_BIN", "SHIPYARD_POSTGRES_MIRROR"} {
			cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
		}
		return cmd
	}
	want := func(line, text string) {
		t.Helper()
		if output, err := command(line).CombinedOutput(); err != nil || !strings.Contains(string(output), text) {
			t.Fatalf("shipyard %s ended with %v, and should say %q:\n%s", line, err, text, output)
		}
	}
	want("--version", runtime.GOOS+"/"+runtime.GOARCH)
	want("init bank", "shipyard gate support-agent -C bank")
	want("gate support-agent -C bank", "PASSED")
	want("export support-agent -C bank --out bundle", "Wrote the bundle")
	want("verify bundle", "is unchanged")

	up := command("up -C bank --json --listen 127.0.0.1:0")
	up.Stderr = t.Output()
	announcement, err := up.StdoutPipe()
	must(t, err)
	must(t, up.Start())
	defer func() {
		must(t, up.Process.Signal(syscall.SIGTERM))
		must(t, up.Wait())
	}()
	must(t, json.NewDecoder(announcement).Decode(&struct{}{}))
	want("deploy support-agent -C bank", "LIVE")
}
