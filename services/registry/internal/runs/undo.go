package runs

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// UndoRuns has the runner plan an undo, or carry it out. The rules are those of the version that is live now.
func (s *Service) UndoRuns(ctx context.Context, request *registryv1.UndoRunsRequest) (*registryv1.UndoRunsResponse, error) {
	find := s.callsOfRun
	switch {
	case (request.GetRunId() == "") == (request.GetVersion() == 0) || request.GetVersion() < 0:
		return nil, status.Error(codes.InvalidArgument, "name either a run or a version to undo")
	case request.GetVersion() > 0 && request.GetCall() != 0:
		return nil, status.Error(codes.InvalidArgument, "a call's number goes with a run, not with a version")
	case request.GetVersion() > 0:
		find = s.callsOfVersion
	}
	calls, err := find(ctx, request)
	if err != nil {
		return nil, err
	}
	serving := &registryv1.Serving{}
	_, live, err := scope.FindLive(ctx, s.Store.Queries, nil, calls.project, calls.agent)
	if err == nil {
		err = proto.Unmarshal(live.Serving, serving)
	}
	if err != nil {
		return nil, err
	}
	response, err := s.Runner.Undo(ctx, &runnerv1.UndoRequest{
		Serving: serving, CallIds: calls.ids, Commit: request.GetCommit(), PlanDigest: request.GetPlanDigest(),
		By: access.From(ctx).GetName(),
	})
	result := response.GetResult()
	if result != nil && calls.mayBeMore {
		result.Irreversible = append(result.Irreversible, &registryv1.Obstacle{
			Reason: "the version is older than SHIPYARD_KEEP_RUNS, so some of its runs may have been deleted",
		})
	}
	return result, err
}

// callsToUndo are one agent's or server's.
type callsToUndo struct {
	project, agent string
	ids            []string
	// mayBeMore means that retention may have deleted others that the request names.
	mayBeMore bool
}

func (s *Service) callsOfRun(ctx context.Context, request *registryv1.UndoRunsRequest) (*callsToUndo, error) {
	run, err := s.GetRun(ctx, &registryv1.GetRunRequest{RunId: request.GetRunId()})
	if err != nil {
		return nil, err
	}
	calls := &callsToUndo{project: run.GetRun().GetProject(), agent: run.GetRun().GetAgent()}
	if request.GetCall() == 0 {
		for _, call := range run.GetCalls() {
			calls.ids = append(calls.ids, call.GetId())
		}
		return calls, nil
	}
	for _, step := range run.GetTrace() {
		if call := step.GetCall(); call.GetNumber() == request.GetCall() {
			calls.ids = []string{call.GetCallId()}
			return calls, nil
		}
	}
	return nil, status.Errorf(codes.NotFound, "run %s has no call %d", request.GetRunId(), request.GetCall())
}

func (s *Service) callsOfVersion(ctx context.Context, request *registryv1.UndoRunsRequest) (*callsToUndo, error) {
	if request.GetAgent() == "" {
		return nil, status.Error(codes.InvalidArgument, "name the agent or server whose version it is")
	}
	target, err := scope.FindAgent(ctx, s.Store.Queries, access.From(ctx), request.GetProject(), request.GetAgent())
	if err != nil {
		return nil, err
	}
	version, err := s.Store.GetVersion(ctx, target.Project, target.Name, request.GetVersion())
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, status.Errorf(codes.NotFound, "%s has no v%d", target.Name, request.GetVersion())
	}
	if err != nil {
		return nil, err
	}
	ids, err := s.Store.ListCallsOfVersion(ctx, store.ListCallsOfVersionParams{
		Project: target.Project, Agent: target.Name, Team: access.From(ctx).GetTeam(), Version: request.GetVersion(),
		Most: serve.MostUndone + 1,
	})
	return &callsToUndo{target.Project, target.Name, ids, s.Kept > 0 && time.Since(version.CreatedAt) > s.Kept}, err
}

// SaveUndos changes the records of undos in one transaction.
func (s *Service) SaveUndos(ctx context.Context, request *registryv1.SaveUndosRequest) (*registryv1.SaveUndosResponse, error) {
	return &registryv1.SaveUndosResponse{}, s.Store.Commit(ctx, func(c *store.Change) error {
		for _, move := range request.GetMoves() {
			// The record is made with no state, so that of two undos only the first moves it.
			if to := move.GetTo().GetCall(); move.GetFrom() == 0 {
				if err := c.AddUndo(ctx, store.AddUndoParams{
					ID: to.GetId(), Undoes: to.GetUndoes(), Tool: to.GetTool(), Arguments: to.GetArgumentsJson(),
					RequestedBy: to.GetRequestedBy(),
				}); err != nil {
					return err
				}
			}
			if err := s.moveCall(ctx, c, move); err != nil {
				return err
			}
		}
		return nil
	})
}
