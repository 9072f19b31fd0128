package standalone

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const noApprover = "This call needs the approval of someone other than the asker, and the server has no approver's " +
	"token (SHIPYARD_APPROVER_TOKEN). It was not carried out."

// A request is one call from a client. It asks the client's user, and logs the tool calls that it leads to.
type request struct {
	*Server
	call *mcpserve.Call
	// agent is empty unless one makes the tool calls.
	agent string
	// approval is what the person said about the tool call that is under way.
	approval string
	// written is what that call wrote.
	written *gatev1.Written
	// logged means that a tool call has been.
	logged bool
}

// newRun describes the run that a call starts. Nobody is named for the server's own token.
func (s *Server) newRun(call *mcpserve.Call) *registryv1.OpenRunResponse {
	return &registryv1.OpenRunResponse{
		Run: &registryv1.Run{
			Project: s.deployment, Agent: s.bundle.Server.Name, CallerJson: call.Caller,
			StartedBy: call.Principal,
		},
	}
}

func (r *request) client(ctx context.Context) serve.Client {
	key := r.call.Run
	if r.call.Extra == nil && key != "" {
		key += " " + r.processID // The session on stdio is this process, and no other that shares its state.
	}
	client := serve.Client{Context: ctx, RunKey: &key, Confirm: r.confirm, Observe: r.observe, Wrote: r.wrote}
	if r.ApproverHash == nil {
		client.NoApprover = noApprover
	}
	return client
}

func (s *Server) callTool(ctx context.Context, call *mcpserve.Call) (*mcp.CallToolResult, error) {
	r := &request{Server: s, call: call}
	client := r.client(ctx)
	client.Progress = call.Progress
	result, err := s.engine.Call(s.newRun(call), serve.Call{Client: client, Tool: call.Tool, Arguments: string(call.Arguments)})
	if err != nil {
		if err = errors.New(status.Convert(err).Message()); !r.logged {
			s.logRefusal(call, err)
		}
		return nil, err
	}
	return mcpserve.ResultOf(result.Step, result.Passed), nil
}

func (r *request) confirm(step *gatev1.CallStep, m *mask.Mask) error {
	m.Learn(step.GetArguments(), r.call.Caller)
	switch err := r.call.Ask(mcpserve.Approval(
		r.bundle.Server.Name, step.GetTool(), m.Text(step.GetArguments()), m.Text(r.call.Caller), r.agent, step.GetPolicy(),
	)); {
	case errors.Is(err, mcpserve.ErrDeclined):
		r.approval = "declined"
		return serve.ErrDeclined
	case err != nil:
		r.approval = "unanswered"
		return err
	}
	r.approval = "approved"
	return nil
}

func (r *request) wrote(written *gatev1.Written) { r.written = written }

// observe logs each tool call once it has ended.
func (r *request) observe(step *gatev1.Step, masker func() *mask.Mask) {
	call := step.GetCall()
	if call.GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED {
		return
	}
	t := r.tools[call.GetTool()] // A model may name a tool that does not exist.
	if outcome := call.GetOutcome(); t != nil &&
		(outcome == gatev1.Outcome_OUTCOME_BROKEN || outcome == gatev1.Outcome_OUTCOME_UNKNOWN) {
		for _, d := range t.dependencies {
			d.doubt()
		}
	}
	m := r.mask.Fresh()
	if r.agent != "" {
		m = masker()
	}
	r.audit.add(&entry{
		Time: time.Now(), Event: "call", Tool: call.GetTool(), Agent: r.agent, Person: r.call.Principal,
		Outcome: toolcall.OutcomeName(call.GetOutcome()), Policy: call.GetPolicy(), Approval: r.approval,
		CallID: call.GetCallId(), took: time.Duration(step.GetLatencyMicros()) * time.Microsecond, known: t != nil,
		mask: m, caller: r.call.Caller, run: r.call.Run, arguments: call.GetArguments(), result: call.GetResult(),
		sensitive: call.GetSensitive(), Written: r.written.GetCounts(), Flagged: len(serve.Untested(r.written)) > 0,
	})
	r.approval, r.written, r.logged = "", nil, true
}

// logRefusal is for a call that never began. Nothing says which arguments of an unknown tool are sensitive,
// so they are left out.
func (s *Server) logRefusal(call *mcpserve.Call, cause error) {
	e := &entry{
		Time:      time.Now(),
		Event:     "call",
		Tool:      fmt.Sprintf("%.128s", call.Tool),
		Outcome:   "invalid",
		Person:    call.Principal,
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
