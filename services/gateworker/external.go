package gateworker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/thinking"
	"github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/app/relay"
	"github.com/shipyard-dev/shipyard/pkg/app/sandbox"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/external"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/modelapi"
)

// An externalAgent is the team's own program, for one play.
type externalAgent struct {
	e    *execution
	c    *agent.Conversation
	spec *bundle.External
	// life ends with the play, or at the first fault, which is then its cause.
	life context.Context
	end  context.CancelCauseFunc
	turn external.Turn

	endpoint *external.Endpoint
	database *relay.Relay
	// instance is nil for an agent at a URL, which runs in no sandbox.
	instance *app.Instance
	handler  *http.ServeMux
	server   *mcp.Server
	tools    []*mcp.Tool
	// listed means that it has asked for its tools.
	listed atomic.Bool
	// retired means that it is at a URL, and has left the addresses that it was given.
	retired atomic.Bool

	// mu guards the conversation, the twin and all below. The attempt holds it except while it waits for the agent.
	mu      sync.Mutex
	steps   int
	history *modelapi.History
	// waiting has the calls that its model has made, and has had no result of.
	waiting []*modelCall
	// shown has the results that a fault or an injection has changed. The agent sends the real ones each time.
	shown map[resultKey]string
	// offered has those of its own tools that it has offered its model.
	offered map[string]*modelv1.ToolSpec
	// script is the turn's, and played is what a dummy has said of the scripts so far.
	script *modelv1.Script
	played []*modelv1.Message
}

// host runs an attempt's play. When it returns, an external agent that is no app can change nothing more.
func (e *execution) host(ctx context.Context, c *agent.Conversation, play func() error) error {
	if !e.isExternal(c) {
		return play()
	}
	err := e.runAgent(ctx, c, play)
	if spec := c.Agent.External; spec.App == "" && (err != nil || !isConfined(spec)) {
		err = errors.Join(err, e.fence())
	}
	return err
}

// hostReference leaves the twin fit to be rewound, unless the agent fails.
func (e *execution) hostReference(ctx context.Context, c *agent.Conversation, play func() error) error {
	if !e.isExternal(c) {
		return play()
	}
	// An agent at a URL keeps the twin's password, so that must end before another attempt gets the twin.
	lastOnTwin := e.external != nil || e.searchKey != "" && !e.confirming
	defer func(own *externalAgent) { e.external = own }(e.external)
	err := e.runAgent(ctx, c, play)
	if err != nil && c.Agent.External.App == "" {
		err = errors.Join(appError{err}, e.fence())
	} else if lastOnTwin && c.Agent.External.URL != "" {
		err = e.fence()
	}
	return err
}

func (e *execution) fence() error {
	_, err := e.twin.Inspect(&twinv1.Inspect{Fence: true})
	return err
}

func (e *execution) runAgent(ctx context.Context, c *agent.Conversation, play func() error) error {
	g := &externalAgent{e: e, c: c, spec: c.Agent.External, history: modelapi.NewHistory(), shown: map[resultKey]string{}}
	g.offered = map[string]*modelv1.ToolSpec{}
	g.life, g.end = context.WithCancelCause(ctx)
	defer g.end(errors.New("the attempt is over"))
	e.external = g
	g.mu.Lock()
	defer g.mu.Unlock()
	leave, err := g.open()
	if err != nil {
		return err
	}
	defer leave()
	g.turn = external.Turn{
		Conversation: rand.Text(), Instructions: c.Agent.Prompt, Caller: json.RawMessage(cmp.Or(e.scenario.GetCallerJson(), "{}")),
		Token: g.endpoint.Token, MCPURL: g.endpoint.Origin + "/mcp", OpenAIBaseURL: g.endpoint.Origin + "/v1",
		DatabaseURL: g.database.URL.String(),
	}
	if err = g.serveTools(); err == nil {
		err = cmp.Or(play(), context.Cause(g.life))
	}
	if err == nil && g.spec.App == "" {
		err = cmp.Or(g.awaitLeaving(), context.Cause(g.life))
	}
	err = cmp.Or(err, g.endCalls())
	e.noteSQL(g.database)
	if err == nil {
		err = g.checkOnTwin()
	}
	if g.end(errors.New("the attempt is over")); g.spec.App != "" {
		return e.appsFailed(err)
	}
	return err
}

// checkOnTwin refuses an agent that may have worked on something else. One with tools of its own has
// no reason to connect unless one is called, and in a sandbox it can reach nothing else.
func (g *externalAgent) checkOnTwin() error {
	hasOwn, calledOwn := len(g.spec.Tools) > 0, slices.ContainsFunc(callsIn(g.c.Trace), (*gatev1.CallStep).GetOwn)
	if g.listed.Load() || !g.database.State().Changed.IsZero() || hasOwn && !calledOwn ||
		isConfined(g.spec) && (hasOwn || g.spec.App != "") {
		return nil
	}
	return errors.New("the agent never connected to its mcp_url or its database_url, " +
		"so it may be working on something other than the twin")
}

func isConfined(spec *bundle.External) bool { return spec.URL == "" && sandbox.Isolates() }

// sameCode keeps a verdict from naming code other than what ran. A command loads it anew in each
// turn, so each is checked at both ends. An app is checked as it starts. Only the local CLI has the files.
func (g *externalAgent) sameCode() error {
	if g.e.CommandDir == "" || g.spec.App != "" {
		return nil
	}
	digest, err := codedigest.Of(g.e.CommandDir, g.spec.Code)
	if err == nil && digest != g.spec.CodeDigest {
		return errors.New("the agent's code changed during the gate")
	}
	return err
}

func (g *externalAgent) record(step *gatev1.Step) error {
	step.Turn = g.c.Turn
	g.c.Trace = append(g.c.Trace, step)
	return g.c.Observe(step)
}

// say plays one turn. Only dummies use the script.
func (g *externalAgent) say(text string, script *modelv1.Script) error {
	g.c.Turn++
	g.steps, g.script, g.turn.Message = 0, script, text
	g.turn.Messages = append(g.turn.Messages, external.Message{Role: "user", Content: text})
	g.played = append(g.played, &modelv1.Message{Role: modelv1.Role_ROLE_USER})
	start := len(g.c.Trace)
	if err := cmp.Or(
		g.record(&gatev1.Step{Kind: &gatev1.Step_User{User: text}}),
		g.sameCode(),
		g.tellTime(),
		g.beginTurn(),
	); err != nil {
		return err
	}
	reply, err := g.ask()
	if err == nil {
		g.turn.Messages = append(g.turn.Messages, external.Message{Role: "assistant", Content: reply})
		err = g.record(&gatev1.Step{Kind: &gatev1.Step_Model{Model: &gatev1.ModelStep{Model: g.c.Models[0], Text: reply}}})
	}
	settleErr := g.endTurn(callsIn(g.c.Trace[start:]))
	// What the sandbox stopped is why the agent failed, if it did.
	return cmp.Or(context.Cause(g.life), errors.Join(settleErr, err), g.sameCode(), g.checkScriptPlayed())
}

func (g *externalAgent) ask() (reply string, err error) {
	ctx, cancel := context.WithTimeoutCause(g.life, time.Duration(g.spec.TimeoutSeconds)*time.Second,
		fmt.Errorf("it gave no reply within timeout_seconds, which is %d", g.spec.TimeoutSeconds))
	defer cancel()
	// A call that is under way holds the lock, and must not outlast the turn.
	defer context.AfterFunc(ctx, func() { g.end(fmt.Errorf("the agent failed: %w", context.Cause(ctx))) })()
	g.mu.Unlock()
	defer g.mu.Lock()
	if reply, err = g.send(ctx); err != nil {
		return "", fmt.Errorf("the agent failed: %w", cmp.Or(context.Cause(ctx), err))
	}
	return thinking.Strip(reply), nil
}

// serve does one thing that the agent asked for. A failure cuts the attempt off, whatever the agent makes of it.
func (g *externalAgent) serve(work func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() == nil {
		if err := work(); err != nil {
			g.end(err)
		}
	}
	return context.Cause(g.life)
}
