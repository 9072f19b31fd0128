// Package app runs a team's own programs on a twin, where they reach nothing else, and keeps them warm.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app/outside"
	"github.com/shipyard-dev/shipyard/pkg/app/relay"
	"github.com/shipyard-dev/shipyard/pkg/app/sandbox"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

// The places of an instance's own ports among its sandbox's. The apps' come after them.
const (
	databasePort = iota
	proxyPort
	agentPort
	ownPorts
)

const (
	// Grace is how long work that outlives an answer may take to end.
	Grace      = 10 * time.Second
	longestLog = 3000
)

// An Instance is a bundle's apps on one twin, in one sandbox. It is for one goroutine at a time.
type Instance struct {
	Relay   *relay.Relay
	Outside *outside.Proxy
	// Variables lead to the twin, the proxy and each app.
	Variables Variables

	dir      string
	box      *sandbox.Sandbox
	programs []*Program
	life     context.Context
	end      context.CancelFunc
	// temporary is the folder of the proxy's certificate and the clock's file.
	temporary string
	strays    int64
}

// Open starts no app yet. Companions come before the apps that need them.
func Open(dir string, apps []bundle.App, database string, keep ...string) (*Instance, error) {
	i := &Instance{}
	i.life, i.end = context.WithCancel(context.Background())
	if err := i.open(dir, apps, database, keep); err != nil {
		i.Close()
		return nil, err
	}
	return i, nil
}

func (i *Instance) open(dir string, apps []bundle.App, database string, keep []string) (err error) {
	authority, err := outside.NewAuthority()
	if err != nil {
		return err
	}
	if i.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if i.temporary, err = os.MkdirTemp("", "shipyard-app-"); err != nil {
		return err
	}
	certificate := filepath.Join(i.temporary, "gate.pem")
	if err := os.WriteFile(certificate, authority.PEM(), 0o600); err != nil {
		return err
	}
	if err := i.SetClock(0); err != nil {
		return err
	}
	if i.box, err = sandbox.New(
		i.dir,
		ownPorts+len(apps),
		slices.Concat(keep, PathsOf(i.dir, apps), []string{certificate, i.clockFile()}),
	); err != nil {
		return err
	}
	toDatabase, err := i.listen(databasePort)
	if err == nil {
		i.Relay, err = relay.Serve(i.life, toDatabase, database)
	}
	toProxy, proxyErr := i.listen(proxyPort)
	if err := cmp.Or(err, proxyErr); err != nil {
		return err
	}
	i.Outside = outside.Serve(i.life, toProxy, authority)
	for n := range apps {
		p := &Program{spec: &apps[n], box: i.box, port: i.box.Ports[ownPorts+n]}
		if p.log, err = NewOutput(); err != nil {
			return err
		}
		i.programs = append(i.programs, p)
	}
	i.Variables = i.provided(certificate)
	i.Variables[clockVariable] = i.clockFile()
	return nil
}

func (i *Instance) listen(place int) (net.Listener, error) {
	listener, err := i.box.Listen(i.box.Ports[place])
	if err == nil {
		context.AfterFunc(i.life, func() { _ = listener.Close() })
	}
	return listener, err
}

// ListenForAgent takes the port on which an agent finds its tools and its model. It is closed with the instance.
func (i *Instance) ListenForAgent() (net.Listener, error) { return i.listen(agentPort) }

// Sandbox is where the apps run.
func (i *Instance) Sandbox() *sandbox.Sandbox { return i.box }

// Close ends every process. A statement of theirs may still be running on the twin.
func (i *Instance) Close() {
	if i.box != nil {
		i.box.Close()
	}
	i.end()
	for _, p := range i.programs {
		p.log.Close()
	}
	_ = os.RemoveAll(i.temporary) // It holds nothing secret.
}

// Program returns the app of that name.
func (i *Instance) Program(name string) *Program {
	return i.programs[slices.IndexFunc(i.programs, func(p *Program) bool { return p.spec.Name == name })]
}

// Prepare starts the apps, or has them forget the last attempt. It reports whether it started any.
func (i *Instance) Prepare(ctx context.Context) (started bool, err error) {
	for _, p := range i.programs {
		switch p.log.Take(); {
		case p.process == nil || p.spec.Restart:
			if p.process != nil {
				p.process.Kill()
			}
			p.variables = i.variablesOf(p)
			if started, err = true, p.start(ctx, i.dir); err != nil {
				return true, fmt.Errorf("app %s did not start: %w", p.spec.Name, err)
			}
		case len(p.spec.Reset) > 0:
			if err := p.reset(ctx); err != nil {
				return started, fmt.Errorf("the reset of app %s failed: %w", p.spec.Name, err)
			}
		}
	}
	if started { // Asking whether an app is ready is a stray, and so is waiting for a companion.
		_, _ = i.Outside.Take()
		i.strays, err = i.box.Strays()
	}
	return started, err
}

// Activity grows with each transaction and each request to the outside.
func (i *Instance) Activity() int64 {
	requests, _ := i.Outside.Activity()
	return requests + i.Relay.State().Begun
}

// A Query runs a settled query on the twin.
type Query func(ctx context.Context, sql string) (holds bool, err error)

// Settle waits until the apps have nothing under way. With shut, they can then do no more on the twin.
func (i *Instance) Settle(ctx context.Context, query Query, shut bool) error {
	for deadline, pause := time.Now().Add(Grace), 50*time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		busy, err := i.busy(ctx, query)
		switch {
		case err != nil:
			return err
		case busy == "" && (!shut || i.Relay.Shut()):
			return i.checkStrays()
		case time.Now().After(deadline):
			return fmt.Errorf("%s %s after the app had answered", cmp.Or(busy, "a transaction was still open"), Grace)
		}
		time.Sleep(pause)
	}
}

// busy says what is still under way, or returns "".
func (i *Instance) busy(ctx context.Context, query Query) (string, error) {
	for _, p := range i.programs {
		if err := cmp.Or(ctx.Err(), p.ended()); err != nil {
			return "", fmt.Errorf("app %s failed: %w", p.spec.Name, err)
		}
		settled, err := true, error(nil)
		if strings.HasPrefix(p.spec.Settled, "/") {
			settled = p.get(ctx, p.spec.Settled) == nil
		} else if p.spec.Settled != "" {
			settled, err = query(ctx, p.spec.Settled)
		}
		if err != nil {
			return "", fmt.Errorf("the settled query of app %s fails: %w", p.spec.Name, err)
		}
		if !settled {
			return fmt.Sprintf("settled of app %s still did not hold", p.spec.Name), nil
		}
	}
	if _, busy := i.Outside.Activity(); busy {
		return "a request to the outside was still under way", nil
	}
	if i.Relay.State().Busy > 0 {
		return "a statement or a transaction was still open", nil
	}
	return "", nil
}

// checkStrays refuses to grade an app that may have swallowed the failure of a write elsewhere.
func (i *Instance) checkStrays() error {
	strays, err := i.box.Strays()
	if err == nil && strays > i.strays {
		return errors.New("the app tried to reach something other than its twin and its companions, and was stopped; " +
			"it must take its database from DATABASE_URL or the PG variables, and send other requests through HTTPS_PROXY")
	}
	return err
}

// Logs has the end of what each app has printed since it was prepared.
func (i *Instance) Logs() (logs []string) {
	for _, p := range i.programs {
		text := Conceal(p.log.Take(), p.spec.Env)
		if text = strings.ReplaceAll(text, i.Variables["PGPASSWORD"], "${PGPASSWORD}"); text != "" {
			logs = append(logs, fmt.Sprintf("The log of app %s ends:\n%s", p.spec.Name, Ending(text, longestLog)))
		}
	}
	return logs
}
