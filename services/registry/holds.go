package registry

import (
	"cmp"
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
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	// holdSeconds is how long a run stays with a runner that has gone quiet.
	holdSeconds = 15
	mostTurns   = 200
)

var errHeld = status.Error(codes.Aborted, "the conversation is busy with another message")

// OpenRun starts a run or takes one up, with the version that is live now.
func (r *Registry) OpenRun(ctx context.Context, request *registryv1.OpenRunRequest) (*registryv1.OpenRunResponse, error) {
	token := request.GetToken()
	key, err := r.keyOf(token, &registryv1.OpenRunRequest{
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
	if key.key == "" && request.GetWindowMillis() == 0 {
		return r.hold(ctx, r.store.Queries, request)
	}
	if err := r.commit(ctx, func(c *change) error {
		return key.do(ctx, c, turn, func() (err error) {
			response, err = r.hold(ctx, c.Queries, request)
			turn.Id, turn.Turns = response.GetRun().GetId(), response.GetRun().GetTurns()+1
			return err
		})
	}); err != nil || response != nil {
		return response, err
	}
	row, err := r.store.GetRun(ctx, turn.GetId())
	switch {
	case errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(token, row.Project, row.Team):
		return nil, noRun(turn.GetId())
	case err == nil && isHeld(row):
		return nil, errHeld
	}
	response = &registryv1.OpenRunResponse{Run: toRun(row), State: &registryv1.RunState{}, RepeatedTurn: turn.GetTurns()}
	return response, errors.Join(err, r.sealer.Open(row.ID, row.State, response.GetState()))
}

func isHeld(run store.Run) bool { return run.Holder != "" && run.HeldUntil.After(time.Now()) }

// callerOf decides who a run is for.
func callerOf(token *registryv1.Token, claimed string) (string, error) {
	caller, err := parseCaller(claimed)
	switch {
	case err != nil:
		return "", err
	case caller == "{}" || caller == token.GetCallerJson():
		return cmp.Or(token.GetCallerJson(), caller), nil
	case !token.GetSpeaksForCallers():
		return "", status.Errorf(codes.PermissionDenied, "token %q may not say who the caller is", token.GetName())
	}
	return caller, nil
}

func (r *Registry) hold(
	ctx context.Context,
	q *store.Queries,
	request *registryv1.OpenRunRequest,
) (*registryv1.OpenRunResponse, error) {
	token, isTurn := request.GetToken(), request.GetToken() != nil
	caller, err := callerOf(token, request.GetCallerJson())
	if err != nil {
		return nil, err
	}
	row := store.Run{Project: request.GetProject(), Agent: request.GetAgent(), Simulated: request.GetSimulated()}
	if request.GetRunId() != "" {
		if row, err = resumable(ctx, q, request, caller); err != nil {
			return nil, err
		}
	}
	target, current, err := findLive(ctx, q, token, row.Project, row.Agent)
	if err != nil {
		return nil, err
	}
	idOf := func(key string) string {
		return hex.EncodeToString(r.sealer.Fingerprint(target.Project, target.Name, token.GetName(), caller, key)[:16])
	}
	id, key, lastKey := newID(), request.GetRunKey(), ""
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
	response := &registryv1.OpenRunResponse{Holder: newID(), Serving: &registryv1.Serving{}, State: &registryv1.RunState{}}
	if lastKey != "" && row.State == nil {
		if response.State.Earlier, err = r.callsOf(ctx, q, idOf(lastKey)); err != nil {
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
		r.sealer.Open(row.ID, row.State, response.GetState()),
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
	case callerText(row.Caller) != caller:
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
func (r *Registry) SaveRun(ctx context.Context, request *registryv1.SaveRunRequest) (*registryv1.SaveRunResponse, error) {
	response := &registryv1.SaveRunResponse{}
	return response, r.commit(ctx, func(c *change) error {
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
			response.CallId, err = r.addCall(ctx, c, request.GetRunId(), run, request.GetCall())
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
		return r.storeState(ctx, c, run, request)
	})
}

func (r *Registry) storeState(
	ctx context.Context,
	c *change,
	run store.RenewHoldRow,
	request *registryv1.SaveRunRequest,
) error {
	saved, usage := store.SaveRunParams{ID: request.GetRunId(), Outcome: request.GetOutcome()}, &modelv1.Usage{}
	for _, step := range request.GetMaskedTrace() {
		agent.AddUsage(usage, step.GetModel().GetUsage())
		saved.Turns, saved.LatencyMicros = step.GetTurn(), saved.LatencyMicros+step.GetLatencyMicros()
		if call := step.GetCall(); toolcall.Denied(call) {
			if saved.PolicyBlocks++; saved.PolicyBlocks > run.PolicyBlocks {
				c.audit(run.StartedBy, "policy.blocked", run.Project, run.Team, run.Agent, map[string]any{
					"run": saved.ID, "version": run.Version, "tool": call.GetTool(), "policy": call.GetPolicy(),
				})
			}
		}
	}
	var errs [3]error
	saved.CostNanoUsd = usage.GetCostNanoUsd()
	saved.Usage, errs[0] = proto.Marshal(usage)
	saved.State, errs[1] = r.sealer.Seal(saved.ID, request.GetState())
	// A value may be seen to be sensitive only in a later turn, so even the masked trace is encrypted.
	saved.Trace, errs[2] = r.sealer.Seal(saved.ID+" trace", &registryv1.RunState{Trace: request.GetMaskedTrace()})
	return errors.Join(append(errs[:], c.SaveRun(ctx, saved))...)
}
