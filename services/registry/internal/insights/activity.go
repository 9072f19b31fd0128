package insights

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	defaultDays = 14
	mostDays    = 90
)

func noActivity(days int) []*registryv1.Activity {
	all := make([]*registryv1.Activity, days)
	for i := range all {
		all[i] = &registryv1.Activity{}
	}
	return all
}

// GetActivity reads sums that are kept as runs go on, so it does not slow down as they pile up.
func (s *Service) GetActivity(
	ctx context.Context,
	request *registryv1.GetActivityRequest,
) (*registryv1.GetActivityResponse, error) {
	token, days := access.From(ctx), int(cmp.Or(request.GetDays(), defaultDays))
	if days < 1 || days > mostDays {
		return nil, status.Errorf(codes.InvalidArgument, "days must be from 1 to %d, not %d", mostDays, days)
	}
	project, team, err := scope.Narrow(token, request.GetProject(), "")
	if err != nil {
		return nil, err
	}
	first, response := time.Now().UTC().AddDate(0, 0, 1-days), &registryv1.GetActivityResponse{Total: noActivity(days)}
	for day := range days {
		response.Days = append(response.Days, first.AddDate(0, 0, day).Format(time.DateOnly))
	}
	rows, err := s.Store.ListActivity(
		ctx,
		store.ListActivityParams{
			First:   pgtype.Date{Time: first, Valid: true},
			Project: project,
			Team:    team,
			Agent:   request.GetAgent(),
		},
	)
	var agent *registryv1.AgentActivity
	for _, row := range rows {
		if agent.GetProject() != row.Project || agent.GetAgent() != row.Agent {
			agent = &registryv1.AgentActivity{Project: row.Project, Agent: row.Agent, Days: noActivity(days)}
			response.Agents = append(response.Agents, agent)
		}
		day := min(int(row.Place), days-1) // Postgres's clock may be ahead.
		for _, sum := range []*registryv1.Activity{agent.GetDays()[day], response.GetTotal()[day]} {
			sum.Runs, sum.Turns, sum.PolicyBlocks = sum.Runs+row.Runs, sum.Turns+row.Turns, sum.PolicyBlocks+row.PolicyBlocks
			sum.CostNanoUsd, sum.LatencyMicros = sum.CostNanoUsd+row.CostNanoUsd, sum.LatencyMicros+row.LatencyMicros
			sum.FailedRuns += row.FailedRuns
		}
	}
	var reading sync.WaitGroup
	if token.GetProject()+token.GetTeam() == "" {
		reading.Go(func() { response.Spend = s.spend(ctx) })
	}
	live, liveErr := s.LiveDependencies(ctx, project, request.GetAgent())
	reading.Wait()
	response.Outages = slices.DeleteFunc(live, (*registryv1.Dependency).GetOk)
	return response, cmp.Or(err, liveErr)
}

// spend is nil if the model router does not answer.
func (s *Service) spend(ctx context.Context) *modelv1.Spend {
	ctx, cancel := context.WithTimeout(ctx, routerLimit)
	defer cancel()
	ledger, err := s.Router.GetSpend(ctx, &modelv1.GetSpendRequest{})
	if err != nil {
		slog.Warn("the registry could not read the spend", "error", err)
	}
	return ledger.GetSpend()
}
