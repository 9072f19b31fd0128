// Package stdioapp keeps a bundle's stdio upstream running, on the live database.
package stdioapp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/app/sandbox"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

const (
	// stopLimit is how long an app may take to end by itself once its input is closed.
	stopLimit   = 500 * time.Millisecond
	longestLine = 64 << 10
)

// An App is the transport of an upstream's client. It is safe for concurrent use.
type App struct {
	// Ended is called when a process has ended, before another can start.
	Ended func()

	spec      bundle.App
	dir       string
	variables app.Variables
	secrets   outbound.Masker
	// serving is nil until a process answers, and again once it has ended.
	serving atomic.Pointer[upstream.Pipe]

	mu      sync.Mutex
	process *process
	closed  bool
}

type process struct {
	pipe  *upstream.Pipe
	input io.Closer
	kill  func()
	gone  chan struct{}
}

// New starts nothing. Database is the live URL, or empty.
func New(spec bundle.App, database string) (*App, error) {
	provided, err := variablesOf(database)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return nil, err
	}
	env, read := spec.LiveEnv()
	a := &App{spec: spec, dir: dir, variables: provided.With(append([]string{"PATH", "HOME"}, env...))}
	secrets := outbound.Secrets{"DATABASE_URL": database, "PGPASSWORD": provided["PGPASSWORD"]}
	for _, variable := range read {
		secrets[variable.Name] = a.variables[variable.Name]
	}
	a.secrets = secrets.Masker()
	return a, nil
}

// Secrets has the values that the app was given, and that nothing may quote.
func (a *App) Secrets() outbound.Masker { return a.secrets }

// Start starts a process, unless one is running.
func (a *App) Start() error {
	_, err := a.running()
	return err
}

// Await returns once the app answers. It starts it if it has ended.
func (a *App) Await(ctx context.Context) error {
	p, err := a.running()
	if err != nil || a.serving.Load() == p.pipe {
		return err
	}
	if err := p.pipe.Await(ctx); err != nil {
		return fmt.Errorf("app %s does not answer: %w", a.spec.Name, err)
	}
	a.serving.Store(p.pipe)
	return nil
}

func (a *App) running() (p *process, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.process == nil && !a.closed {
		a.process, err = a.start()
	}
	if a.process == nil {
		return nil, fmt.Errorf("app %s did not start: %w", a.spec.Name, cmp.Or(err, errors.New("the server is stopping")))
	}
	return a.process, nil
}

func (a *App) start() (*process, error) {
	if digest, err := codedigest.Of(a.dir, a.spec.Code); digest != a.spec.CodeDigest {
		return nil, cmp.Or(err, errors.New("its code has been changed since it was gated"))
	}
	args := a.variables.Expand(a.spec.Command...)
	path, err := sandbox.Find(a.dir, args[0])
	if err != nil {
		return nil, fmt.Errorf("the bundle has its code and not its runtime; install %s, as seen from %s", a.spec.Command[0], a.dir)
	}
	cmd := &exec.Cmd{Path: path, Args: args, Dir: a.dir, Env: a.variables.List(), SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	log, logErr := cmd.StderrPipe()
	if err := errors.Join(inputErr, outputErr, logErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pipe: upstream.Stdio(input, output), input: input, gone: make(chan struct{})}
	p.kill = func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // It may just have ended.
	go a.follow(p, cmd, log)
	return p, nil
}

// follow passes the log on, and ends what the process leaves behind.
func (a *App) follow(p *process, cmd *exec.Cmd, log io.Reader) {
	var logging sync.WaitGroup
	logging.Go(func() { a.passOn(log) })
	exited := make(chan *os.ProcessState, 1)
	go func() {
		state, _ := cmd.Process.Wait() // Unlike cmd.Wait, it leaves the last answers to be read.
		p.kill()
		exited <- state
	}()
	<-p.pipe.Ended
	late := time.AfterFunc(stopLimit, p.kill)
	state := <-exited
	late.Stop()
	a.serving.Store(nil)
	a.mu.Lock()
	if !a.closed {
		fmt.Fprintf(os.Stderr, "app %s ended with %v, and will be started again\n", a.spec.Name, state)
	}
	a.Ended()
	a.process = nil
	a.mu.Unlock()
	logging.Wait()
	_ = cmd.Wait() // It only closes the pipes by now.
	close(p.gone)
}

func (a *App) passOn(log io.Reader) {
	for lines := bufio.NewReaderSize(log, longestLine); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		fmt.Fprintf(os.Stderr, "app %s: %s\n", a.spec.Name, strings.ToValidUTF8(a.secrets.Text(string(line)), "?"))
	}
}

// RoundTrip implements http.RoundTripper. While the app is down, nothing is sent.
func (a *App) RoundTrip(request *http.Request) (*http.Response, error) {
	pipe := a.serving.Load()
	if pipe == nil {
		return nil, errors.New("its process is not running")
	}
	return pipe.RoundTrip(request)
}

// Close ends the process, and starts no other.
func (a *App) Close() {
	a.mu.Lock()
	p := a.process
	a.closed = true
	a.mu.Unlock()
	if p != nil {
		_ = p.input.Close() // It is closed already if the process has ended.
		defer time.AfterFunc(stopLimit, p.kill).Stop()
		<-p.gone
	}
}
