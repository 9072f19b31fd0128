package runs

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

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const holdSeconds = float64(serve.HoldTime / time.Second)

// OpenRun starts a run or takes one up, with the version that is live now.
func (s *Service) OpenRun(
	ctx context.Context,
	request *registryv1.OpenRunRequest,
) (response *registryv1.OpenRunResponse, err error) {
	response, err = s.open(ctx, request)
	if held, ok := errors.AsType[heldError](err); ok && request.GetWait() {
		err = s.queues.Wait(ctx, held.runID, func() (err error) {
			response, err = s.open(ctx, request)
			return err
		})
	}
	if errors.Is(err, serve.ErrHeld) {
		return nil, serve.ErrHeld
	}
	return response, err
}

// A heldError names the run to wait for.
type heldError struct{ runID string }

func (heldError) Error() string { return serve.ErrHeld.Error() }
func (heldError) Unwrap() error { return serve.ErrHeld }

func (s *Service) open(ctx context.Context, request *registryv1.OpenRunRequest) (*registryv1.OpenRunResponse, error) {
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
	if key.IsZero() {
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
		return nil, heldError{row.ID}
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
	id := cmp.Or(row.ID, store.NewID())
	if key := request.GetRunKey(); key != "" {
		id = hex.EncodeToString(s.Sealer.Fingerprint(target.Project, target.Name, token.GetName(), caller, key)[:16])
		if found, err := resumable(ctx, q, &registryv1.OpenRunRequest{Token: token, RunId: id}, caller); err == nil {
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
	if row.ID == "" {
		row, err = q.AddRun(ctx, store.AddRunParams{
			ID: id, Project: target.Project, Agent: target.Name, Team: target.Team, Version: target.LiveVersion,
			Caller:    []byte(caller),
			StartedBy: token.GetName(), Sandbox: current.Sandbox, Simulated: row.Simulated, Holder: response.GetHolder(),
			HoldSeconds: holdSeconds, People: access.Person(token),
		})
	} else {
		row, err = q.HoldRun(
			ctx,
			store.HoldRunParams{
				ID:          row.ID,
				Holder:      response.GetHolder(),
				HoldSeconds: holdSeconds,
				Turn:        isTurn,
				People:      access.Person(token),
				Version:     target.LiveVersion,
			},
		)
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, heldError{id}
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
	case row.Turns > 0 && row.State == nil:
		return row, status.Error(codes.FailedPrecondition, "the conversation has been idle for more than a week; start a new one")
	}
	return row, nil
}

// GetLive finds the version that a token would be served.
func (s *Service) GetLive(ctx context.Context, request *registryv1.GetLiveRequest) (*registryv1.GetLiveResponse, error) {
	token := request.GetToken()
	target, current, err := scope.FindLive(ctx, s.Store.Queries, token, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	caller, err := scope.CallerOf(token, request.GetCallerJson())
	if err != nil {
		return nil, err
	}
	response := &registryv1.GetLiveResponse{Serving: &registryv1.Serving{}, Run: &registryv1.Run{
		Project: target.Project, Agent: target.Name, Team: target.Team, Version: target.LiveVersion, CallerJson: caller,
		StartedBy: token.GetName(), People: access.Person(token), Sandbox: current.Sandbox,
	}}
	return response, proto.Unmarshal(current.Serving, response.GetServing())
}
