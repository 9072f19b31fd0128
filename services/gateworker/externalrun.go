package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/app/relay"
	"github.com/shipyard-dev/shipyard/pkg/app/sandbox"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/external"
)

const (
	// quietFor is how long an agent must do nothing before its turn counts as over.
	quietFor = 100 * time.Millisecond
	// lastQuietFor is that time after the last turn of an agent at a URL, whose process lives on.
	lastQuietFor = time.Second
)

// serveAgent gives the programs of an instance a model endpoint.
func serveAgent(instance *app.Instance) (*external.Endpoint, error) {
	listener, err := instance.ListenForAgent()
	if err != nil {
		return nil, err
	}
	endpoint := external.Serve(listener)
	maps.Copy(instance.Variables, endpoint.Variables())
	return endpoint, nil
}

// open makes the way to the twin and the endpoint for one of the three kinds of agent. Leave closes it.
func (g *externalAgent) open() (leave func(), err error) {
	switch e := g.e; {
	case g.spec.App != "":
		g.instance, g.database, g.endpoint = e.apps.Instance, e.apps.Relay, e.apps.agent
		return func() {}, nil
	case g.spec.URL != "":
		return g.openOnLoopback()
	case e.CommandDir == "":
		return nil, errors.New(
			"an agent's command runs only from the local CLI, never on a server; use shipyard deploy, without --hold",
		)
	}
	needed := app.PathsOf(g.e.CommandDir, []bundle.App{{Command: g.spec.Command, Code: g.spec.Code, Env: g.spec.Env}})
	if g.instance, err = app.Open(g.e.CommandDir, nil, g.e.twin.Opened.GetUrl(), needed...); err != nil {
		return nil, err
	}
	if g.endpoint, err = serveAgent(g.instance); err != nil {
		g.instance.Close()
		return nil, err
	}
	g.database, g.e.result.Unisolated = g.instance.Relay, !sandbox.Isolates()
	g.instance.Outside.Answer(slices.Concat(g.e.scenario.GetOutside(), g.e.loaded.suite.GetOutside()))
	return func() {
		g.endpoint.Close()
		g.instance.Close()
	}, nil
}

// openOnLoopback keeps an uploaded project from having a server post to the other services of its machine.
func (g *externalAgent) openOnLoopback() (leave func(), err error) {
	address, err := url.Parse(g.spec.URL)
	if err != nil {
		return nil, err
	}
	if !outbound.Allows(g.e.AgentHosts, address) {
		const format = "this server may not call the agent at %s; its operator can allow that with SHIPYARD_ALLOW_AGENT_HOSTS=%[1]s"
		return nil, fmt.Errorf(format, address.Host)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	relaying, closeRelay := context.WithCancel(context.Background())
	context.AfterFunc(g.life, func() {
		if !g.retired.Load() {
			closeRelay()
		}
	})
	if g.database, err = relay.Serve(relaying, listener, g.e.twin.Opened.GetUrl()); err != nil {
		return nil, err
	}
	if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	endpoint := external.Serve(listener)
	g.endpoint = endpoint
	closeBoth := func() {
		endpoint.Close()
		closeRelay()
	}
	return func() {
		if g.retired.Load() {
			g.e.ended.keep(g.e.event.GetGateId(), closeBoth)
		} else {
			closeBoth()
		}
	}, nil
}

// beginTurn lets the agent in. What an app has sent since its last turn is no part of this one.
func (g *externalAgent) beginTurn() error {
	if g.spec.App != "" {
		if err := g.e.lateRequest(); err != nil {
			return err
		}
	}
	g.database.Open(0)
	g.endpoint.Attach(g.handler)
	return nil
}

func (g *externalAgent) send(ctx context.Context) (string, error) {
	switch {
	case g.spec.URL != "":
		return external.Post(ctx, external.Loopback, g.spec.URL, &g.turn)
	case g.spec.App == "":
		return external.Command(ctx, g.instance, g.spec, &g.turn)
	}
	defer g.endpoint.Attach(nil)
	program := g.instance.Program(g.spec.App)
	address, err := program.URL(g.spec.Path)
	if err != nil {
		return "", err
	}
	return external.Post(ctx, program.Transport(), address, &g.turn)
}

// endTurn waits for work that outlives the reply. Cutting it off would hide its writes.
func (g *externalAgent) endTurn(calls []*gatev1.CallStep) (err error) {
	if g.spec.App == "" {
		return cmp.Or(g.settle(), g.endCalls())
	}
	if g.e.apps == nil { // A call of a tool has found that they failed.
		return g.endCalls()
	}
	// Whether a turn leaves work behind goes by the tools that it called.
	var tools, arguments []string
	for _, call := range calls {
		arguments = append(arguments, call.GetArguments())
		tools = append(tools, call.GetTool()+" "+call.GetOutcome().String())
	}
	g.e.apps.watchUntil = time.Now().Add(watchFor)
	err = g.e.awaitApps(
		g.life,
		callKind{"a turn", fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(tools)))), fmt.Sprint(arguments)},
	)
	g.database.Open(betweenCalls)
	return cmp.Or(g.endCalls(), err, g.endpoint.TakeLate())
}

// settle waits for a quiet time, in which a command or an agent at a URL is still served.
func (g *externalAgent) settle() error {
	for deadline := time.Now().Add(app.Grace); time.Now().Before(deadline); {
		steps, before := len(g.c.Trace), g.database.State()
		g.mu.Unlock()
		time.Sleep(quietFor)
		g.mu.Lock()
		now := g.database.State()
		switch {
		case before.Busy+now.Busy > 0 || now.Begun != before.Begun || steps != len(g.c.Trace):
		case g.instance != nil:
			return g.instance.Settle(context.WithoutCancel(g.life), nil, false)
		default:
			return nil
		}
	}
	return errors.New("the agent was still at work long after its reply")
}

// awaitLeaving waits for the agent to close what it has opened. The end of the attempt would cut off
// a write on it, and nothing tells an idle connection from one that is about to be used.
func (g *externalAgent) awaitLeaving() error {
	replied, atURL := time.Now(), g.spec.URL != ""
	for g.life.Err() == nil {
		switch held, quiet := g.presence(); {
		case held == "" && !atURL:
			return nil
		case held == "" && min(quiet, time.Since(replied)) >= lastQuietFor:
			return g.retire()
		case time.Since(replied) > app.Grace:
			const format = "the agent still had %s open %s after its last reply, and could yet write through it; " +
				"close it, and any pool, when a turn ends"
			return fmt.Errorf(format, cmp.Or(held, "connections"), app.Grace)
		}
		if err := g.settle(); err != nil {
			return err
		}
	}
	return nil
}

// presence names something that the agent holds open, if anything, and tells how long ago it last opened or closed a connection.
func (g *externalAgent) presence() (held string, quiet time.Duration) {
	var sessions []string
	for session := range g.server.Sessions() {
		if g.spec.URL != "" { // A command's sessions have ended with its processes.
			sessions = append(sessions, session.ID())
		}
	}
	held, changed := g.endpoint.Held(sessions)
	state := g.database.State()
	if state.Connections > 0 {
		held = "a connection to its database_url"
	}
	return held, min(time.Since(changed), time.Since(state.Changed))
}
