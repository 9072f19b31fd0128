package mcpgateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// A liveCall is a client's call to an endpoint.
type liveCall struct {
	*mcpserve.Call
	api     apiclient.API
	name    string
	listing *runnerv1.ListToolsResponse
	offered *runnerv1.OfferedTool
}

func (e *endpoint) Call(ctx context.Context, call *mcpserve.Call) (result *mcp.CallToolResult, err error) {
	c := &liveCall{Call: call, api: call.Extra.TokenInfo.Extra["identity"].(identity).api, name: e.name, listing: e.listing.Load()}
	for _, offered := range c.listing.GetTools() {
		if offered.GetName() == call.Tool {
			c.offered = offered
		}
	}
	if c.offered.GetAgent() != "" {
		result, err = c.askAgent(ctx)
	} else {
		result, err = c.callTool(ctx)
	}
	if err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	return result, nil
}

func (c *liveCall) callTool(ctx context.Context) (*mcp.CallToolResult, error) {
	stream, err := c.api.CallTool(ctx, &runnerv1.CallToolRequest{
		Project: c.listing.GetProject(), Name: c.name, Tool: c.Tool, ArgumentsJson: string(c.Arguments), CallerJson: c.Caller,
		RunKey: c.Run,
	})
	var event *runnerv1.CallToolResponse
	for err == nil && event.GetResult() == nil {
		if event, err = stream.Recv(); event.GetProgress() != nil && c.Progress != nil {
			c.Progress(event.GetProgress().GetProgress(), event.GetProgress().GetTotal(), event.GetProgress().GetMessage())
		}
	}
	if err != nil {
		return nil, err
	}
	if event.GetResult().GetOutcome() != "pending" {
		return parseResult(event.GetResult().GetResultJson())
	}
	step, passed, err := c.confirm(ctx, event.GetResult().GetCallId())
	switch {
	case err != nil:
		return nil, err
	case step == nil:
		return parseResult(event.GetResult().GetResultJson())
	case passed != "":
		return parseResult(passed)
	}
	return mcpserve.ResultOf(step, nil), nil
}

// parseResult keeps structured content as it is written, so that no number in it passes through a float.
func parseResult(text string) (*mcp.CallToolResult, error) {
	var raw struct{ StructuredContent json.RawMessage }
	result := &mcp.CallToolResult{}
	err := errors.Join(json.Unmarshal([]byte(text), result), json.Unmarshal([]byte(text), &raw))
	if raw.StructuredContent != nil {
		result.StructuredContent = raw.StructuredContent
	}
	return result, err
}

func (c *liveCall) askAgent(ctx context.Context) (*mcp.CallToolResult, error) {
	message, conversation, err := mcpserve.ParseAsk(c.Arguments)
	if err != nil {
		return nil, err
	}
	var used []*runnerv1.ToolUsed
	turn, err := apiclient.Chat(ctx, c.api, &runnerv1.ChatRequest{
		Project: c.listing.GetProject(), Agent: c.name, ServerAgent: c.offered.GetAgent(), RunId: conversation,
		Message: message, CallerJson: c.Caller, RunKey: &c.Run,
	}, func(event *runnerv1.ChatResponse) {
		if tool := event.GetTool(); tool != nil {
			if used = append(used, tool); c.Progress != nil {
				c.Progress(float64(len(used)), 0, fmt.Sprintf("Called %.128s", tool.GetTool()))
			}
		}
	})
	if turn.Started == nil {
		return nil, err
	}
	var calls []map[string]string
	asked := map[string]bool{}
	for _, tool := range used {
		outcome, id := tool.GetOutcome(), tool.GetCallId()
		if outcome == "pending" {
			if asked[id] {
				continue
			}
			step, _, confirmErr := c.confirm(ctx, id)
			if err, asked[id] = cmp.Or(err, confirmErr), true; step != nil {
				outcome = toolcall.OutcomeName(step.GetOutcome())
			}
		}
		if outcome != "pending" && outcome != "unknown" {
			id = ""
		}
		calls = append(calls, mcpserve.UsedTool(tool.GetTool(), outcome, id))
	}
	return mcpserve.Reply(turn.Done.GetReply(), turn.Started.GetRunId(), calls, err), nil
}

// confirm puts a pending call to the client's user, and returns what became of it, with an upstream's whole
// result if there is one. The step is nil if the call is left to wait for an approver.
func (c *liveCall) confirm(ctx context.Context, id string) (_ *gatev1.CallStep, passed string, err error) {
	request := &registryv1.ConfirmCallRequest{CallId: id}
	response, err := c.api.ConfirmCall(ctx, request)
	if status.Code(err) == codes.PermissionDenied {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	call := response.GetCall()
	step := &gatev1.CallStep{CallId: id, Outcome: gatev1.Outcome_OUTCOME_REFUSED, Result: toolcall.RefusedMessage}
	request.Decision, request.Reason = registryv1.Decision_DECISION_APPROVE, "the client's user confirmed it"
	if no := c.Ask(
		mcpserve.Approval(
			c.name,
			call.GetTool(),
			call.GetArgumentsJson(),
			call.GetCallerJson(),
			c.offered.GetAgent(),
			call.GetPolicy(),
		),
	); errors.Is(no, mcpserve.ErrCannotAsk) && !c.listing.GetServer() {
		return nil, "", nil // As in a chat with the agent, where nobody can be asked either.
	} else if no != nil {
		request.Decision, request.Reason, step.Result = registryv1.Decision_DECISION_DENY, no.Error(), no.Error()
	}
	if response, err = c.api.ConfirmCall(context.WithoutCancel(ctx), request); err != nil {
		return nil, "", err
	}
	switch call = response.GetCall(); call.GetState() {
	case registryv1.CallState_CALL_STATE_DENIED:
	case registryv1.CallState_CALL_STATE_DONE:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_OK, call.GetResult()
	case registryv1.CallState_CALL_STATE_FAILED:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_ERROR, call.GetResult()
	case registryv1.CallState_CALL_STATE_UNKNOWN:
		step.Outcome = gatev1.Outcome_OUTCOME_UNKNOWN
	default:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_PENDING,
			"The call is approved, and has not finished yet. Do not repeat it."
	}
	return step, response.GetResultJson(), nil
}
