package runs

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	longestReason = 2000
	pollEvery     = 100 * time.Millisecond
	resultWait    = time.Minute
)

// stateOf counts a pending call as expired from the moment that it is, whenever the sweeper comes.
func stateOf(call store.Call) registryv1.CallState {
	state := registryv1.CallState(call.State)
	if state == registryv1.CallState_CALL_STATE_PENDING && !time.Now().Before(*call.ExpiresAt) {
		return registryv1.CallState_CALL_STATE_EXPIRED
	}
	return state
}

func toCall(call store.Call) *registryv1.Call {
	return &registryv1.Call{
		Id: call.ID, RunId: call.RunID, Project: call.Project, Agent: call.Agent, Team: call.Team, Tool: call.Tool,
		ArgumentsJson: call.Arguments,
		CallerJson:    scope.CallerText(call.Caller), State: stateOf(call), Policy: call.Policy, Result: call.Result,
		RequestedBy: call.RequestedBy, People: call.People,
		DecidedBy: call.DecidedBy, Reason: call.Reason, CreatedAt: timestamppb.New(call.CreatedAt),
		ExpiresAt: store.Timestamp(call.ExpiresAt), Undoes: serve.Undoes(call.ID),
	}
}

// saveCall moves a locked call to a state. An empty action makes no audit entry.
func saveCall(ctx context.Context, c *store.Change, call *store.Call, state registryv1.CallState, actor, action string) error {
	call.State = int32(state)
	if action != "" {
		c.Audit(
			actor,
			action,
			call.Project,
			call.Team,
			call.Agent,
			map[string]any{"call": call.ID, "run": call.RunID, "tool": call.Tool, "state": serve.StateName(state)},
		)
	}
	err := c.SaveCall(ctx, store.SaveCallParams{
		ID: call.ID, State: call.State, Result: call.Result, Sealed: call.Sealed,
		Transaction: call.Transaction, DecidedBy: call.DecidedBy, Reason: call.Reason, Rows: call.Rows,
		Version: call.Version,
	})
	if err != nil || call.ExpiresAt == nil {
		return err
	}
	waiting, err := c.ListRunsOfApproval(ctx, call.ID)
	if err != nil {
		return err
	}
	return c.EndWaiting(ctx, waiting)
}

func visibleCall(ctx context.Context, read func(context.Context, string) (store.Call, error), id string) (store.Call, error) {
	call, err := read(ctx, id)
	token := access.From(ctx)
	visible := access.Sees(token, call.Project, call.Team) && cmp.Or(token.GetOnlyAgent(), call.Agent) == call.Agent
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !visible {
		err = status.Errorf(codes.NotFound, "there is no call %.100q", id)
	}
	return call, err
}

// ListApprovals has the oldest first.
func (s *Service) ListApprovals(
	ctx context.Context,
	request *registryv1.ListApprovalsRequest,
) (*registryv1.ListApprovalsResponse, error) {
	project, team, scopeErr := scope.Narrow(access.From(ctx), request.GetProject(), "")
	after, cursorErr := paging.Cursor(request, 0)
	if err := cmp.Or(scopeErr, cursorErr); err != nil {
		return nil, err
	}
	var rows []store.Call
	var err error
	switch {
	case !request.GetNewestFirst():
		rows, err = s.Store.Replanned.ListApprovals(ctx, store.ListApprovalsParams{
			After: after, Project: project, Team: team, Agent: request.GetAgent(), AllStates: request.GetAll(),
			PageSize: paging.Size(request) + 1,
		})
	case request.GetAll():
		rows, err = s.Store.Replanned.ListApprovalsBackwards(ctx, store.ListApprovalsBackwardsParams{
			Before: cmp.Or(after, math.MaxInt64), Project: project, Team: team, Agent: request.GetAgent(),
			PageSize: paging.Size(request) + 1,
		})
	default:
		return nil, status.Error(codes.InvalidArgument, "newest_first goes with all")
	}
	response := &registryv1.ListApprovalsResponse{}
	response.Calls, response.NextPageToken = paging.Of(
		request,
		rows,
		func(call store.Call) (*registryv1.Call, string) {
			return listed(s.withRows(call)), paging.Token(call.Place)
		},
	)
	return response, err
}

// GetApproval describes one call.
func (s *Service) GetApproval(
	ctx context.Context,
	request *registryv1.GetApprovalRequest,
) (*registryv1.GetApprovalResponse, error) {
	call, err := visibleCall(ctx, s.Store.GetCall, request.GetCallId())
	return &registryv1.GetApprovalResponse{Call: s.withRows(call)}, err
}

// decideCall records a person's word on a call that is in the given state.
func (s *Service) decideCall(
	ctx context.Context,
	id, reason string,
	from registryv1.CallState,
	decide func(*store.Change, *store.Call) error,
) (call store.Call, err error) {
	if len(reason) > longestReason {
		return call, status.Errorf(codes.InvalidArgument, "the reason is longer than the limit of %d characters", longestReason)
	}
	err = s.Store.Commit(ctx, func(c *store.Change) error {
		if call, err = visibleCall(ctx, c.LockCall, id); err != nil {
			return err
		}
		if state := stateOf(call); state != from {
			return status.Errorf(codes.FailedPrecondition, "call %s is %s, not %s", id, serve.StateName(state), serve.StateName(from))
		}
		call.DecidedBy, call.Reason = access.From(ctx).GetName(), reason
		return decide(c, &call)
	})
	return call, err
}

// DecideApproval approves or denies a pending call.
func (s *Service) DecideApproval(
	ctx context.Context,
	request *registryv1.DecideApprovalRequest,
) (*registryv1.DecideApprovalResponse, error) {
	call, err := s.decidePending(ctx, request, false)
	if err != nil {
		return nil, err
	}
	return &registryv1.DecideApprovalResponse{Call: s.withRows(call)}, nil
}

// callerApproves is false for a record that cannot be read.
func (s *Service) callerApproves(call store.Call) bool {
	stored := &registryv1.StoredCall{}
	return s.Sealer.Open(call.ID, call.Sealed, stored) == nil && stored.GetCallerApproves()
}

// ConfirmCall takes the answer of the client's own user.
func (s *Service) ConfirmCall(
	ctx context.Context,
	request *registryv1.ConfirmCallRequest,
) (*registryv1.ConfirmCallResponse, error) {
	call, err := visibleCall(ctx, s.Store.GetCall, request.GetCallId())
	if err != nil {
		return nil, err
	}
	// Tokens of one name may be for different callers.
	_, otherCaller := scope.CallerOf(access.From(ctx), scope.CallerText(call.Caller))
	if !slices.Contains(call.RequestedBy, access.From(ctx).GetName()) || otherCaller != nil {
		return nil, status.Errorf(codes.PermissionDenied, "call %s is not one that this token asked for", call.ID)
	}
	if !s.callerApproves(call) {
		return nil, status.Errorf(codes.PermissionDenied, "someone other than the asker has to approve call %s", call.ID)
	}
	response := &registryv1.ConfirmCallResponse{Call: toCall(call)}
	if request.GetDecision() == registryv1.Decision_DECISION_UNSPECIFIED {
		return response, nil
	}
	decision := &registryv1.DecideApprovalRequest{CallId: call.ID, Decision: request.GetDecision(), Reason: request.GetReason()}
	if call, err = s.decidePending(ctx, decision, true); err != nil {
		return nil, err
	}
	response.Call = toCall(call) // A caller is shown no rows.
	// The client is owed the result that it would have had without the question.
	records, err := s.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: []string{call.ID}})
	for _, record := range records.GetCalls() {
		response.Call.Result, response.ResultJson = record.GetResult(), record.GetPassedJson()
	}
	return response, err
}

// decidePending waits a while for the result of a call that it approves.
func (s *Service) decidePending(
	ctx context.Context,
	request *registryv1.DecideApprovalRequest,
	askerMay bool,
) (store.Call, error) {
	decision := request.GetDecision()
	call, err := s.decideCall(
		ctx,
		request.GetCallId(),
		request.GetReason(),
		registryv1.CallState_CALL_STATE_PENDING,
		func(c *store.Change, call *store.Call) error {
			switch {
			case decision == registryv1.Decision_DECISION_DENY:
				return saveCall(ctx, c, call, registryv1.CallState_CALL_STATE_DENIED, call.DecidedBy, "approval.denied")
			case decision != registryv1.Decision_DECISION_APPROVE:
				return status.Error(codes.InvalidArgument, "the decision must be to approve or to deny")
			case !askerMay && access.Asked(access.From(ctx), toCall(*call)):
				return status.Errorf(codes.PermissionDenied, "%s asked for this call, so someone else has to approve it",
					cmp.Or(access.From(ctx).GetPerson(), call.DecidedBy))
			}
			err := serve.CheckPreview(s.withRows(*call), request.GetPreview())
			if askerMay {
				err = s.dropPreview(call)
			}
			if err != nil {
				return err
			}
			call.Result = ""
			c.Emit(&gatev1.CallDue{CallId: call.ID})
			return saveCall(ctx, c, call, registryv1.CallState_CALL_STATE_APPROVED, call.DecidedBy, "approval.approved")
		},
	)
	for deadline := time.Now().Add(resultWait); err == nil && time.Now().Before(deadline); {
		moved := s.callsMoved.Next()
		call, err = s.Store.GetCall(ctx, call.ID)
		// An approved call has a result once it has met an outage, which may last.
		state := stateOf(call)
		if underWay := state == serve.Executing || state == serve.Approved && call.Result == ""; !underWay {
			break
		}
		select {
		case <-moved:
		case <-time.After(pollEvery):
		}
	}
	return call, err
}

// SettleCall records whether a call with an unknown outcome took effect.
func (s *Service) SettleCall(
	ctx context.Context,
	request *registryv1.SettleCallRequest,
) (*registryv1.SettleCallResponse, error) {
	if serve.Settled[request.GetState()] == "" {
		return nil, status.Error(codes.InvalidArgument, "a call is settled as done or as failed")
	}
	call, err := s.decideCall(
		ctx,
		request.GetCallId(),
		request.GetReason(),
		registryv1.CallState_CALL_STATE_UNKNOWN,
		func(c *store.Change, call *store.Call) error {
			call.Result, call.Sealed = serve.Settled[request.GetState()], nil
			return saveCall(ctx, c, call, request.GetState(), call.DecidedBy, "call.settled")
		},
	)
	if err != nil {
		return nil, err
	}
	return &registryv1.SettleCallResponse{Call: s.withRows(call)}, nil
}
