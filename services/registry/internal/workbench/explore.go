package workbench

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A search that is not counted as a deploy must not keep the shared workers for long.
const mostSeconds, mostCalls = 120, 100_000

// Explore searches an agent or a server, and keeps what it finds.
func (s *Service) Explore(ctx context.Context, ask *registryv1.ExploreRequest) (*registryv1.ExploreResponse, error) {
	if budget := ask.GetBudget(); budget.GetSeconds() > mostSeconds || budget.GetCalls() > mostCalls {
		return nil, status.Errorf(codes.InvalidArgument,
			"a search here takes up to %d seconds or %d calls; for more, use shipyard explore", mostSeconds, mostCalls)
	}
	request, err := s.checkOf(ctx, ask.GetProject(), ask.GetName())
	if err != nil {
		return nil, err
	}
	request.Check, request.Explore = false, &gatev1.Budget{}
	proto.Merge(request.GetExplore(), ask.GetBudget())
	outcome, err := s.Gates.GateUncounted(ctx, request)
	if err != nil || len(outcome.Problems) > 0 {
		return &registryv1.ExploreResponse{Problems: outcome.Problems}, err
	}
	if reportjson.OfExploration(outcome.Report) == nil {
		return nil, status.Errorf(codes.FailedPrecondition, "%s has no scenarios or tests to start from", request.GetName())
	}
	response := &registryv1.ExploreResponse{Report: outcome.Report, ExploredAt: timestamppb.Now()}
	encoded, err := proto.Marshal(response)
	if err != nil {
		return nil, err
	}
	return response, s.Store.SetExploration(ctx, store.SetExplorationParams{
		Project: request.GetProject(), Name: request.GetName(), SourceDigest: request.GetSourceDigest(), Result: encoded,
	})
}

// latestExploration has nothing in it if there was none.
func (s *Service) latestExploration(
	ctx context.Context,
	request *gatev1.GateRequest,
) (*registryv1.GetAgentCheckResponse, error) {
	stored, err := s.Store.GetExploration(ctx, request.GetProject(), request.GetName())
	if errors.Is(err, pgx.ErrNoRows) {
		return &registryv1.GetAgentCheckResponse{}, nil
	}
	response := &registryv1.GetAgentCheckResponse{
		Explored: &registryv1.ExploreResponse{}, ExploredStale: stored.SourceDigest != request.GetSourceDigest(),
	}
	return response, errors.Join(err, proto.Unmarshal(stored.Result, response.GetExplored()))
}
