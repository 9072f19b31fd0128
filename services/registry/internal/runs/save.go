package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// SaveRun renews the hold, and stores whatever else it is given in one transaction.
func (s *Service) SaveRun(ctx context.Context, request *registryv1.SaveRunRequest) (*registryv1.SaveRunResponse, error) {
	response := &registryv1.SaveRunResponse{}
	if isOneRow(request) {
		if request.GetState().GetAgent() == "" {
			request.State = nil // Nothing can go on with such a call, so it needs no unmasked copy.
		}
		if added, err := s.addRun(ctx, s.Store.Queries, request, true); added || err != nil {
			return response, err
		}
	}
	err := s.Store.Commit(ctx, func(c *store.Change) (err error) {
		response.CallId, err = s.save(ctx, c, request)
		return err
	})
	if request.GetMove() != nil {
		s.callsMoved.Signal()
	}
	if request.GetClose() {
		s.queues.Released(request.GetRunId())
	}
	if request.GetReleaseHistory() {
		s.queues.Released(request.GetHeldHistory())
	}
	return response, err
}

// isOneRow is true of most reads, which then need no transaction around their one statement.
func isOneRow(request *registryv1.SaveRunRequest) bool {
	return isWhole(request) && request.GetEntry() == nil && request.GetHeldHistory() == ""
}

// isWhole reports whether a run can be added as it ended, since it has no call to record or to audit.
func isWhole(request *registryv1.SaveRunRequest) bool {
	return request.GetStart() != nil && request.GetClose() && request.GetCall() == nil && request.GetMove() == nil &&
		!slices.ContainsFunc(request.GetMaskedTrace(), func(step *gatev1.Step) bool { return toolcall.Denied(step.GetCall()) })
}

func (s *Service) save(ctx context.Context, c *store.Change, request *registryv1.SaveRunRequest) (callID string, err error) {
	if request.GetStart() != nil {
		whole := isWhole(request)
		if added, err := s.addRun(ctx, c.Queries, request, whole); err != nil || added && whole {
			return "", cmp.Or(err, s.saveHistory(ctx, c, request))
		}
	}
	run, err := c.RenewHold(ctx, store.RenewHoldParams{
		ID: request.GetRunId(), Holder: request.GetHolder(), Close: request.GetClose(), HoldSeconds: holdSeconds,
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return "", serve.ErrHoldLost
	}
	if err == nil {
		err = s.saveHistory(ctx, c, request)
	}
	if err == nil && request.GetMove() != nil {
		err = s.moveCall(ctx, c, request.GetMove())
	}
	if err == nil && request.GetCall() != nil {
		callID, err = s.addCall(ctx, c, request.GetRunId(), run, request.GetCall())
		serve.NameCall(request, callID)
	}
	if err != nil || request.GetState() == nil {
		return callID, err
	}
	var blocks int32
	for _, step := range request.GetMaskedTrace() {
		if call := step.GetCall(); toolcall.Denied(call) {
			if blocks++; blocks > run.PolicyBlocks {
				c.Audit(run.StartedBy, "policy.blocked", run.Project, run.Team, run.Agent, map[string]any{
					"run": request.GetRunId(), "version": run.Version, "tool": call.GetTool(), "policy": call.GetPolicy(),
				})
			}
		}
	}
	saved, err := s.columnsOf(request)
	saved.PolicyBlocks = blocks
	if err = errors.Join(err, c.SaveRun(ctx, saved)); err == nil && saved.Outcome == "awaiting_approval" {
		err = c.EndWaiting(ctx, []string{saved.ID}) // Its call may have been decided while the turn went on.
	}
	return callID, err
}

// addRun stores a new run, either whole or empty and held. It does nothing if the run is there.
func (s *Service) addRun(
	ctx context.Context,
	q *store.Queries,
	request *registryv1.SaveRunRequest,
	whole bool,
) (added bool, err error) {
	run, holder, saved := request.GetStart(), request.GetHolder(), store.SaveRunParams{}
	if whole {
		if saved, err = s.columnsOf(request); err != nil {
			return false, err
		}
		holder = ""
	}
	rows, err := q.AddStartedRun(ctx, store.AddStartedRunParams{
		ID: request.GetRunId(), Project: run.GetProject(), Agent: run.GetAgent(), Team: run.GetTeam(),
		Version: run.GetVersion(), Caller: []byte(run.GetCallerJson()), StartedBy: run.GetStartedBy(),
		Sandbox: run.GetSandbox(), Holder: holder, HoldSeconds: holdSeconds, Outcome: cmp.Or(saved.Outcome, "running"),
		State: saved.State, Trace: saved.Trace, Turns: saved.Turns, Usage: saved.Usage,
		LatencyMicros: saved.LatencyMicros, CostNanoUsd: saved.CostNanoUsd, People: run.GetPeople(),
	})
	return rows > 0, err
}

func (s *Service) columnsOf(request *registryv1.SaveRunRequest) (store.SaveRunParams, error) {
	saved, usage := store.SaveRunParams{ID: request.GetRunId(), Outcome: request.GetOutcome()}, &modelv1.Usage{}
	for _, step := range request.GetMaskedTrace() {
		agent.AddUsage(usage, step.GetModel().GetUsage())
		saved.Turns, saved.LatencyMicros = step.GetTurn(), saved.LatencyMicros+step.GetLatencyMicros()
	}
	var errs [3]error
	saved.CostNanoUsd = usage.GetCostNanoUsd()
	saved.Usage, errs[0] = proto.Marshal(usage)
	if request.GetState() != nil {
		saved.State, errs[1] = s.Sealer.Seal(saved.ID, request.GetState())
	}
	// A value may be seen to be sensitive only in a later turn, so even the masked trace is encrypted.
	saved.Trace, errs[2] = s.Sealer.Seal(saved.ID+" trace", &registryv1.RunState{Trace: request.GetMaskedTrace()})
	return saved, errors.Join(errs[:]...)
}
