package cluster

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is started again whenever it ends, as a supervisor would, until it is stopped.
type Process struct {
	Name string
	// Log is the file that holds what all its lives have said.
	Log     string
	t       testing.TB
	command func() *exec.Cmd
	// mark is set on all its connections, if the cluster is Isolated.
	mark uint32

	mu    sync.Mutex
	cmd   *exec.Cmd
	ended chan struct{}
	held  bool
}

func (c *Cluster) spawn(name string, last syscall.Signal, command func() *exec.Cmd) *Process {
	p := &Process{Name: name, Log: c.path(name + ".log"), t: c.t, command: command}
	if Isolated {
		c.markConnections(p)
	}
	p.Start()
	c.t.Cleanup(func() { p.Stop(last) })
	return p
}

// Start starts it unless it is running.
func (p *Process) Start() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = false
	p.start()
}

func (p *Process) start() {
	if p.cmd != nil || p.held {
		return
	}
	cmd := p.command()
	log, err := os.OpenFile(p.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		defer log.Close()
		cmd.Stderr = log
		err = cmd.Start()
	}
	if err != nil {
		p.t.Errorf("start %s: %v", p.Name, err)
		return
	}
	ended := make(chan struct{})
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		p.mu.Lock()
		p.cmd = nil
		p.mu.Unlock()
		close(ended)
		time.Sleep(500 * time.Millisecond)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.start()
	}()
}

// Signal does nothing between two lives.
func (p *Process) Signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(signal)
	}
}

// PID is 0 between two lives.
func (p *Process) PID() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd == nil {
		return 0
	}
	return p.cmd.Process.Pid
}

// Stop ends it until the next Start, and returns its exit code.
func (p *Process) Stop(signal syscall.Signal) int {
	p.mu.Lock()
	cmd, ended := p.cmd, p.ended
	p.held = true
	p.mu.Unlock()
	if cmd == nil {
		return -1
	}
	_ = cmd.Process.Signal(signal)
	_ = cmd.Process.Signal(syscall.SIGCONT)
	select {
	case <-ended:
	case <-time.After(time.Minute):
		p.t.Errorf("%s did not end on %v", p.Name, signal)
		_ = cmd.Process.Kill()
		<-ended
	}
	return cmd.ProcessState.ExitCode()
}
