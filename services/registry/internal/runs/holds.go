package runs

import (
	"context"
	"encoding/hex"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	// holdSeconds is how long a run stays with a runner that has gone quiet.
	holdSeconds = 15
	mostTurns   = 200
)

var errHeld = status.Error(codes.Aborted, "the conversation is busy with another message")

// OpenRun starts a run or takes one up, with the version that is live now.
func (s *Service) OpenRun(ctx context.Context, request *registryv1.OpenRunRequest) (*registryv1.OpenRunResponse, error) {
	token := request.GetToken()
	key, err := s.Requests.KeyOf(token, &registryv1.OpenRunRequest{
		RunId: request.GetRunId(), Project: request.GetProject(), Agent: request.GetAgent(),
		CallerJson:     request.GetCallerJson(),
		IdempotencyKey: request.GetIdempotencyKey(), Message: request.GetMessage(),
	})
	if err != nil {
		return nil, err
	}
	var response *registryv1.OpenRunResponse
	// Only the run and its turn are remembered for a key, so that nothing of the caller's outlives them.
	turn := &registryv1.Run{}
	if key.IsZero() && request.GetWindowMillis() == 0 {
		return s.hold(ctx, s.Store.Queries, request)
	}
	if err := s.Store.Commit(ctx, func(c *store.Change) error {
		return key.Do(ctx, c, turn, func() (err error) {
			response, err = s.hold(ctx, c.Queries, request)
			turn.Id, turn.Turns = response.GetRun().GetId(), response.GetRun().GetTurns()+1
			return err
		})
	}); err != nil || response != nil {
		return response, err
	}
	row, err := s.Store.GetRun(ctx, turn.GetId())
	switch {
	case errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(token, row.Project, row.Team):
		return nil, noRun(turn.GetId())
	case err == nil && isHeld(row):
		return nil, errHeld
	}
	response = &registryv1.OpenRunResponse{Run: toRun(row), State: &registryv1.RunState{}, RepeatedTurn: turn.GetTurns()}
	return response, errors.Join(err, s.Sealer.Open(row.ID, row.State, response.GetState()))
}

func isHeld(run store.Run) bool { return run.Holder != "" && run.HeldUntil.After(time.Now()) }

func (s *Service) hold(
	ctx context.Context,
	q *store.Queries,
	request *registryv1.OpenRunRequest,
) (*registryv1.OpenRunResponse, error) {
	token, isTurn := request.GetToken(), request.GetToken() != nil
	caller, err := scope.CallerOf(token, request.GetCallerJson())
	if err != nil {
		return nil, err
	}
	row := store.Run{Project: request.GetProject(), Agent: request.GetAgent(), Simulated: request.GetSimulated()}
	if request.GetRunId() != "" {
		if row, err = resumable(ctx, q, request, caller); err != nil {
			return nil, err
		}
	}
	target, current, err := scope.FindLive(ctx, q, token, row.Project, row.Agent)
	if err != nil {
		return nil, err
	}
	idOf := func(key string) string {
		return hex.EncodeToString(s.Sealer.Fingerprint(target.Project, target.Name, token.GetName(), caller, key)[:16])
	}
	id, key, lastKey := store.NewID(), request.GetRunKey(), ""
	if length := request.GetWindowMillis(); length > 0 {
		if key, lastKey, err = windowKeys(ctx, q, idOf("window"), length); err != nil {
			return nil, err
		}
	}
	if key != "" {
		id = idOf(key)
		if found, err := resumable(ctx, q, &registryv1.OpenRunRequest{Token: token, RunId: id, RunKey: key}, caller); err == nil {
			row = found
		} else if status.Code(err) != codes.NotFound {
			return nil, err
		}
	}
	switch {
	case isTurn && row.Simulated && !current.Sandbox:
		return nil, status.Errorf(
			codes.FailedPrecondition,
			"%s serves from a live database, and made-up traffic is only for a sandbox",
			target.Name,
		)
	case isTurn && row.ID != "" && row.Sandbox != current.Sandbox:
		return nil, status.Error(
			codes.FailedPrecondition,
			"the agent has moved between a sandbox and a live database; start a new conversation",
		)
	}
	response := &registryv1.OpenRunResponse{Holder: store.NewID(), Serving: &registryv1.Serving{}, State: &registryv1.RunState{}}
	if lastKey != "" && row.State == nil {
		if response.State.Earlier, err = s.callsOf(ctx, q, idOf(lastKey)); err != nil {
			return nil, err
		}
	}
	if row.ID == "" {
		row, err = q.AddRun(ctx, store.AddRunParams{
			ID: id, Project: target.Project, Agent: target.Name, Team: target.Team, Version: target.LiveVersion,
			Caller:    []byte(caller),
			StartedBy: token.GetName(), Sandbox: current.Sandbox, Simulated: row.Simulated, Holder: response.GetHolder(),
			HoldSeconds: holdSeconds,
		})
	} else {
		row, err = q.HoldRun(
			ctx,
			store.HoldRunParams{
				ID:          row.ID,
				Holder:      response.GetHolder(),
				HoldSeconds: holdSeconds,
				Turn:        isTurn,
				Version:     target.LiveVersion,
			},
		)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errHeld
	}
	response.Run = toRun(row)
	return response, errors.Join(
		err,
		proto.Unmarshal(current.Serving, response.GetServing()),
		s.Sealer.Open(row.ID, row.State, response.GetState()),
	)
}

// resumable keeps one application's user out of another's conversation.
func resumable(ctx context.Context, q *store.Queries, request *registryv1.OpenRunRequest, caller string) (store.Run, error) {
	row, err := q.GetRun(ctx, request.GetRunId())
	switch token := request.GetToken(); {
	case errors.Is(err, pgx.ErrNoRows):
		return row, noRun(request.GetRunId())
	case err != nil || token == nil:
		return row, err
	case row.StartedBy != token.GetName() || !access.Sees(token, row.Project, row.Team):
		return row, noRun(row.ID)
	case scope.CallerText(row.Caller) != caller:
		return row, status.Error(
			codes.PermissionDenied,
			"the conversation belongs to another caller; give the same caller with every message",
		)
	case request.GetAgent() != "" && request.GetAgent() != row.Agent:
		return row, status.Errorf(codes.InvalidArgument, "the conversation is with %s", row.Agent)
	case row.Turns >= mostTurns && request.GetRunKey() != "":
		return row, status.Errorf(
			codes.FailedPrecondition,
			"the run has reached the limit of %d calls; start another session, give another run key, or with neither wait for the next window (SHIPYARD_RUN_WINDOW)",
			mostTurns,
		)
	case row.Turns >= mostTurns:
		return row, status.Errorf(
			codes.FailedPrecondition,
			"the conversation has reached the limit of %d turns; start a new one",
			mostTurns,
		)
	case row.Turns > 0 && row.State == nil:
		return row, status.Error(codes.FailedPrecondition, "the conversation has been idle for more than a week; start a new one")
	}
	return row, nil
}

// SaveRun renews the hold, and stores whatever else it is given.
func (s *Service) SaveRun(ctx context.Context, request *registryv1.SaveRunRequest) (*registryv1.SaveRunResponse, error) {
	response := &registryv1.SaveRunResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		run, err := c.RenewHold(
			ctx,
			store.RenewHoldParams{
				ID:          request.GetRunId(),
				Holder:      request.GetHolder(),
				Close:       request.GetClose(),
				HoldSeconds: holdSeconds,
			},
		)
		if errors.Is(err, pgx.ErrNoRows) {
			return status.Error(codes.Aborted, "the run has passed to another holder")
		}
		if err == nil && request.GetCall() != nil {
			response.CallId, err = s.addCall(ctx, c, request.GetRunId(), run, request.GetCall())
		}
		if err != nil || request.GetState() == nil {
			return err
		}
		// The step that is under way is the one that made the call.
		for _, trace := range [][]*gatev1.Step{request.GetState().GetTrace(), request.GetMaskedTrace()} {
			if last := len(trace) - 1; response.GetCallId() != "" && last >= 0 && trace[last].GetCall() != nil {
				trace[last].GetCall().CallId = response.GetCallId()
			}
		}
		return s.storeState(ctx, c, run, request)
	})
}

func (s *Service) storeState(
	ctx context.Context,
	c *store.Change,
	run store.RenewHoldRow,
	request *registryv1.SaveRunRequest,
) error {
	saved, usage := store.SaveRunParams{ID: request.GetRunId(), Outcome: request.GetOutcome()}, &modelv1.Usage{}
	for _, step := range request.GetMaskedTrace() {
		agent.AddUsage(usage, step.GetModel().GetUsage())
		saved.Turns, saved.LatencyMicros = step.GetTurn(), saved.LatencyMicros+step.GetLatencyMicros()
		if call := step.GetCall(); toolcall.Denied(call) {
			if saved.PolicyBlocks++; saved.PolicyBlocks > run.PolicyBlocks {
				c.Audit(run.StartedBy, "policy.blocked", run.Project, run.Team, run.Agent, map[string]any{
					"run": saved.ID, "version": run.Version, "tool": call.GetTool(), "policy": call.GetPolicy(),
				})
			}
		}
	}
	var errs [3]error
	saved.CostNanoUsd = usage.GetCostNanoUsd()
	saved.Usage, errs[0] = proto.Marshal(usage)
	saved.State, errs[1] = s.Sealer.Seal(saved.ID, request.GetState())
	// A value may be seen to be sensitive only in a later turn, so even the masked trace is encrypted.
	saved.Trace, errs[2] = s.Sealer.Seal(saved.ID+" trace", &registryv1.RunState{Trace: request.GetMaskedTrace()})
	return errors.Join(append(errs[:], c.SaveRun(ctx, saved))...)
}

// GetLive finds the version that a token would be served.
func (s *Service) GetLive(ctx context.Context, request *registryv1.GetLiveRequest) (*registryv1.GetLiveResponse, error) {
	_, current, err := scope.FindLive(ctx, s.Store.Queries, request.GetToken(), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	response := &registryv1.GetLiveResponse{Serving: &registryv1.Serving{}}
	return response, proto.Unmarshal(current.Serving, response.GetServing())
}
