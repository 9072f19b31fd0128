package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/board"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// A gate only ever moves forward through these states.
const (
	Building = "building"
	Running  = "running"
	Done     = "done"
)

// failFastWindow keeps the workers from paying for attempts that come after the verdict.
const failFastWindow = 16

// StartGate returns once the request is stored.
func (s *Service) StartGate(ctx context.Context, start *registryv1.StartGateRequest) (*registryv1.StartGateResponse, error) {
	request, err := s.Projects.CompleteOwn(ctx, start.GetRequest())
	if err != nil {
		return nil, err
	}
	response := &registryv1.StartGateResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) (err error) {
		response.GateId, err = s.Start(ctx, c, request)
		return err
	})
}

// NoGate is also the answer for a gate outside the token's scope.
func NoGate(id string) error { return status.Errorf(codes.NotFound, "there is no gate %.100q", id) }

// Start adds a gate to a change, within the token's limit of deploys an hour.
func (s *Service) Start(ctx context.Context, c *store.Change, request *gatev1.GateRequest) (string, error) {
	token := access.From(ctx)
	if request.GetRecord() && !s.Scratch {
		return "", status.Error(
			codes.InvalidArgument,
			"a server does not record, since replies are not masked; use shipyard gate --record",
		)
	}
	if !s.Scratch && (request.GetResumeDigest() != "" || request.GetWithoutFallbacks() || request.GetEstimateOnly()) {
		return "", status.Error(
			codes.InvalidArgument,
			"resume_digest, without_fallbacks and estimate_only are for gates that ship nothing; use shipyard gate or compare",
		)
	}
	if err := c.LockName(ctx, "deploys of "+token.GetName()); err != nil {
		return "", err
	}
	recent, err := c.CountRecentGates(ctx, token.GetName())
	if err != nil {
		return "", err
	}
	if recent.Count >= int64(s.MaxDeploysPerHour) && !s.Scratch {
		return "", status.Errorf(
			codes.ResourceExhausted,
			"%s has reached the limit of %d deploys an hour (SHIPYARD_MAX_DEPLOYS_PER_HOUR); try again in %v",
			token.GetName(),
			s.MaxDeploysPerHour,
			time.Duration(recent.SecondsToWait+1)*time.Second,
		)
	}
	return CreateGate(ctx, c, request, token.GetName())
}

// CreateGate counts the gate against an actor's limit, unless that is empty.
func CreateGate(ctx context.Context, c *store.Change, request *gatev1.GateRequest, actor string) (string, error) {
	id := store.NewID()
	c.Emit(&gatev1.DeployRequested{GateId: id, Request: request})
	encoded, err := proto.Marshal(request)
	return id, errors.Join(err, c.CreateGate(ctx, store.CreateGateParams{
		ID: id, Request: encoded, Project: request.GetProject(), Team: access.From(ctx).GetTeam(), Actor: actor,
		Concurrency: max(0, request.GetConcurrency()), Trace: c.Trace,
	}))
}

// advance changes a gate that is in the given state, and ignores any other.
func (s *Service) advance(ctx context.Context, id, from string, move func(*store.Change, *store.Gate) error) error {
	defer s.Moved.Signal()
	return s.Store.Commit(ctx, func(c *store.Change) error {
		gate, err := c.LockGate(ctx, id)
		if errors.Is(err, pgx.ErrNoRows) || err == nil && gate.State != from {
			return nil
		}
		if err == nil {
			err = move(c, &gate)
		}
		if err != nil {
			return err
		}
		if gate.State == Done {
			c.Emit(&gatev1.GateDecided{GateId: id})
		}
		return errors.Join(saveGate(ctx, c, &gate), s.feed(ctx, c, id))
	})
}

func saveGate(ctx context.Context, c *store.Change, gate *store.Gate) error {
	return c.SetGate(ctx, store.SetGateParams{
		ID: gate.ID, State: gate.State, Report: gate.Report, Rejection: gate.Rejection, Total: gate.Total, Team: gate.Team,
		Twins: gate.Twins,
	})
}

// OnBundleBuilt stores a gate's plan and queues its first attempts, or ends it with its problems.
func (s *Service) OnBundleBuilt(ctx context.Context, event *gatev1.BundleBuilt, _ bus.Delivery) error {
	plan := &gatev1.Report{}
	if event.GetPlanDigest() != "" {
		if err := s.Blobs.GetMessage(ctx, event.GetPlanDigest(), plan); err != nil {
			return err
		}
	}
	return s.advance(ctx, event.GetGateId(), Building, func(c *store.Change, gate *store.Gate) (err error) {
		// Until now, the gate's team is the one that its token is limited to.
		if team := plan.GetRelease().GetTeam(); plan.GetRelease() != nil && gate.Team != "" && team != gate.Team {
			event.Problems = []*gatev1.Problem{
				{Message: fmt.Sprintf("this token is limited to team %q, and %s belongs to team %q", gate.Team, plan.GetName(), team)},
			}
		}
		request := &gatev1.GateRequest{}
		if err := proto.Unmarshal(gate.Request, request); err != nil {
			return err
		}
		kept, refusal, err := s.resultsToKeep(ctx, request, plan)
		if err != nil {
			return err
		}
		if refusal != "" {
			event.Problems = []*gatev1.Problem{{Message: refusal}}
		}
		if len(event.GetProblems()) > 0 {
			gate.State = Done
			gate.Rejection, err = proto.Marshal(event)
			return err
		}
		if err := compareWithLive(ctx, c.Queries, gate, plan); err != nil {
			return err
		}
		gate.Twins = cmp.Or(gate.Twins, event.GetTwins())
		for range verdict.Attempts(plan) {
			gate.Total++
		}
		if gate.State, gate.Team = Running, cmp.Or(gate.Team, plan.GetRelease().GetTeam()); gate.Total > 0 {
			return s.begin(ctx, c, gate, request, plan, kept)
		}
		gate.State = Done
		if verdict.Decide(plan, nil); event.GetFailure() != "" {
			plan.Reason = event.GetFailure()
		}
		gate.Report, err = proto.Marshal(plan)
		return err
	})
}

// stopsAt reports whether a critical failure ends its gate. A fallback's does not decide, so it does not.
func (s *Service) stopsAt(ctx context.Context, event *gatev1.AttemptGraded) bool {
	plan, err := s.planOf(ctx, event.GetGateId())
	return err == nil && plan.report.GetFailFast() &&
		!plan.report.GetLanes()[plan.places[event.GetNumber()].Lane].GetFallback()
}

// decide gives a running gate its one verdict, on the results that it has.
func (s *Service) decide(ctx context.Context, id string) error {
	return s.advance(ctx, id, Running, func(c *store.Change, gate *store.Gate) error { return s.conclude(ctx, c, gate) })
}

func (s *Service) conclude(ctx context.Context, c *store.Change, gate *store.Gate) error {
	plan, err := decided(ctx, c.Queries, gate)
	if err != nil {
		return err
	}
	if err := s.mentionFailures(ctx, c, gate.ID, plan, gate.CreatedAt); err != nil {
		return err
	}
	gate.State = Done
	gate.Report, err = proto.Marshal(plan)
	return err
}

// decided is a gate's report on the results that it has.
func decided(ctx context.Context, q *store.Queries, gate *store.Gate) (*gatev1.Report, error) {
	rows, err := q.ListBriefs(ctx, gate.ID)
	plan, results, attempts := &gatev1.Report{}, map[int32]verdict.Severity{}, map[int32]*gatev1.Attempt{}
	for _, row := range rows {
		results[row.Number], attempts[row.Number] = row.Severity, &gatev1.Attempt{}
		err = errors.Join(err, proto.Unmarshal(row.Brief, attempts[row.Number]))
	}
	if err := errors.Join(err, proto.Unmarshal(gate.Report, plan)); err != nil {
		return nil, err
	}
	verdict.Decide(plan, results)
	verdict.NoteWhatRan(plan, attempts)
	verdict.NoteObserved(plan, attempts)
	if by := plan.GetCancelledBy(); by != "" && plan.GetVerdict() != gatev1.Verdict_VERDICT_BLOCKED {
		plan.Verdict, plan.Reason = gatev1.Verdict_VERDICT_INCONCLUSIVE, "it was cancelled by "+by
	}
	played := &gatev1.Report{Lanes: proto.CloneOf(plan).GetLanes()}
	for number, place := range verdict.Attempts(played) {
		scenario := played.GetLanes()[place.Lane].GetScenarios()[place.Scenario]
		scenario.Attempts = append(scenario.Attempts, attempts[number])
	}
	plan.Summary = reportjson.SummaryOf(played)
	return plan, nil
}

func standing(ctx context.Context, q *store.Queries, gate *store.Gate) (*gatev1.Report, map[int32]verdict.Severity, error) {
	rows, err := q.ListSeverities(ctx, gate.ID)
	plan, results := &gatev1.Report{}, make(map[int32]verdict.Severity, len(rows))
	for _, row := range rows {
		results[row.Number] = row.Severity
	}
	return plan, results, errors.Join(err, proto.Unmarshal(gate.Report, plan))
}

// briefOf is nil if it cannot be encoded, and boards then read the whole result.
func briefOf(attempt *gatev1.Attempt) []byte {
	encoded, _ := proto.Marshal(board.Brief(attempt))
	return encoded
}
