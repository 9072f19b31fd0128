package gateworker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/thinking"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/external"
)

const (
	// quietFor is how long an agent must do nothing before its turn counts as over.
	quietFor = 100 * time.Millisecond
	// lastQuietFor is that time after the last turn of an agent at a URL, whose process lives on.
	lastQuietFor = time.Second
)

// An externalAgent is the team's own program, for one attempt.
type externalAgent struct {
	e *execution
	c *agent.Conversation
	// life ends with the attempt, or at the first fault, which is then its cause.
	life  context.Context
	end   context.CancelCauseFunc
	turn  external.Turn
	tools []*mcp.Tool
	// connected means that it has asked for its tools, or reached the database.
	connected atomic.Bool
	presence  external.Presence
	server    *mcp.Server

	// mu guards the conversation and the twin. The attempt holds it except while it waits for the agent.
	mu    sync.Mutex
	steps int
	kept  map[string]*modelv1.ProviderData
}

// host plays the conversation. When it returns, an external agent can change nothing more.
func (e *execution) host(ctx context.Context, c *agent.Conversation) error {
	if !e.isExternal(c) {
		return e.converse(ctx, c)
	}
	if len(c.Agent.External.Command) > 0 && e.CommandDir == "" {
		return errors.New("an agent's command runs only from the local CLI, never on a server; use shipyard deploy, without --hold")
	}
	if err := e.mayCall(c.Agent.External.URL); err != nil {
		return err
	}
	g := &externalAgent{e: e, c: c, kept: map[string]*modelv1.ProviderData{}, turn: external.Turn{
		Conversation: rand.Text(), Token: rand.Text(), Instructions: c.Agent.Prompt,
		Caller: json.RawMessage(cmp.Or(e.scenario.GetCallerJson(), "{}")),
	}}
	g.life, g.end = context.WithCancelCause(ctx)
	e.external = g
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.open()
	if err == nil {
		err = cmp.Or(e.converse(ctx, c), context.Cause(g.life))
	}
	if err == nil {
		err = cmp.Or(g.awaitLeaving(), context.Cause(g.life))
	}
	if err == nil && !g.connected.Load() {
		err = errors.New(
			"the agent never connected to its mcp_url or its database_url, so it may be working on something other than the twin",
		)
	}
	g.end(errors.New("the attempt is over"))
	notifyErr := e.twin.JournalNotifications(ctx, 0, g.presence.TakeNotified())
	_, fenceErr := e.twin.Inspect(&twinv1.Inspect{Fence: true})
	return errors.Join(err, notifyErr, fenceErr)
}

// mayCall keeps an uploaded project from having a server post to the other services of its machine.
func (w *Worker) mayCall(agentURL string) error {
	address, err := url.Parse(agentURL)
	if err == nil && agentURL != "" && !outbound.Allows(w.AgentHosts, address) {
		return fmt.Errorf(
			"this server may not call the agent at %s; its operator can allow that with SHIPYARD_ALLOW_AGENT_HOSTS=%[1]s",
			address.Host,
		)
	}
	return err
}

// sameCode keeps a verdict from naming code other than what ran. A command loads it anew in each
// turn, so each is checked at both ends. Only the local CLI has the files.
func (g *externalAgent) sameCode() error {
	if g.e.CommandDir == "" {
		return nil
	}
	digest, err := codedigest.Of(g.e.CommandDir, g.c.Agent.External.Code)
	if err == nil && digest != g.c.Agent.External.CodeDigest {
		return errors.New("the agent's code changed during the gate")
	}
	return err
}

func (g *externalAgent) record(step *gatev1.Step) error {
	step.Turn = g.c.Turn
	g.c.Trace = append(g.c.Trace, step)
	return g.c.Observe(step)
}

func (g *externalAgent) say(text string) error {
	g.c.Turn++
	g.steps, g.turn.Message, g.turn.Messages = 0, text,
		append(g.turn.Messages, external.Message{Role: "user", Content: text})
	if err := cmp.Or(g.record(&gatev1.Step{Kind: &gatev1.Step_User{User: text}}), g.sameCode()); err != nil {
		return err
	}
	reply, err := g.ask()
	if err == nil {
		g.turn.Messages = append(g.turn.Messages, external.Message{Role: "assistant", Content: reply})
		err = g.record(&gatev1.Step{Kind: &gatev1.Step_Model{Model: &gatev1.ModelStep{Model: g.e.event.GetModel(), Text: reply}}})
	}
	settleErr := g.settle()
	if settleErr == nil {
		settleErr = g.e.twin.JournalNotifications(g.life, 0, g.presence.TakeNotified())
	}
	return cmp.Or(context.Cause(g.life), err, settleErr, g.sameCode())
}

func (g *externalAgent) ask() (reply string, err error) {
	x := g.c.Agent.External
	ctx, cancel := context.WithTimeoutCause(
		g.life,
		time.Duration(x.TimeoutSeconds)*time.Second,
		fmt.Errorf("it gave no reply within timeout_seconds, which is %d", x.TimeoutSeconds),
	)
	defer cancel()
	// A call that is under way holds the lock, and must not outlast the turn.
	defer context.AfterFunc(ctx, func() { g.end(fmt.Errorf("the agent failed: %w", context.Cause(ctx))) })()
	g.mu.Unlock()
	defer g.mu.Lock()
	if x.URL != "" {
		reply, err = external.URL(ctx, x.URL, &g.turn)
	} else {
		reply, err = external.Command(ctx, g.e.CommandDir, x.Command, x.Env, &g.turn)
	}
	if err != nil {
		return "", fmt.Errorf("the agent failed: %w", cmp.Or(context.Cause(ctx), err))
	}
	return thinking.Strip(reply), nil
}

// awaitLeaving waits for the agent to close what it has opened. The end of the attempt would cut off
// a write on it, and nothing tells an idle connection from one that is about to be used.
func (g *externalAgent) awaitLeaving() error {
	replied, atURL := time.Now(), g.c.Agent.External.URL != ""
	for settled := replied; g.life.Err() == nil; {
		var sessions []string
		for session := range g.server.Sessions() {
			if atURL { // A command's sessions have ended with its processes.
				sessions = append(sessions, session.ID())
			}
		}
		held, changed := g.presence.Held(sessions)
		switch {
		case held == "" && changed.Before(settled) &&
			(!atURL || min(time.Since(changed), time.Since(replied)) >= lastQuietFor):
			return nil
		case time.Since(replied) > external.Grace:
			return fmt.Errorf(
				"the agent still had %s open %s after its last reply, and could yet write through it; close it, and any pool, when a turn ends",
				cmp.Or(held, "connections"),
				external.Grace,
			)
		}
		// A statement can outlive its connection, so the database is asked again after each change.
		settled = time.Now()
		if err := g.settle(); err != nil {
			return err
		}
	}
	return nil
}

// settle waits for statements and calls that outlive the reply. Cutting them off would hide their writes.
func (g *externalAgent) settle() error {
	busy := pgtext.SQL("select pid from pg_stat_activity where usename = session_user and pid <> pg_backend_pid()" +
		" and (state <> 'idle' or state_change > clock_timestamp() - interval '100 ms')")
	conn, err := g.e.twin.Conn(g.life)
	for deadline := time.Now().Add(external.Grace); err == nil; {
		if time.Now().After(deadline) {
			return errors.New("the agent was still at work long after its reply")
		}
		steps := len(g.c.Trace)
		g.mu.Unlock()
		time.Sleep(quietFor)
		g.mu.Lock()
		var results []pgtext.Result
		if results, err = conn.Run(g.life, busy); err == nil && len(results[0].Rows) == 0 && steps == len(g.c.Trace) {
			break
		}
	}
	return err
}
