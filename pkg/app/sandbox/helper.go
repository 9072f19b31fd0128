package sandbox

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const helperMark = "--as-sandbox-helper"

// A helper never gets to main. It stays on the first thread, which is the one that gives up its privileges.
func init() {
	if len(os.Args) < 2 || os.Args[1] != helperMark {
		return
	}
	control, err := unixConn(os.NewFile(3, "control"))
	if err == nil && len(os.Args) > 2 {
		err = furnish(os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	h := &helper{groups: map[int]chan syscall.WaitStatus{}}
	h.serve(control)
	h.mu.Lock()
	for group := range h.groups {
		_ = syscall.Kill(-group, syscall.SIGKILL) // It may just have ended.
	}
	os.Exit(0)
}

type helper struct {
	mu sync.Mutex
	// groups has, by its first process, where each running group's exit status goes.
	groups map[int]chan syscall.WaitStatus
}

// serve returns when Shipyard closes the connection, or dies.
func (h *helper) serve(control *net.UnixConn) {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go h.reap(exits)
	for err := send(control); err == nil; {
		var files []*os.File
		if files, err = receive(control); len(files) > 0 {
			err = h.start(files[0], files[1:])
		} else if err == nil {
			err = sendSocket(control)
		}
	}
}

func sendSocket(control *net.UnixConn) error {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	socket := os.NewFile(uintptr(fd), "socket")
	defer socket.Close()
	return send(control, socket)
}

// reap waits for orphans too, since the helper is the first process of its namespace.
func (h *helper) reap(exits <-chan os.Signal) {
	for range exits {
		h.mu.Lock()
		for {
			var status syscall.WaitStatus
			pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if pid <= 0 {
				break
			}
			if exit := h.groups[pid]; exit != nil {
				exit <- status
			}
		}
		h.mu.Unlock()
	}
}

// start reads a command from its line, and answers there with how it ended.
func (h *helper) start(lineFile *os.File, stdio []*os.File) error {
	line, err := unixConn(lineFile)
	if err != nil {
		return err
	}
	var c command
	if err := json.NewDecoder(line).Decode(&c); err != nil {
		return err
	}
	attributes := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	for _, file := range stdio {
		defer file.Close()
		attributes.Files = append(attributes.Files, file.Fd())
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	pid, err := syscall.ForkExec(c.Path, c.Args, attributes)
	if err != nil {
		_ = json.NewEncoder(line).Encode(fmt.Sprintf("%s cannot be run: %v", c.Args[0], err))
		return line.Close()
	}
	h.groups[pid] = make(chan syscall.WaitStatus, 1)
	go h.follow(pid, h.groups[pid], line)
	return nil
}

func (h *helper) follow(group int, exit <-chan syscall.WaitStatus, line *net.UnixConn) {
	defer line.Close()
	go func() {
		if _, err := io.Copy(io.Discard, line); err == nil {
			_ = syscall.Kill(-group, syscall.SIGKILL) // It may just have ended.
		}
	}()
	failure := ""
	if status := <-exit; status.Signaled() {
		failure = "signal: " + status.Signal().String()
	} else if status.ExitStatus() != 0 {
		failure = fmt.Sprint("exit status ", status.ExitStatus())
	}
	_ = json.NewEncoder(line).Encode(failure) // Nobody may be listening any more.
	for syscall.Kill(-group, 0) == nil {
		time.Sleep(5 * time.Millisecond)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.groups, group)
}
