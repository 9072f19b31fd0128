package mcpgateway

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
)

type approvalsInput struct {
	Project   string `json:"project,omitempty" jsonschema:"List only this project's."`
	Name      string `json:"name,omitempty" jsonschema:"List only this agent's."`
	PageToken string `json:"page_token,omitempty" jsonschema:"The next_page_token of the page before."`
}

func listPendingApprovals(ctx context.Context, c *call, in approvalsInput) (object, error) {
	response, err := c.api.ListApprovals(
		ctx,
		&registryv1.ListApprovalsRequest{Project: in.Project, Agent: in.Name, PageSize: pageSize, PageToken: in.PageToken},
	)
	if err != nil {
		return nil, err
	}
	calls := []object{}
	for _, waiting := range response.GetCalls() {
		calls = append(calls, c.approval(waiting))
	}
	return object{"calls": calls, "next_page_token": response.GetNextPageToken()}, nil
}

func (c *call) approval(waiting *registryv1.Call) object {
	result := plainjson.Of(waiting)
	result["link"] = c.link("approvals", waiting.GetId())
	return result
}

type decision string

type decideInput struct {
	CallID   string   `json:"call_id" jsonschema:"A call's id, from list_pending_approvals."`
	Decision decision `json:"decision" jsonschema:"What the person is asked to confirm."`
	Reason   string   `json:"reason,omitempty" jsonschema:"Why, for the record."`
}

func decideApproval(ctx context.Context, c *call, in decideInput) (object, error) {
	verb, decided := "Deny", registryv1.Decision_DECISION_DENY
	if in.Decision == "approve" {
		verb, decided = "Approve and run", registryv1.Decision_DECISION_APPROVE
	}
	if !c.asked() {
		response, err := c.api.GetApproval(ctx, &registryv1.GetApprovalRequest{CallId: in.CallID})
		if err != nil {
			return nil, err
		}
		if state := response.GetCall().GetState(); state != registryv1.CallState_CALL_STATE_PENDING {
			return nil, fmt.Errorf("call %s is %s, not pending", in.CallID, plainjson.Enum(state))
		}
		seen := ticket{Preview: response.GetCall().GetPreview().GetNumber()}
		return nil, c.ask(seen, verb+" this call", approvalQuestion(verb, response.GetCall(), in.Reason)...)
	}
	// A stored call's arguments never change, so its id and its preview stand for what the person saw.
	seen, err := c.confirmed()
	if err != nil {
		return nil, err
	}
	response, err := c.api.DecideApproval(
		ctx,
		&registryv1.DecideApprovalRequest{CallId: in.CallID, Decision: decided, Reason: in.Reason, Preview: seen.Preview},
	)
	if err != nil {
		return nil, err
	}
	return c.approval(response.GetCall()), nil
}

func approvalQuestion(verb string, waiting *registryv1.Call, reason string) []string {
	lines := []string{
		fmt.Sprintf("%s this call of agent %s in project %s?", verb, shown(waiting.GetAgent()), shown(waiting.GetProject())),
		"",
		"- Tool: " + shown(waiting.GetTool()),
		"- Arguments: " + shownJSON(waiting.GetArgumentsJson()),
		"- Caller: " + shownJSON(waiting.GetCallerJson()),
		"- Asked through: " + shown(waiting.GetRequestedBy()) + ", " + when(waiting.GetCreatedAt()),
	}
	if waiting.GetPolicy() != "" {
		lines = append(lines, "- Policy: "+shown(waiting.GetPolicy()))
	}
	lines = append(lines, previewLines(waiting.GetPreview())...)
	if reason != "" {
		lines = append(lines, "- Reason to record: "+shown(reason))
	}
	return lines
}

func previewLines(preview *gatev1.Preview) []string {
	const mostRows = 20
	if preview == nil {
		return nil
	}
	if why := rowtext.NoPreview(preview); why != "" {
		return []string{"- Rows: " + shown(why)}
	}
	rows := proto.CloneOf(preview.GetRows())
	if more := len(rows.GetChanges()) - mostRows; more > 0 {
		rows.Changes, rows.MoreChanges = rows.GetChanges()[:mostRows], rows.GetMoreChanges()+int32(more)
	}
	lines := []string{"- It would write: " + shown(rowtext.Counts(rows))}
	for _, change := range rows.GetChanges() {
		lines = append(lines, "  - "+shown(rowtext.Line(change)))
	}
	for _, note := range rowtext.Notes(rows) {
		lines = append(lines, "  - "+shown(note))
	}
	return lines
}

func shownJSON(text string) string {
	if json.Valid([]byte(text)) {
		return shown(json.RawMessage(text))
	}
	return shown(text)
}

func when(t *timestamppb.Timestamp) string { return t.AsTime().Format("2006-01-02 15:04 UTC") }
