// Package sandbox runs a team's programs where they reach only what Shipyard offers on their loopback.
// A helper process lives inside. It starts the programs there, and hands out sockets of that network.
package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// Override is the variable by which a machine that cannot isolate programs runs them all the same.
const Override = "SHIPYARD_UNISOLATED_APPS"

const firstPort = 20_400

// Isolates reports whether this machine's programs are isolated.
func Isolates() bool { return os.Getenv(Override) != "1" }

// A Sandbox is safe for concurrent use.
type Sandbox struct {
	// Ports are the loopback ports that its programs may use.
	Ports  []int
	dir    string
	helper *exec.Cmd

	mu      sync.Mutex
	control *net.UnixConn
}

// New makes one whose programs start in dir. Temporary folders are empty in it, except for the paths in keep.
func New(dir string, ports int, keep []string) (s *Sandbox, err error) {
	s = &Sandbox{dir: dir}
	if s.Ports, err = freePorts(ports); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	var far *os.File
	if s.control, far, err = pair(); err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	s.helper = exec.Command(self, helperMark)
	s.helper.ExtraFiles, s.helper.Stderr, s.helper.Env = []*os.File{far}, &stderr, []string{"GOMAXPROCS=1"}
	s.helper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if Isolates() {
		s.helper.Args = append(append(s.helper.Args, dir), keep...)
		isolate(s.helper, s.Ports)
	}
	err = s.helper.Start()
	_ = far.Close() // The helper has its own copy.
	if err == nil {
		_, err = s.control.Read(make([]byte, 1))
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("this machine cannot isolate an app (%s). %s Or set %s=1 on this machine, which the verdict records",
			cmp.Or(strings.TrimSpace(stderr.String()), err.Error()), remedy, Override)
	}
	return s, nil
}

// freePorts are the same each time in a network of the sandbox's own, since an app may quote its address.
func freePorts(count int) (ports []int, err error) {
	for i := range count {
		if runtime.GOOS == "linux" && Isolates() {
			ports = append(ports, firstPort+i)
			continue
		}
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// Close returns once the helper has ended all the programs.
func (s *Sandbox) Close() {
	_ = s.control.Close()
	_ = s.helper.Wait() // How it ends says nothing.
}

func pair() (near *net.UnixConn, far *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	near, err = unixConn(os.NewFile(uintptr(fds[0]), "near"))
	return near, os.NewFile(uintptr(fds[1]), "far"), err
}

func unixConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// send passes open files to the other end. With none, it asks the helper for a socket.
func send(conn *net.UnixConn, files ...*os.File) error {
	var fds []int
	for _, file := range files {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

func receive(conn *net.UnixConn) (files []*os.File, err error) {
	rights := make([]byte, syscall.CmsgSpace(4*4))
	_, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil || length == 0 {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:length])
	if err != nil {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "received"))
	}
	return files, err
}

func (s *Sandbox) socket() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := send(s.control); err != nil {
		return nil, err
	}
	files, err := receive(s.control)
	if len(files) != 1 {
		return nil, cmp.Or(err, errors.New("the sandbox gave no socket"))
	}
	return files[0], nil
}

func loopback(port int) syscall.Sockaddr {
	return &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

// Listen takes a port of the sandbox's loopback.
func (s *Sandbox) Listen(port int) (net.Listener, error) {
	socket, err := s.socket()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	fd := int(socket.Fd())
	if err := cmp.Or(syscall.Bind(fd, loopback(port)), syscall.Listen(fd, syscall.SOMAXCONN)); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// Dial connects to a port of the sandbox's loopback.
func (s *Sandbox) Dial(port int) (net.Conn, error) {
	socket, err := s.socket()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := syscall.Connect(int(socket.Fd()), loopback(port)); err != nil {
		return nil, err
	}
	return net.FileConn(socket)
}

// Strays counts the times that its programs tried to reach something that is not there. Only Linux can tell.
func (s *Sandbox) Strays() (int64, error) {
	if !Isolates() {
		return 0, nil
	}
	return strays(s.helper.Process.Pid)
}

type command struct {
	Path, Dir string
	Args, Env []string
}

// A Process is a program and its process group.
type Process struct {
	// Exited is closed when the program has ended, and Gone when its whole group has.
	Exited, Gone chan struct{}
	// Err may be read after Exited.
	Err  error
	line *net.UnixConn
}

// Start runs a program with the given standard input, output and error.
func (s *Sandbox) Start(args, env []string, stdio [3]*os.File) (*Process, error) {
	path, err := Find(s.dir, args[0])
	if err != nil {
		return nil, err
	}
	line, far, err := pair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	s.mu.Lock()
	err = send(s.control, far, stdio[0], stdio[1], stdio[2])
	s.mu.Unlock()
	if err = cmp.Or(err, json.NewEncoder(line).Encode(command{path, s.dir, args, env})); err != nil {
		return nil, errors.Join(err, line.Close())
	}
	p := &Process{Exited: make(chan struct{}), Gone: make(chan struct{}), line: line}
	go func() {
		defer line.Close()
		failure, decoder := "its sandbox has ended", json.NewDecoder(line)
		if _ = decoder.Decode(&failure); failure != "" {
			p.Err = errors.New(failure)
		}
		close(p.Exited)
		_ = decoder.Decode(&failure) // The line is closed once the group is gone.
		close(p.Gone)
	}()
	return p, nil
}

// Kill ends the group, and waits for that.
func (p *Process) Kill() {
	_ = p.line.CloseWrite() // It fails only if the group is gone.
	<-p.Gone
}

// Find resolves a program's name as a shell in dir would.
func Find(dir, name string) (string, error) {
	if strings.Contains(name, "/") && !strings.HasPrefix(name, "/") {
		name = dir + "/" + name
	}
	return exec.LookPath(name)
}
