package localpg

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// guardScript runs a command and ends it when standard input closes, which the kernel does for
// us even after kill -9. TERM ends a program that has no handlers yet, and INT then makes
// Postgres drop its sessions instead of waiting for them. $1 is a folder to remove afterwards.
const guardScript = `
scratch=$1; shift
exec 9<&0 </dev/null
"$@" 9<&- &
child=$!
trap '' HUP INT QUIT TERM
{ read -r _ <&9; kill -TERM $child; kill -INT $child; } 2>/dev/null &
watcher=$!
wait $child
status=$?
{ kill -KILL $watcher; wait $watcher; } 2>/dev/null
[ -z "$scratch" ] || rm -rf "$scratch"
exit $status
`

// stopPatience is how long a clean shutdown may take before it becomes an immediate one.
const stopPatience = 10 * time.Second

// process is one of Postgres's programs under guardScript.
type process struct {
	group    int
	lifeline *os.File      // Closing it ends the program.
	done     chan struct{} // Closed when the program and all its descendants are gone.
	err      error         // Set before done is closed.
}

// spawn starts a program on the cluster. It inherits the cluster's lock, so nobody else takes
// the folder while it shuts down after our death. scratch, if given, is removed when it ends.
func spawn(c *cluster, scratch, program string, args ...string) (*process, error) {
	log, err := os.OpenFile(c.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = stdin.Close() }()
	// Backends leave the process group, but each inherits this pipe: its end means all are gone.
	allGone, inherited, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	defer func() { _ = inherited.Close() }()

	guardArgs := []string{"-c", guardScript, "shipyard-postgres", scratch, filepath.Join(c.build.dir, program)}
	cmd := exec.Command("/bin/sh", append(guardArgs, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, log, log
	cmd.ExtraFiles = []*os.File{c.handle, inherited} // The folder is descriptor 3: see inheritedFolder.
	c.owner.confine(cmd)
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("run %s as %s: %w", program, c.owner.name, err), lifeline.Close(), allGone.Close())
	}
	p := &process{group: cmd.Process.Pid, lifeline: lifeline, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		err := cmd.Wait()
		_ = lifeline.Close() // In case the shell alone was killed.
		_, _ = io.Copy(io.Discard, allGone)
		_ = allGone.Close()
		if err != nil {
			p.err = errors.Join(fmt.Errorf("%s failed (%w): %s", program, err, lastLines(c.path(logFile))), os.RemoveAll(scratch))
		}
	}()
	return p, nil
}

// stop ends the program if it still runs, and reports whether it failed.
func (p *process) stop() error {
	_ = p.lifeline.Close() // Closed already if the program has ended.
	select {
	case <-p.done:
	case <-time.After(stopPatience):
		_ = syscall.Kill(-p.group, syscall.SIGQUIT) // Postgres then kills the backends that are stuck.
		<-p.done
	}
	return p.err
}

func lastLines(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-8):], "\n")
}
