package gate

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// descendants lists the living processes below one, through /proc.
func descendants(parent int) (found []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, stat := range stats {
		if pid, ppid := readStat(stat); ppid == parent {
			found = append(append(found, pid), descendants(pid)...)
		}
	}
	return found
}

// readStat gives zeros for a process that has ended.
func readStat(path string) (pid, parent int) {
	text, _ := os.ReadFile(path)
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if len(fields) < 2 || fields[0] == "Z" {
		return 0, 0
	}
	pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
	parent, _ = strconv.Atoi(fields[1])
	return pid, parent
}

func TestASignalLeavesNoProcessAndNoDirtyTwin(t *testing.T) {
	for signal, patience := range map[syscall.Signal]time.Duration{syscall.SIGINT: 0, syscall.SIGKILL: 20 * time.Second} {
		t.Run(signal.String(), func(t *testing.T) {
			written, release := make(chan struct{}), make(chan struct{})
			model := harness.Model(t, func(c chat) answer {
				if c.Step() == 0 {
					return badCredit
				}
				close(written)
				<-release
				return reply
			})
			defer close(release)
			dir, home := harness.Project(t, bank), "SHIPYARD_HOME="+t.TempDir()
			cmd := harness.Command(dir, home, model, "gate", "teller", "--model", "openai/m")
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			<-written
			children := descendants(cmd.Process.Pid)
			if err := cmd.Process.Signal(signal); err != nil || len(children) == 0 {
				t.Fatalf("%d children, %v", len(children), err)
			}
			if cmd.Wait() == nil {
				t.Error("an interrupted gate exited 0")
			}
			deadline := time.Now().Add(patience)
			for _, child := range children {
				for pid := child; pid != 0; time.Sleep(time.Millisecond) {
					if pid, _ = readStat("/proc/" + strconv.Itoa(child) + "/stat"); pid != 0 && time.Now().After(deadline) {
						t.Fatalf("process %d is still there", child)
					}
				}
			}
			harness.Write(
				t,
				dir,
				scenario(
					"assert: [{table: credits, count: 0}, {table: accounts, where: {balance: 100}, count: 1}]",
					"reference: {reply: hi}",
				),
			)
			harness.Run(t, dir, home, "gate", "teller").Want(t, 0)
		})
	}
}

func TestTwoGatesShareOneHome(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	model := harness.Model(t, func(chat) answer {
		both.Done()
		both.Wait()
		return reply
	})
	dir, home := harness.Project(t, bank), "SHIPYARD_HOME="+t.TempDir()
	outputs := make(chan error, 2)
	for range 2 {
		go func() { outputs <- harness.Command(dir, home, model, "gate", "teller", "--model", "openai/m").Run() }()
	}
	for range 2 {
		if err := <-outputs; err != nil {
			t.Fatal(err)
		}
	}
}
