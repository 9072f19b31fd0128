package runner

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// keyNote marks a key's turn, whose number another call takes if this one was never stored.
const keyNote = "Idempotency key: "

// CallTool makes one call of a live server's tool. It is a run of its own, unless an external agent makes it.
func (r *Runner) CallTool(request *runnerv1.CallToolRequest, stream runnerv1.ToolService_CallToolServer) error {
	ctx := stream.Context()
	v, run, err := r.liveVersion(ctx, request.GetProject(), request.GetName(), request.GetCallerJson())
	if err != nil {
		return err
	}
	call := serve.Call{Tool: request.GetTool(), Arguments: request.GetArgumentsJson(), Client: serve.Client{
		Context: ctx, RunKey: new(request.GetRunKey()),
		Progress: func(progress, total float64, message string) {
			_ = stream.Send(&runnerv1.CallToolResponse{Event: &runnerv1.CallToolResponse_Progress{
				Progress: &runnerv1.ToolProgress{Progress: progress, Total: total, Message: message},
			}})
		},
	}}
	open := &registryv1.OpenRunRequest{
		Token: access.From(ctx), Project: run.GetProject(), Agent: request.GetName(), Wait: true,
		CallerJson: request.GetCallerJson(), IdempotencyKey: request.GetIdempotencyKey(),
	}
	if grant := access.From(ctx).GetRun(); grant != nil {
		call.Tool, call.RunKey, open.RunKey = v.Bundle.ExternalAgent().ToolNamed(call.Tool), nil, "key "+grant.GetKey()
		request.RunKey = grant.GetKey()
	}
	if !slices.Contains(v.DirectTools(), call.Tool) {
		return status.Errorf(codes.NotFound, "%s offers no tool %.200q", request.GetName(), call.Tool)
	}
	if key := request.GetIdempotencyKey(); key != "" {
		call.Note, open.Message = keyNote+key, exact.String([]string{call.Tool, call.Arguments, request.GetRunKey()})
	}
	opened := &registryv1.OpenRunResponse{Run: run}
	if call.Note != "" || open.GetRunKey() != "" {
		if opened, err = r.Records.OpenRun(context.WithoutCancel(ctx), open); err != nil {
			return err
		}
	}
	if opened.GetRepeatedTurn() > 0 {
		return repeatCall(opened, request.GetIdempotencyKey(), stream)
	}
	opened.Serving = v.serving // This is the version that the token was admitted to.
	result, err := r.engine.Call(opened, call)
	if err != nil {
		return err
	}
	return sendResult(stream, opened.GetRun().GetId(), result.Step, result.Passed)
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
