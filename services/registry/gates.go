package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// A gate only ever moves forward through these states.
const (
	building = "building"
	running  = "running"
	done     = "done"
)

// failFastWindow keeps the workers from paying for attempts that come after the verdict.
const failFastWindow = 16

// StartGate returns once the request is stored.
func (r *Registry) StartGate(ctx context.Context, start *registryv1.StartGateRequest) (*registryv1.StartGateResponse, error) {
	request, err := r.completeOwn(ctx, start.GetRequest())
	if err != nil {
		return nil, err
	}
	response := &registryv1.StartGateResponse{}
	return response, r.commit(ctx, func(c *change) (err error) {
		response.GateId, err = r.startGate(ctx, c, request)
		return err
	})
}

func noGate(id string) error { return status.Errorf(codes.NotFound, "there is no gate %.100q", id) }

func newID() string { return strings.ToLower(rand.Text()[:20]) }

func (r *Registry) startGate(ctx context.Context, c *change, request *gatev1.GateRequest) (string, error) {
	token := access.From(ctx)
	if request.GetRecord() && !r.Scratch {
		return "", status.Error(
			codes.InvalidArgument,
			"a server does not record, since replies are not masked; use shipyard gate --record",
		)
	}
	if request.GetFailFast() {
		request.Concurrency = cmp.Or(request.GetConcurrency(), failFastWindow)
	}
	if err := c.LockName(ctx, "deploys of "+token.GetName()); err != nil {
		return "", err
	}
	recent, err := c.CountRecentGates(ctx, token.GetName())
	if err != nil {
		return "", err
	}
	if recent.Count >= int64(r.MaxDeploysPerHour) && !r.Scratch {
		return "", status.Errorf(
			codes.ResourceExhausted,
			"%s has reached the limit of %d deploys an hour (SHIPYARD_MAX_DEPLOYS_PER_HOUR); try again in %v",
			token.GetName(),
			r.MaxDeploysPerHour,
			time.Duration(recent.SecondsToWait+1)*time.Second,
		)
	}
	return c.createGate(ctx, request, token.GetName())
}

// createGate counts the gate against an actor's limit, unless that is empty.
func (c *change) createGate(ctx context.Context, request *gatev1.GateRequest, actor string) (string, error) {
	id := newID()
	c.emit(&gatev1.DeployRequested{GateId: id, Request: request})
	encoded, err := proto.Marshal(request)
	return id, errors.Join(err, c.CreateGate(ctx, store.CreateGateParams{
		ID: id, Request: encoded, Project: request.GetProject(), Team: access.From(ctx).GetTeam(), Actor: actor,
		Concurrency: max(0, request.GetConcurrency()), Trace: c.trace,
	}))
}

// advance changes a gate that is in the given state, and ignores any other.
func (r *Registry) advance(ctx context.Context, id, from string, move func(*change, *store.Gate) error) error {
	defer r.gateMoved.signal()
	return r.commit(ctx, func(c *change) error {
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
		if gate.State == done {
			c.emit(&gatev1.GateDecided{GateId: id})
		}
		return errors.Join(c.SetGate(ctx, store.SetGateParams{
			ID: id, State: gate.State, Report: gate.Report, Rejection: gate.Rejection, Total: gate.Total, Team: gate.Team,
			Twins: gate.Twins,
		}), r.feed(ctx, c, id))
	})
}

func (r *Registry) onBundleBuilt(ctx context.Context, event *gatev1.BundleBuilt, _ bus.Delivery) error {
	plan := &gatev1.Report{}
	if event.GetPlanDigest() != "" {
		if err := r.Blobs.GetMessage(ctx, event.GetPlanDigest(), plan); err != nil {
			return err
		}
	}
	return r.advance(ctx, event.GetGateId(), building, func(c *change, gate *store.Gate) (err error) {
		// Until now, the gate's team is the one that its token is limited to.
		if team := plan.GetRelease().GetTeam(); plan.GetRelease() != nil && gate.Team != "" && team != gate.Team {
			event.Problems = []*gatev1.Problem{
				{Message: fmt.Sprintf("this token is limited to team %q, and %s belongs to team %q", gate.Team, plan.GetName(), team)},
			}
		}
		if len(event.GetProblems()) > 0 {
			gate.State = done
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
		if gate.State, gate.Team = running, cmp.Or(gate.Team, plan.GetRelease().GetTeam()); gate.Total == 0 {
			gate.State = done
			if verdict.Decide(plan, nil); event.GetFailure() != "" {
				plan.Reason = event.GetFailure()
			}
		}
		gate.Report, err = proto.Marshal(plan)
		return err
	})
}

// RecordAttempt returns once the result is in Postgres.
func (r *Registry) RecordAttempt(
	ctx context.Context,
	request *registryv1.RecordAttemptRequest,
) (*registryv1.RecordAttemptResponse, error) {
	return &registryv1.RecordAttemptResponse{}, r.onAttemptGraded(ctx, request.GetResult(), bus.Delivery{})
}

func (r *Registry) onAttemptGraded(ctx context.Context, event *gatev1.AttemptGraded, _ bus.Delivery) error {
	if event.GetAttempt() == nil {
		event.Attempt = &gatev1.Attempt{}
		if err := r.Blobs.GetMessage(ctx, event.GetAttemptDigest(), event.GetAttempt()); err != nil {
			return err
		}
	}
	if event.GetAttempt().GetCritical() {
		if err := r.rememberFailure(ctx, event); err != nil {
			return err
		}
	}
	result, err := proto.Marshal(event.GetAttempt())
	if err != nil {
		return err
	}
	now, err := r.store.RecordAttempt(ctx, store.RecordAttemptParams{
		GateID: event.GetGateId(), Number: event.GetNumber(), Severity: verdict.SeverityOf(event.GetAttempt()),
		Result: result, Brief: briefOf(event.GetAttempt()),
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case now.Complete, err == nil && event.GetAttempt().GetCritical() && r.stopsAt(ctx, event):
		return r.decide(ctx, event.GetGateId())
	case now.MoreIsDue:
		return r.commit(ctx, func(c *change) error { return r.feed(ctx, c, event.GetGateId()) })
	}
	return err
}

// stopsAt reports whether a critical failure ends its gate. A fallback's does not decide, so it does not.
func (r *Registry) stopsAt(ctx context.Context, event *gatev1.AttemptGraded) bool {
	gate, err := r.store.GetGate(ctx, event.GetGateId())
	request, plan := &gatev1.GateRequest{}, &gatev1.Report{}
	if err != nil || proto.Unmarshal(gate.Request, request) != nil || !request.GetFailFast() ||
		proto.Unmarshal(gate.Report, plan) != nil {
		return false
	}
	for number, place := range verdict.Attempts(plan) {
		if number == event.GetNumber() {
			return !plan.GetLanes()[place.Lane].GetFallback()
		}
	}
	return false
}

// decide gives a running gate its one verdict, on the results that it has.
func (r *Registry) decide(ctx context.Context, id string) error {
	return r.advance(ctx, id, running, func(c *change, gate *store.Gate) error {
		plan, results, err := standing(ctx, c.Queries, gate)
		if err != nil {
			return err
		}
		verdict.Decide(plan, results)
		if err := r.mentionFailures(ctx, c, id, plan, gate.CreatedAt); err != nil {
			return err
		}
		gate.State = done
		gate.Report, err = proto.Marshal(plan)
		return err
	})
}

func standing(ctx context.Context, q *store.Queries, gate *store.Gate) (*gatev1.Report, map[int32]verdict.Severity, error) {
	rows, err := q.ListSeverities(ctx, gate.ID)
	plan, results := &gatev1.Report{}, make(map[int32]verdict.Severity, len(rows))
	for _, row := range rows {
		results[row.Number] = row.Severity
	}
	return plan, results, errors.Join(err, proto.Unmarshal(gate.Report, plan))
}
