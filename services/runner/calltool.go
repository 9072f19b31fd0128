package runner

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

const (
	// longestTurnWait is how long a call waits for the others of its run.
	longestTurnWait = time.Minute
	// keyNote marks a key's turn, whose number another call takes if this one was never stored.
	keyNote = "Idempotency key: "
)

// A client is one that calls a tool itself, and so can follow an upstream's call, and cancel it.
type client struct {
	stream runnerv1.ToolService_CallToolServer
	passed *mcp.CallToolResult
}

func (c *client) proxy(ctx context.Context, tool *upstream.Tool, arguments string) (_ *mcp.CallToolResult, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.stream.Context(), cancel)()
	c.passed, err = tool.Call(ctx, arguments, func(progress, total float64, message string) {
		_ = c.stream.Send(
			&runnerv1.CallToolResponse{
				Event: &runnerv1.CallToolResponse_Progress{
					Progress: &runnerv1.ToolProgress{Progress: progress, Total: total, Message: message},
				},
			},
		)
	})
	return c.passed, err
}

// sharesRun reports whether a policy could ask about a call's run. Any other call is a run of its own,
// and waits for none.
func (l *loaded) sharesRun(tool string) bool {
	return l.bundle.Tool(tool) != nil && l.toolbox.Needs(tool).Count ||
		slices.ContainsFunc(l.bundle.Tools, func(t bundle.Tool) bool { return l.toolbox.Needs(t.Name).History })
}

// CallTool makes one call of a live server's tool.
func (r *Runner) CallTool(request *runnerv1.CallToolRequest, stream runnerv1.ToolService_CallToolServer) error {
	ctx := stream.Context()
	v, err := r.liveVersion(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return err
	}
	grant := access.From(ctx).GetRun()
	if grant != nil {
		request.Tool, request.RunKey = v.bundle.ExternalAgent().ToolNamed(request.GetTool()), grant.GetKey()
	}
	if !slices.Contains(v.directTools(), request.GetTool()) {
		return status.Errorf(codes.NotFound, "%s offers no tool %.200q", request.GetName(), request.GetTool())
	}
	open := &registryv1.OpenRunRequest{
		Token: access.From(ctx), Project: v.serving.GetProject(), Agent: request.GetName(),
		CallerJson: request.GetCallerJson(), IdempotencyKey: request.GetIdempotencyKey(),
	}
	if open.GetIdempotencyKey() != "" {
		open.Message = exact.String([]string{request.GetTool(), request.GetArgumentsJson(), request.GetRunKey()})
	}
	shared := grant != nil || v.sharesRun(request.GetTool())
	if shared && request.GetRunKey() == "" {
		open.WindowMillis = r.RunWindow.Milliseconds()
	} else if shared {
		open.RunKey = "key " + request.GetRunKey()
	}
	opened, err := r.openInTurn(ctx, open)
	if err != nil {
		return err
	}
	if opened.GetRepeatedTurn() > 0 {
		return repeatCall(opened, request.GetIdempotencyKey(), stream)
	}
	var step *gatev1.CallStep
	c := &client{stream: stream}
	if err := r.hold(opened, func(ctx context.Context, s *session) (string, error) {
		if !shared && s.sharesRun(request.GetTool()) {
			return "failed", status.Error(codes.Aborted, "nothing was changed: a new version has just gone live; call again")
		}
		if err := s.admit(open.GetToken()); err != nil {
			return "", err
		}
		s.client, s.Turn, s.Observe = c, s.Turn+1, stamp
		if key := request.GetIdempotencyKey(); key != "" {
			s.Trace = append(s.Trace, &gatev1.Step{Turn: s.Turn, Kind: &gatev1.Step_User{User: keyNote + key}})
		}
		err := s.Call(ctx, &modelv1.ToolCall{Tool: request.GetTool(), Arguments: request.GetArgumentsJson()})
		s.Messages, step = nil, s.Trace[len(s.Trace)-1].GetCall()
		return summary(s.run.GetId(), s.Trace, s.Turn).GetOutcome(), err
	}); err != nil {
		return err
	}
	return sendResult(stream, opened.GetRun().GetId(), step, c.passed)
}

func stamp(step *gatev1.Step) error {
	step.UnixMillis = time.Now().UnixMilli()
	return nil
}

func sendResult(
	stream runnerv1.ToolService_CallToolServer,
	runID string,
	step *gatev1.CallStep,
	passed *mcp.CallToolResult,
) error {
	told := mcpserve.ResultOf(step, passed)
	if access.From(stream.Context()).GetRun() != nil {
		told = mcpserve.Text(toolcall.ForModel(step)) // An external agent is told what it was in its gate.
	}
	encoded, _ := json.Marshal(told) // It was read from JSON.
	return stream.Send(&runnerv1.CallToolResponse{Event: &runnerv1.CallToolResponse_Result{Result: &runnerv1.ToolResult{
		RunId: runID, Outcome: toolcall.OutcomeName(step.GetOutcome()), CallId: step.GetCallId(), ResultJson: string(encoded),
	}}})
}

// repeatCall answers an idempotency key from the stored turn.
func repeatCall(opened *registryv1.OpenRunResponse, key string, stream runnerv1.ToolService_CallToolServer) error {
	steps := repeatedSteps(opened)
	if len(steps) < 2 || steps[0].GetUser() != keyNote+key ||
		steps[1].GetCall().GetOutcome() == gatev1.Outcome_OUTCOME_UNSPECIFIED {
		return status.Errorf(
			codes.FailedPrecondition,
			"the first request with this key got no result; see run %s before you call again under a new key",
			opened.GetRun().GetId(),
		)
	}
	return sendResult(stream, opened.GetRun().GetId(), steps[1].GetCall(), nil)
}

func (r *Runner) openInTurn(ctx context.Context, request *registryv1.OpenRunRequest) (*registryv1.OpenRunResponse, error) {
	for deadline := time.Now().Add(longestTurnWait); ; time.Sleep(holdPause) {
		opened, err := r.Records.OpenRun(context.WithoutCancel(ctx), request)
		if status.Code(err) != codes.Aborted || ctx.Err() != nil || time.Now().After(deadline) {
			return opened, err
		}
	}
}
