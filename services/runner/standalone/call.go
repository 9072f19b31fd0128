package standalone

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// A visit is one call from a client, and the environment of the tool calls that it makes: one, or an agent's.
type visit struct {
	*Server
	client  context.Context
	request *mcpserve.Call
	calls   *toolcall.Run
	// run is nil if no policy could ask about these calls.
	run *run
	// conversation is nil unless an agent makes the calls.
	conversation *conversation

	// The rest is about the tool call that is under way.
	current
}

type current struct {
	tool     *tool
	began    time.Time
	holds    bool
	approval string
	intent   *intent
	// passed is an upstream's whole result.
	passed *mcp.CallToolResult
}

var (
	_ toolcall.Proxying = (*visit)(nil)
	_ toolcall.Recorder = (*visit)(nil)
)

func (s *Server) visit(
	client context.Context,
	request *mcpserve.Call,
	calls *toolcall.Run,
	limited bool,
) (v *visit, err error) {
	v = &visit{Server: s, client: client, request: request, calls: calls}
	calls.Toolbox, calls.Env, calls.Router = s.toolbox, v, searchRouter{s.router}
	if request.Caller != "" {
		calls.Caller = exact.Object(request.Caller)
	}
	if limited || s.runs.keepHistory {
		v.run, err = s.runs.open(request.Run, request.Caller)
	}
	return v, err
}

func (v *visit) leave() {
	if v.release(); v.run != nil {
		v.runs.close(v.run)
	}
}

func (s *Server) callTool(ctx context.Context, request *mcpserve.Call) (*mcp.CallToolResult, error) {
	step := &gatev1.CallStep{Tool: request.Tool, Arguments: string(request.Arguments)}
	v, err := s.visit(ctx, request, &toolcall.Run{Tools: []string{request.Tool}}, s.tools[request.Tool].Count)
	defer v.leave()
	if v.began = time.Now(); err == nil {
		err = v.begin(step)
	}
	if err != nil {
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_BLOCKED, err.Error()
		v.log(step)
		return nil, err
	}
	v.calls.Call(s.work, step)
	v.finish(step)
	return mcpserve.ResultOf(step, v.passed), nil
}

func (v *visit) begin(step *gatev1.CallStep) error {
	// A model may name a tool that does not exist.
	if v.current = (current{tool: v.tools[step.GetTool()], began: time.Now()}); v.tool == nil {
		v.tool = &tool{}
	}
	return v.takeTurn()
}

// takeTurn waits for the run's other calls if this one's policies depend on them, and tells it what they were.
func (v *visit) takeTurn() error {
	// An agent's conditions read its own conversation, as they did in the gate.
	readsRun := v.tool.History && v.conversation == nil
	if !v.tool.Count && !readsRun {
		return nil
	}
	v.run.turn.Lock()
	v.holds = true
	counts, history, err := v.runs.recall(v.run, readsRun)
	if err != nil {
		return err
	}
	if v.conversation == nil {
		v.calls.Calls = history
	}
	for _, earlier := range v.calls.Calls {
		if toolcall.Counts(earlier) && counts[earlier.GetTool()] > 0 {
			counts[earlier.GetTool()]--
		}
	}
	v.calls.Counted = counts
	if v.conversation == nil && v.client.Err() != nil {
		return errors.New("nothing was changed: the call was cancelled")
	}
	return nil
}

func (v *visit) release() {
	if v.holds {
		v.holds = false
		v.run.turn.Unlock()
	}
}

func (v *visit) finish(step *gatev1.CallStep) {
	if v.run != nil {
		v.runs.record(v.run, step, v.tool.Count)
	}
	v.release()
	if outcome := step.GetOutcome(); outcome == gatev1.Outcome_OUTCOME_BROKEN ||
		outcome == gatev1.Outcome_OUTCOME_UNKNOWN {
		for _, d := range v.tool.dependencies {
			d.doubt()
		}
	}
	v.log(step)
}

// masker knows the sensitive values of the conversation so far.
func (v *visit) masker() *mask.Mask {
	m := v.mask.Fresh()
	if m != nil && v.conversation != nil {
		for _, step := range v.conversation.Trace {
			m.LearnCall(step.GetCall())
		}
	}
	return m
}

func (v *visit) log(step *gatev1.CallStep) { v.audit.add(v.entry(step)) }

// logRefusal is for a call that never began. Nothing says which arguments of an unknown tool are sensitive,
// so they are left out.
func (s *Server) logRefusal(call *mcpserve.Call, cause error) {
	e := &entry{
		Time:      time.Now(),
		Event:     "call",
		Tool:      fmt.Sprintf("%.128s", call.Tool),
		Outcome:   "invalid",
		mask:      s.mask.Fresh(),
		caller:    call.Caller,
		run:       call.Run,
		arguments: "{}",
	}
	if o := s.offer(call.Tool); o != nil {
		e.Outcome, e.arguments, e.known = "blocked", string(call.Arguments), true
		if why := o.withheld(); why != nil {
			e.Outcome, cause = "broken", why
		}
	}
	e.result = cause.Error()
	s.audit.add(e)
}

func (v *visit) entry(step *gatev1.CallStep) *entry {
	return &entry{
		Time: time.Now(), Event: "call", Tool: step.GetTool(), Agent: v.agentName(),
		Outcome: toolcall.OutcomeName(step.GetOutcome()),
		Policy:  step.GetPolicy(), Approval: v.approval, CallID: step.GetCallId(), took: time.Since(v.began),
		known: v.tools[step.GetTool()] != nil,
		mask:  v.masker(), caller: v.request.Caller, run: v.request.Run, arguments: step.GetArguments(),
		result: step.GetResult(), sensitive: step.GetSensitive(),
	}
}

func (v *visit) Database(ctx context.Context) (*pgtext.Conn, func(), error) {
	if v.pool == nil {
		return nil, nil, errors.New("the bundle has no database")
	}
	if v.conversation == nil {
		ctx = v.client // A call that is given up while it waits for a session is not made.
	}
	return v.pool.Take(ctx)
}

func (v *visit) Variable(name string) string { return v.Getenv(name) }

func (v *visit) CallID(step *gatev1.CallStep) string {
	if step.GetCallId() == "" {
		step.CallId = strings.ToLower(rand.Text())
	}
	return step.GetCallId()
}

func (v *visit) Proxy(ctx context.Context, _ *bundle.Tool, arguments string) (result *mcp.CallToolResult, err error) {
	if v.conversation != nil {
		return v.tool.proxied.Call(ctx, arguments, nil)
	}
	forClient, cancel := context.WithCancel(v.client)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	v.passed, err = v.tool.proxied.Call(forClient, arguments, v.request.Progress)
	return v.passed, err
}

// Ask lets the run's other calls go on while the person thinks. After a yes, the policies see those too.
func (v *visit) Ask(_ context.Context, step *gatev1.CallStep) (toolcall.Decision, error) {
	if err := v.unsettled.refuse(v.keyOf(step)); err != nil {
		return toolcall.Refused, err
	}
	v.release()
	switch err := v.request.Ask(v.question(step)); {
	case errors.Is(err, mcpserve.ErrDeclined):
		v.approval = "declined"
		return toolcall.Refused, nil
	case err != nil:
		v.approval = "unanswered"
		return toolcall.Refused, toolcall.Unapproved(err.Error())
	}
	v.approval = "approved"
	if err := v.takeTurn(); err != nil {
		return toolcall.Refused, toolcall.Refusal(err.Error())
	}
	return toolcall.Approved, nil
}

func (v *visit) question(step *gatev1.CallStep) mcpserve.Question {
	m := v.masker()
	m.Learn(step.GetArguments(), v.request.Caller)
	return mcpserve.Approval(
		v.bundle.Server.Name,
		step.GetTool(),
		m.Text(step.GetArguments()),
		m.Text(v.request.Caller),
		v.agentName(),
		step.GetPolicy(),
	)
}

func (v *visit) agentName() string {
	if v.conversation == nil {
		return ""
	}
	return v.conversation.Agent.Name
}
