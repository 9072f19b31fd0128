package runs

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/draft"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// DraftFromRun turns a live run into a scenario.
func (s *Service) DraftFromRun(
	ctx context.Context,
	request *registryv1.DraftFromRunRequest,
) (*registryv1.DraftFromRunResponse, error) {
	run, err := s.GetRun(ctx, &registryv1.GetRunRequest{RunId: request.GetRunId()})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(run.GetTrace(), func(step *gatev1.Step) bool { return step.GetUser() != "" }) {
		return nil, status.Errorf(codes.FailedPrecondition, "run %s has no conversation", request.GetRunId())
	}
	var ids []string
	for _, call := range run.GetCalls() {
		if call.GetState() == registryv1.CallState_CALL_STATE_DONE && call.GetUndoes() == "" {
			ids = append(ids, call.GetId())
		}
	}
	stored, callsErr := s.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: ids})
	written, err := s.Runner.WrittenRows(
		ctx,
		&runnerv1.WrittenRowsRequest{Calls: stored.GetCalls(), CallerJson: run.GetRun().GetCallerJson()},
	)
	if err := errors.Join(callsErr, err); err != nil {
		return nil, err
	}
	return &registryv1.DraftFromRunResponse{Yaml: draft.FromRun(run, written)}, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(
			access.From(ctx).GetName(),
			"run.drafted",
			run.GetRun().GetProject(),
			run.GetRun().GetTeam(),
			run.GetRun().GetAgent(),
			map[string]any{"run": run.GetRun().GetId()},
		)
		return nil
	})
}
