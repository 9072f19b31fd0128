package runs

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// lockEqualCalls returns the calls with a fingerprint that are not finished.
func lockEqualCalls(ctx context.Context, c *store.Change, fingerprint []byte) ([]store.FindOpenCallsRow, error) {
	if err := c.LockName(ctx, "call "+hex.EncodeToString(fingerprint)); err != nil {
		return nil, err
	}
	return c.FindOpenCalls(ctx, fingerprint)
}

// refuseRepeat keeps a call from going ahead while an equal one may or may not have taken effect.
func refuseRepeat(equal []store.FindOpenCallsRow, id string) error {
	for _, other := range equal {
		switch state := registryv1.CallState(other.State); {
		case other.ID == id:
		case state == registryv1.CallState_CALL_STATE_UNKNOWN:
			return status.Errorf(
				codes.AlreadyExists,
				"The same call was made before, and whether it took effect is unknown. It is refused until a person settles call %s.",
				other.ID,
			)
		case state == registryv1.CallState_CALL_STATE_EXECUTING && other.Transaction == "":
			return status.Errorf(codes.AlreadyExists, "The same call is already under way, as call %s.", other.ID)
		}
	}
	return nil
}

func (s *Service) addCall(
	ctx context.Context,
	c *store.Change,
	runID string,
	run store.RenewHoldRow,
	stored *registryv1.StoredCall,
) (string, error) {
	call := stored.GetCall()
	row := store.AddCallParams{
		ID:      call.GetId(),
		RunID:   runID,
		Project: run.Project,
		Agent:   run.Agent,
		Team:    run.Team,
		Caller:  run.Caller,
		Tool:    call.GetTool(),
		Fingerprint: s.Sealer.Fingerprint(
			run.Project,
			scope.CallerText(run.Caller),
			call.GetTool(),
			exact.Canonical(exact.Object(stored.GetArgumentsJson())),
		),
		State:       int32(call.GetState()),
		Arguments:   call.GetArgumentsJson(),
		Result:      call.GetResult(),
		Transaction: stored.GetTransaction(),
		Policy:      call.GetPolicy(),
		RequestedBy: []string{run.StartedBy},
	}
	equal, err := lockEqualCalls(ctx, c, row.Fingerprint)
	if err == nil {
		err = refuseRepeat(equal, "")
	}
	if err != nil {
		return "", err
	}
	if call.GetState() == registryv1.CallState_CALL_STATE_PENDING {
		for _, other := range equal {
			if other.Agent == run.Agent && (other.State != int32(registryv1.CallState_CALL_STATE_PENDING) || !other.Overdue) {
				return other.ID, c.JoinCall(ctx, run.StartedBy, other.ID)
			}
		}
		row.ExpiresAt = new(time.Now().Add(s.ApprovalTTL))
		c.Audit(
			run.StartedBy,
			"approval.requested",
			run.Project,
			run.Team,
			run.Agent,
			map[string]any{"call": row.ID, "run": runID, "tool": row.Tool, "policy": row.Policy},
		)
	}
	if row.Sealed, err = s.Sealer.Seal(row.ID, stored); err != nil {
		return "", err
	}
	return row.ID, c.AddCall(ctx, row)
}

// MoveCall is the one gate through which a call takes effect: of two that race, one is refused.
func (s *Service) MoveCall(ctx context.Context, request *registryv1.MoveCallRequest) (*registryv1.MoveCallResponse, error) {
	defer s.callsMoved.Signal()
	to := request.GetTo()
	return &registryv1.MoveCallResponse{}, s.Store.Commit(ctx, func(c *store.Change) error {
		call, err := c.LockCall(ctx, to.GetCall().GetId())
		if errors.Is(err, pgx.ErrNoRows) ||
			err == nil && (call.State != int32(request.GetFrom()) || call.Transaction != request.GetFromTransaction()) {
			return status.Errorf(codes.FailedPrecondition, "call %s has moved on", to.GetCall().GetId())
		}
		state, action := to.GetCall().GetState(), ""
		switch {
		case err != nil:
		case state == registryv1.CallState_CALL_STATE_EXECUTING:
			var equal []store.FindOpenCallsRow
			if equal, err = lockEqualCalls(ctx, c, call.Fingerprint); err == nil {
				err = refuseRepeat(equal, call.ID)
			}
		case state == registryv1.CallState_CALL_STATE_UNKNOWN:
			action = "call.unknown"
		case call.ExpiresAt != nil && state != registryv1.CallState_CALL_STATE_APPROVED:
			action = "approval.finished"
		}
		if err != nil {
			return err
		}
		if policy := request.GetBlockedBy(); policy != "" {
			c.Audit(
				store.System,
				"policy.blocked",
				call.Project,
				call.Team,
				call.Agent,
				map[string]any{"run": call.RunID, "call": call.ID, "tool": call.Tool, "policy": policy},
			)
		}
		call.Result, call.Transaction = to.GetCall().GetResult(), to.GetTransaction()
		if call.Sealed, err = s.Sealer.Seal(call.ID, to); err != nil {
			return err
		}
		return saveCall(ctx, c, &call, state, store.System, action)
	})
}

// GetCalls returns calls with their sensitive values, for as long as those are kept.
func (s *Service) GetCalls(ctx context.Context, request *registryv1.GetCallsRequest) (*registryv1.GetCallsResponse, error) {
	rows, err := s.Store.GetCalls(ctx, request.GetCallIds())
	response := &registryv1.GetCallsResponse{}
	for _, row := range rows {
		stored := &registryv1.StoredCall{Result: row.Result}
		err = errors.Join(err, s.Sealer.Open(row.ID, row.Sealed, stored))
		stored.Call, stored.Transaction = toCall(row), row.Transaction
		response.Calls = append(response.Calls, stored)
	}
	return response, err
}
