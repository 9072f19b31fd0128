package localpg

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// TestMain lets the test binary play a command that starts a server and is then killed.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "play-parent" {
		os.Exit(m.Run())
	}
	server, err := Start(context.Background(), Config{Home: os.Args[2], Cache: os.Args[3]})
	if err != nil {
		panic(err)
	}
	fmt.Println(server.URL(), server.process.group)
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = server.Stop()
}

// serverPIDs lists the guard, the postmaster and its children.
func serverPIDs(t *testing.T, conn *pgx.Conn, guard int) []int {
	t.Helper()
	return append(query[[]int](t, conn, `select split_part(pg_read_file('postmaster.pid'), E'\n', 1)::int
		|| array_agg(pid) from pg_stat_activity`), guard)
}

// running is false for a zombie, which after kill -9 is for init to collect.
func running(pid int) bool {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func awaitGone(t *testing.T, pids []int) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for _, pid := range pids {
		for running(pid) {
			if time.Now().After(deadline) {
				t.Fatalf("process %d is still running", pid)
			}
			time.Sleep(time.Millisecond)
		}
	}
}

func TestStopLeavesNothingEvenWithAnOpenSession(t *testing.T) {
	t.Parallel()
	server := startServer(t, testConfig(t))
	conn := connect(t, server.URL())
	pids := serverPIDs(t, conn, server.process.group)
	must(t, server.Stop())
	must(t, server.Stop())
	for _, pid := range append(pids, -server.process.group) {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d is left, perhaps as a zombie", pid)
		}
	}
	if exists(conn.Config().Host) {
		t.Errorf("%s is left", conn.Config().Host)
	}
}

func TestServerEndsWhenItsParentIsKilled(t *testing.T) {
	t.Parallel()
	cfg := testConfig(t)
	parent := exec.CommandContext(t.Context(), os.Args[0], "play-parent", cfg.Home, cfg.Cache)
	parent.Stderr = os.Stderr
	_, err := parent.StdinPipe()
	must(t, err)
	stdout, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	var url string
	var guard int
	_, err = fmt.Fscan(bufio.NewReader(stdout), &url, &guard)
	must(t, err)
	conn := connect(t, url)
	pids := serverPIDs(t, conn, guard)

	must(t, parent.Process.Kill())
	_ = parent.Wait()
	awaitGone(t, pids)
	if exists(conn.Config().Host) {
		t.Errorf("%s is left", conn.Config().Host)
	}
	if dir := startServer(t, cfg).cluster.dir; !strings.HasSuffix(dir, "-0") {
		t.Errorf("the next start took %s, want the first folder", dir)
	}
}

func TestCrashIsReportedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	cfg := testConfig(t)
	server := startServer(t, cfg)
	conn := connect(t, server.URL())
	_, err := conn.Exec(t.Context(), "set synchronous_commit = on; create table marker ()")
	must(t, err)
	pids := serverPIDs(t, conn, server.process.group)

	must(t, syscall.Kill(pids[0], syscall.SIGKILL))
	<-server.Done()
	if err := server.Stop(); err == nil || !strings.Contains(err.Error(), "postgres failed") {
		t.Errorf("Stop = %v, want the crash", err)
	}
	awaitGone(t, pids)
	if !query[bool](t, connect(t, startServer(t, cfg).URL()), "select to_regclass('marker') is not null") {
		t.Error("a committed table was lost")
	}
}
