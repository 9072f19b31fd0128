package dashboard

import (
	"context"
	"math/rand/v2"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

func showChat(v *pageRequest) error {
	agent, _, err := v.agent(1)
	if err != nil {
		return err
	}
	var run *registryv1.GetRunResponse
	if id := v.get("run"); id != "" {
		if run, err = v.api.GetRun(v.ctx, &registryv1.GetRunRequest{RunId: id}); err != nil {
			return err
		}
		if view.ChatOf(v.ctx, run) != view.With(v.agentPath("chat"), "run", id) {
			return v.goTo(view.Path("runs", id))
		}
	}
	return v.show("agents", "Chat with "+agent.GetName(), agent.Chat(run))
}

func (v *pageRequest) namedAgent() view.Agent {
	return view.Agent{Agent: &registryv1.Agent{Project: v.get("project"), Name: v.get("name")}}
}

func sample(v *pageRequest) error {
	response, err := v.api.ListSamples(v.ctx, &registryv1.ListSamplesRequest{Project: v.get("project"), Name: v.get("name")})
	if err != nil {
		return err
	}
	if len(response.GetSamples()) == 0 {
		return status.Error(codes.NotFound, "the live version came without its scenarios")
	}
	chosen := response.GetSamples()[rand.IntN(len(response.GetSamples()))]
	return v.part(
		v.namedAgent().Composer(&runnerv1.ChatRequest{Message: chosen.GetMessages()[0], CallerJson: chosen.GetCallerJson()}, true),
	)
}

func chat(v *pageRequest) error {
	request := &runnerv1.ChatRequest{
		Project: v.get("project"), Agent: v.get("name"), RunId: v.get("run"), Message: v.get("message"),
		CallerJson: v.get("caller"), IdempotencyKey: v.get("key"), StreamTokens: v.byHTMX(),
	}
	// Leaving the page must not cut a turn off half way.
	turn, err := apiclient.Chat(context.WithoutCancel(v.ctx), v.api, request, v.sendToken)
	// A turn that failed is shown too. Its calls stand, and the next message must go on with its run.
	if turn.Started == nil && strings.HasPrefix(status.Convert(err).Message(), "a caller is") {
		return inField("caller", err)
	} else if turn.Started == nil {
		return err
	}
	v.outdated = append(v.outdated, view.Waiting(v.waiting()))
	return v.part(v.namedAgent().Turn(request, turn))
}

// callerFilter takes NAME=VALUE pairs with commas between them, or a JSON object.
func (v *pageRequest) callerFilter() (string, error) {
	text := v.get("caller")
	if text == "" || exact.Object(text) != nil {
		return text, nil
	}
	fields := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return "", mistakeIn("caller", "give a field and its value, such as account_id=A-1001")
		}
		fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return exact.String(fields), nil
}

func listRuns(v *pageRequest) error {
	caller, err := v.callerFilter()
	if err != nil {
		return err
	}
	request := &registryv1.ListRunsRequest{
		Project: v.get("project"), Agent: v.get("agent"), Team: v.get("team"), Outcome: v.get("outcome"), PageSize: pageSize,
		PageToken: v.get("page"), CallerJson: caller,
	}
	response, err := v.api.ListRuns(v.ctx, request)
	if err != nil {
		return err
	}
	return v.show("runs", "Runs", view.Runs(request, v.get("caller"), response.GetRuns(), v.pager(response.GetNextPageToken())))
}

func showRun(v *pageRequest) error {
	run, err := v.api.GetRun(v.ctx, &registryv1.GetRunRequest{RunId: v.get("id")})
	if err != nil {
		return err
	}
	return v.show("runs", "A run of "+run.GetRun().GetAgent(), view.Run(run))
}

func draftScenario(v *pageRequest) error {
	draft, err := v.api.DraftFromRun(v.ctx, &registryv1.DraftFromRunRequest{RunId: v.get("id")})
	if err != nil {
		return err
	}
	return v.part(view.Draft(draft.GetYaml()))
}

// undoRun only plans, unless the form names the plan that the person has seen.
func undoRun(v *pageRequest) error {
	request := &registryv1.UndoRunsRequest{RunId: v.get("id"), PlanDigest: v.get("plan"), Commit: v.get("plan") != ""}
	response, err := v.api.UndoRuns(v.ctx, request)
	if err != nil || response.GetUndone() {
		return v.then(view.Path("runs", v.get("id")), err)
	}
	return v.part(view.UndoPlan(v.get("id"), response))
}

func listApprovals(v *pageRequest) error {
	all := v.get("show") == "all"
	response, err := v.api.ListApprovals(
		v.ctx,
		&registryv1.ListApprovalsRequest{All: all, NewestFirst: all, PageSize: pageSize, PageToken: v.get("page")},
	)
	if err != nil {
		return err
	}
	return v.show("approvals", "Approvals", view.Approvals(all, response.GetCalls(), v.pager(response.GetNextPageToken())))
}

func showApproval(v *pageRequest) error {
	response, err := v.api.GetApproval(v.ctx, &registryv1.GetApprovalRequest{CallId: v.get("id")})
	if err != nil {
		return err
	}
	run, err := v.api.GetRun(v.ctx, &registryv1.GetRunRequest{RunId: response.GetCall().GetRunId()})
	if err != nil && status.Code(err) != codes.NotFound {
		return err
	}
	return v.show("approvals", response.GetCall().GetTool(), view.Approval(response.GetCall(), run))
}

func decide(v *pageRequest) error {
	answers := map[string]registryv1.Decision{
		"approve": registryv1.Decision_DECISION_APPROVE,
		"deny":    registryv1.Decision_DECISION_DENY,
	}
	preview, err := v.number("preview")
	if err == nil {
		_, err = v.api.DecideApproval(v.ctx, &registryv1.DecideApprovalRequest{
			CallId: v.get("id"), Decision: answers[v.get("answer")], Reason: v.get("reason"), Preview: preview,
		})
	}
	return v.then(view.Path("approvals", v.get("id")), err)
}

func settle(v *pageRequest) error {
	answers := map[string]registryv1.CallState{
		"done":   registryv1.CallState_CALL_STATE_DONE,
		"failed": registryv1.CallState_CALL_STATE_FAILED,
	}
	_, err := v.api.SettleCall(
		v.ctx,
		&registryv1.SettleCallRequest{CallId: v.get("id"), State: answers[v.get("answer")], Reason: v.get("reason")},
	)
	return v.then(view.Path("approvals", v.get("id")), err)
}
