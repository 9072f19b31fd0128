package script

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// The test runs itself as a parent that exits while its child is in a loop.
func TestAChildDoesNotOutliveItsParent(t *testing.T) {
	if os.Getenv("PLAY_PARENT") != "" {
		var p Pool
		expect(t, &p, "return 1", "1")
		pid := p.idle[0].cmd.Process.Pid
		environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		fmt.Println(pid, err == nil && len(environment) == 0)
		_, err = p.Run(
			t.Context(),
			Call{Source: `db.query("x"); for (;;);`, Globals: "{}", Query: func(context.Context, Query) (Rows, error) {
				time.AfterFunc(100*time.Millisecond, func() { os.Exit(3) })
				return Rows{List: []byte("[]")}, nil
			}},
		)
		t.Fatal(err)
	}
	parent := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
	parent.Env = []string{"PLAY_PARENT=1"}
	out, err := parent.Output()
	var pid int
	var bare bool
	if _, scanErr := fmt.Sscan(string(out), &pid, &bare); scanErr != nil || !bare || parent.ProcessState.ExitCode() != 3 {
		t.Fatalf("want a child with an empty environment, and got %s, %v", out, err)
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
	}
	t.Errorf("child %d is still running", pid)
}
