package runs

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// lockEqualCalls returns the calls with a fingerprint that are not finished.
func lockEqualCalls(ctx context.Context, c *store.Change, fingerprint []byte) (equal []*registryv1.StoredCall, err error) {
	if err := c.LockName(ctx, "call "+hex.EncodeToString(fingerprint)); err != nil {
		return nil, err
	}
	rows, err := c.FindOpenCalls(ctx, fingerprint)
	for _, row := range rows {
		equal = append(equal, &registryv1.StoredCall{Call: toCall(row), Transaction: row.Transaction})
	}
	return equal, err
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
		Version:     stored.GetServing().GetVersion(),
	}
	equal, err := lockEqualCalls(ctx, c, row.Fingerprint)
	if err == nil {
		err = serve.RefuseRepeat(equal, "")
	}
	if err != nil {
		return "", err
	}
	if call.GetState() == registryv1.CallState_CALL_STATE_PENDING {
		asking := &registryv1.Run{Id: runID, Agent: run.Agent, StartedBy: run.StartedBy, CallerJson: scope.CallerText(run.Caller)}
		if id := serve.Join(equal, asking); id != "" {
			return id, c.JoinCall(ctx, id, runID)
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
	if row.Sealed, row.Rows, err = s.seal(row.ID, stored); err != nil {
		return "", err
	}
	return row.ID, c.AddCall(ctx, row)
}

// moveCall is the one way in which a call takes effect: of two that race, one is refused.
func (s *Service) moveCall(ctx context.Context, c *store.Change, move *registryv1.CallMove) error {
	to := move.GetTo()
	call, err := c.LockCall(ctx, to.GetCall().GetId())
	if err == nil || errors.Is(err, pgx.ErrNoRows) {
		err = serve.CheckMove(move, registryv1.CallState(call.State), call.Transaction)
	}
	state, actor, action := to.GetCall().GetState(), store.System, ""
	if serve.Undoes(call.ID) != "" {
		call.DecidedBy = to.GetCall().GetDecidedBy()
	}
	switch {
	case err != nil:
	case state == serve.Executing:
		var equal []*registryv1.StoredCall
		if equal, err = lockEqualCalls(ctx, c, call.Fingerprint); err == nil {
			err = serve.RefuseRepeat(equal, call.ID)
		}
	case state == serve.Unknown:
		action = "call.unknown"
	case state == serve.Pending:
		action, call.DecidedBy, call.Reason = "approval.asked_again", "", ""
	case state == serve.Done && serve.Undoes(call.ID) != "":
		actor, action = call.DecidedBy, "run.undone"
	case call.ExpiresAt != nil && state != serve.Approved:
		action = "approval.finished"
	}
	if err != nil {
		return err
	}
	if policy := move.GetBlockedBy(); policy != "" {
		c.Audit(store.System, "policy.blocked", call.Project, call.Team, call.Agent, map[string]any{
			"run": call.RunID, "call": call.ID, "tool": call.Tool, "policy": policy,
		})
	}
	call.Result, call.Transaction = to.GetCall().GetResult(), to.GetTransaction()
	call.Version = cmp.Or(to.GetServing().GetVersion(), call.Version)
	if call.Sealed, call.Rows, err = s.seal(call.ID, to); err == nil && state == serve.Done {
		err = flag(ctx, c, call, to.GetCall().GetRows())
	}
	if err != nil {
		return err
	}
	return saveCall(ctx, c, &call, state, actor, action)
}

// GetCalls returns calls with their sensitive values, for as long as those are kept.
func (s *Service) GetCalls(ctx context.Context, request *registryv1.GetCallsRequest) (*registryv1.GetCallsResponse, error) {
	rows, err := s.Store.GetCalls(ctx, request.GetCallIds())
	response := &registryv1.GetCallsResponse{}
	for _, row := range rows {
		stored := &registryv1.StoredCall{Result: row.Result}
		err = errors.Join(err, s.Sealer.Open(row.ID, row.Sealed, stored))
		stored.Call, stored.Transaction = s.withRows(row), row.Transaction
		response.Calls = append(response.Calls, stored)
	}
	return response, err
}
