package mcpserve

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const askSchema = `{"type":"object","additionalProperties":false,"required":["message"],"properties":{
"message":{"type":"string","pattern":"\\S","maxLength":65536,"description":"What the user says to the agent."},
"conversation_id":{"type":"string","description":"From an earlier result, to go on with that conversation."}}}`

var askInput = sync.OnceValues(func() (*toolcall.Input, error) { return toolcall.CompileInput(askSchema) })

// ParseAsk reads the arguments of an ask_ tool.
func ParseAsk(arguments json.RawMessage) (message, conversation string, err error) {
	args := exact.Object(string(arguments))
	input, err := askInput()
	if args == nil {
		return "", "", errors.New("the arguments must be a JSON object")
	}
	if err == nil {
		err = input.Check(args)
	}
	if err != nil {
		return "", "", fmt.Errorf("the arguments are not valid: %w", err)
	}
	conversation, _ = args["conversation_id"].(string)
	return args["message"].(string), conversation, nil
}

// UsedTool describes one of an agent's calls in its reply. The id is for one that needs a person.
func UsedTool(tool, outcome, callID string) map[string]string {
	used := map[string]string{"tool": tool, "outcome": outcome}
	if callID != "" {
		used["call_id"] = callID
	}
	return used
}

// Reply is the result of an ask_ tool, the same as text and as structured content. A turn that failed
// still has its conversation and its calls, since they may have taken effect.
func Reply(reply, conversation string, calls []map[string]string, failure error) *mcp.CallToolResult {
	fields := map[string]any{"reply": reply, "conversation_id": conversation, "calls": append([]map[string]string{}, calls...)}
	if failure != nil {
		fields["error"] = status.Convert(failure).Message()
	}
	text := exact.String(fields)
	result := Text(text)
	result.StructuredContent, result.IsError = json.RawMessage(text), failure != nil
	return result
}

// Define describes an offer to clients. A proxied tool has what was accepted of its upstream's
// definition, unless the project says otherwise.
func Define(b *bundle.Bundle, toolbox *toolcall.Toolbox, offer bundle.Offer) (*mcp.Tool, error) {
	hints := &mcp.ToolAnnotations{ReadOnlyHint: true, DestructiveHint: new(false)}
	definition := &mcp.Tool{
		Name:        offer.Name,
		Description: offer.Description,
		InputSchema: json.RawMessage(askSchema),
		Annotations: hints,
	}
	if offer.Kind == bundle.KindAgent {
		for _, name := range b.Agent(strings.TrimPrefix(offer.Name, bundle.AskPrefix)).Tools {
			hints.ReadOnlyHint, *hints.DestructiveHint = hints.ReadOnlyHint && b.Tool(name).ReadOnly, *hints.DestructiveHint ||
				b.Tool(name).Destructive
		}
		return definition, nil
	}
	t := b.Tool(offer.Name)
	definition.InputSchema = json.RawMessage(toolbox.Specs([]string{t.Name})[0].GetInputSchema())
	if t.Proxy == nil {
		*hints = mcp.ToolAnnotations{
			ReadOnlyHint:    t.ReadOnly,
			DestructiveHint: &t.Destructive,
			OpenWorldHint:   new(t.ReachesOutside()),
		}
		return definition, nil
	}
	var accepted struct {
		OutputSchema json.RawMessage
		Annotations  mcp.ToolAnnotations
	}
	if err := json.Unmarshal(t.Proxy.Accepted, &accepted); err != nil {
		return nil, fmt.Errorf("it has no accepted definition: %w", err)
	}
	*hints = accepted.Annotations
	if hints.Title, hints.ReadOnlyHint = "", hints.ReadOnlyHint || t.ReadOnly; t.Destructive {
		hints.ReadOnlyHint, hints.DestructiveHint = false, &t.Destructive
	}
	if accepted.OutputSchema != nil {
		definition.OutputSchema = accepted.OutputSchema
	}
	return definition, nil
}

// ResultOf is what a client is told of a finished call. Passed is an upstream's whole result, or nil.
func ResultOf(step *gatev1.CallStep, passed *mcp.CallToolResult) *mcp.CallToolResult {
	switch outcome := step.GetOutcome(); {
	case passed != nil && (outcome == gatev1.Outcome_OUTCOME_OK || outcome == gatev1.Outcome_OUTCOME_ERROR && passed.IsError):
		return passed
	case outcome == gatev1.Outcome_OUTCOME_OK:
		return Text(step.GetResult())
	case outcome == gatev1.Outcome_OUTCOME_PENDING:
		return Failure(fmt.Sprintf("%s It is call %s.", step.GetResult(), step.GetCallId()))
	case outcome == gatev1.Outcome_OUTCOME_UNKNOWN:
		return Failure(
			fmt.Sprintf(
				"It is not known whether this call took effect. Do not repeat it: it is refused until a person settles call %s.",
				step.GetCallId(),
			),
		)
	case outcome == gatev1.Outcome_OUTCOME_BROKEN && step.GetPolicy() != "" && !step.GetApprovalRequested():
		return Failure(fmt.Sprintf("Policy %s could not be checked, so the call is denied.", step.GetPolicy()))
	case outcome == gatev1.Outcome_OUTCOME_BROKEN:
		return Failure(toolcall.BrokenMessage)
	}
	return Failure(step.GetResult())
}

// Approval asks about a call. Its arguments and caller are JSON, already masked.
func Approval(server, tool, arguments, caller, agent, policy string) Question {
	lines := []string{
		fmt.Sprintf("Approve this call to server %s?", Shown(server)),
		"",
		"- Tool: " + Shown(tool),
		"- Arguments: " + Shown(json.RawMessage(arguments)),
	}
	if caller != "" && caller != "{}" {
		lines = append(lines, "- Caller: "+Shown(json.RawMessage(caller)))
	}
	if agent != "" {
		lines = append(lines, "- Asked by agent: "+Shown(agent))
	}
	if policy != "" {
		lines = append(lines, "- Policy: "+Shown(policy))
	}
	return Question{Message: strings.Join(lines, "\n"), Label: "Approve this call"}
}
