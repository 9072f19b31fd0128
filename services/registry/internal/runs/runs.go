package runs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

var outcomes = []string{"running", "answered", "awaiting_approval", "blocked", "failed"}

func toRun(row store.Run) *registryv1.Run {
	usage := &modelv1.Usage{}
	_ = proto.Unmarshal(row.Usage, usage) // It is only shown.
	return &registryv1.Run{
		Id: row.ID, Project: row.Project, Agent: row.Agent, Team: row.Team, Version: row.Version, Outcome: row.Outcome,
		CallerJson: scope.CallerText(row.Caller),
		StartedBy:  row.StartedBy, Sandbox: row.Sandbox, Simulated: row.Simulated, Turns: row.Turns,
		PolicyBlocks: row.PolicyBlocks, Flagged: row.Flagged,
		Usage: usage, LatencyMicros: row.LatencyMicros, StartedAt: timestamppb.New(row.StartedAt),
	}
}

// ListRuns has the newest first.
func (s *Service) ListRuns(ctx context.Context, request *registryv1.ListRunsRequest) (*registryv1.ListRunsResponse, error) {
	if outcome := request.GetOutcome(); outcome != "" && !slices.Contains(outcomes, outcome) {
		return nil, status.Errorf(codes.InvalidArgument, "unknown outcome %q%s", outcome, suggest.Hint(outcome, outcomes))
	}
	project, team, scopeErr := scope.Narrow(access.From(ctx), request.GetProject(), request.GetTeam())
	before, cursorErr := paging.Cursor(request, math.MaxInt64)
	caller, callerErr := scope.ParseCaller(request.GetCallerJson())
	if err := cmp.Or(scopeErr, cursorErr, callerErr); err != nil {
		return nil, err
	}
	rows, err := s.Store.Replanned.ListRuns(ctx, store.ListRunsParams{
		Before: before, Project: project, Agent: request.GetAgent(), Team: team, Version: request.GetVersion(),
		Outcome: request.GetOutcome(),
		Caller:  []byte(caller), PageSize: paging.Size(request) + 1,
	})
	response := &registryv1.ListRunsResponse{}
	response.Runs, response.NextPageToken = paging.Of(request, rows, func(row store.ListRunsRow) (*registryv1.Run, string) {
		return toRun(store.Run{
			ID: row.ID, Project: row.Project, Agent: row.Agent, Team: row.Team, Version: row.Version, Outcome: row.Outcome,
			Caller:    row.Caller,
			StartedBy: row.StartedBy, Sandbox: row.Sandbox, Simulated: row.Simulated, Turns: row.Turns,
			PolicyBlocks: row.PolicyBlocks, Flagged: row.Flagged,
			Usage: row.Usage, LatencyMicros: row.LatencyMicros, StartedAt: row.StartedAt,
		}), paging.Token(row.Place)
	})
	return response, err
}

func noRun(id string) error { return status.Errorf(codes.NotFound, "there is no run %.100q", id) }

// GetRun returns a run with its masked trace.
func (s *Service) GetRun(ctx context.Context, request *registryv1.GetRunRequest) (*registryv1.GetRunResponse, error) {
	row, err := s.Store.GetRun(ctx, request.GetRunId())
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(access.From(ctx), row.Project, row.Team) {
		return nil, noRun(request.GetRunId())
	}
	masked := &registryv1.RunState{}
	if err := errors.Join(err, s.Sealer.Open(row.ID+" trace", row.Trace, masked)); err != nil {
		return nil, err
	}
	var joined []string
	for _, step := range masked.GetTrace() {
		joined = append(joined, step.GetCall().GetCallId())
	}
	calls, err := s.Store.ListCallsOfRun(ctx, row.ID, joined)
	response := &registryv1.GetRunResponse{Run: toRun(row), Trace: masked.GetTrace()}
	for _, call := range calls {
		response.Calls = append(response.Calls, s.withRows(call))
	}
	return response, err
}

// EraseCaller deletes a caller's runs and calls, or none if one is still being dealt with.
func (s *Service) EraseCaller(
	ctx context.Context,
	request *registryv1.EraseCallerRequest,
) (*registryv1.EraseCallerResponse, error) {
	caller, err := scope.ParseCaller(request.GetCallerJson())
	if err != nil {
		return nil, err
	}
	// A missing or null field would match everyone who lacks it.
	if fields := exact.Object(caller); len(fields) == 0 || slices.Contains(slices.Collect(maps.Values(fields)), nil) {
		return nil, status.Error(codes.InvalidArgument, "name the caller by one or more fields that have values")
	}
	project, err := scope.FindProject(ctx, s.Store.Queries, request.GetProject())
	if err != nil {
		return nil, err
	}
	token, response := access.From(ctx), &registryv1.EraseCallerResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		runs, err := c.LockCallersRuns(ctx, project, token.GetTeam(), []byte(caller))
		if err != nil {
			return err
		}
		var ids []string
		for _, run := range runs {
			if ids = append(ids, run.ID); run.Busy {
				return status.Errorf(
					codes.FailedPrecondition,
					"run %s is under way, or has a call to be settled; nothing was erased",
					run.ID,
				)
			}
		}
		response.Runs, err = c.DeleteRuns(ctx, ids)
		c.Audit(token.GetName(), "caller.erased", project, token.GetTeam(), project, map[string]any{"runs": response.GetRuns()})
		return err
	})
}
