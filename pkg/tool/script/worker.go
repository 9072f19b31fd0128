package script

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A worker is the parent's side of a child.
type worker struct {
	cmd      *exec.Cmd
	reports  *os.File
	encoder  *json.Encoder
	decoder  *json.Decoder
	stderr   head
	programs map[string]int
	expiry   *time.Timer
	// stop kills the child and reaps it.
	stop func()
}

func startWorker() (*worker, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	childOrders, orders, ordersErr := os.Pipe()
	reports, childReports, reportsErr := os.Pipe()
	// Nothing is written to the lifeline. It closes when this process ends, however that happens.
	childLifeline, lifeline, lifelineErr := os.Pipe()
	defer closeAll(childOrders, childReports, childLifeline)
	w := &worker{reports: reports, encoder: json.NewEncoder(orders), decoder: json.NewDecoder(reports), programs: map[string]int{}}
	w.cmd = &exec.Cmd{
		Path: path, Args: []string{childName}, Env: []string{}, Dir: "/",
		Stdin: childOrders, Stderr: &w.stderr, ExtraFiles: []*os.File{childReports, childLifeline},
		// In a group of its own, it finishes its call when a terminal interrupts the parent.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err = cmp.Or(ordersErr, reportsErr, lifelineErr); err == nil {
		err = w.cmd.Start()
	}
	if err != nil {
		closeAll(orders, reports, lifeline)
		return nil, err
	}
	w.stop = sync.OnceFunc(func() {
		w.kill()
		_ = w.cmd.Wait() // It was killed.
		closeAll(orders, reports, lifeline)
	})
	return w, nil
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // A pipe has nothing to flush.
	}
}

func (w *worker) kill() { _ = w.cmd.Process.Kill() } // It fails only if the child has ended.

func (w *worker) give(source string, o order) error {
	var known bool
	if o.Program, known = w.programs[source]; !known {
		o.Program, o.Source = len(w.programs), source
		w.programs[source] = o.Program
	}
	return w.encoder.Encode(o)
}

func (w *worker) receive(deadline time.Time) (r report, err error) {
	if err = w.reports.SetReadDeadline(deadline); err == nil {
		err = w.decoder.Decode(&r)
	}
	return r, err
}

// explain says why a child, which has been stopped, did not answer.
func (w *worker) explain(err error, ownTime time.Duration) error {
	said := string(w.stderr)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the script passed its time limit of %v", ownTime)
	case strings.Contains(said, outOfMemory) || strings.Contains(said, "cannot allocate memory") ||
		strings.Contains(said, "stack overflow"):
		return fmt.Errorf("the script passed its memory limit of %d MiB", MaxMemory>>20)
	}
	line, _, _ := strings.Cut(said, "\n")
	return fmt.Errorf("the script's process ended: %s", cmp.Or(line, w.cmd.ProcessState.String()))
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1024-len(*h))]...)
	return len(p), nil
}
