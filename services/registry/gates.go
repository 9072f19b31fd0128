package registry

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bus"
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

// StartGate returns once the request is stored.
func (r *Registry) StartGate(ctx context.Context, request *registryv1.StartGateRequest) (*registryv1.StartGateResponse, error) {
	id := strings.ToLower(rand.Text())
	err := r.commit(ctx, func(q *store.Queries) ([]proto.Message, error) {
		encoded, err := proto.Marshal(request.GetRequest())
		if err != nil {
			return nil, err
		}
		return []proto.Message{&gatev1.DeployRequested{GateId: id, Request: request.GetRequest()}}, q.CreateGate(ctx, id, encoded)
	})
	return &registryv1.StartGateResponse{GateId: id}, err
}

// advance changes a gate that is in the given state, and ignores any other.
func (r *Registry) advance(ctx context.Context, id, from string, change func(*store.Queries, *store.Gate) ([]proto.Message, error)) error {
	defer r.finished.signal()
	return r.commit(ctx, func(q *store.Queries) ([]proto.Message, error) {
		gate, err := q.LockGate(ctx, id)
		if errors.Is(err, pgx.ErrNoRows) || err == nil && gate.State != from {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		events, err := change(q, &gate)
		if err != nil {
			return nil, err
		}
		return events, q.SetGate(ctx, store.SetGateParams{ID: id, State: gate.State, Report: gate.Report, Rejection: gate.Rejection, Total: gate.Total})
	})
}

func (r *Registry) onBundleBuilt(ctx context.Context, event *gatev1.BundleBuilt, _ bus.Delivery) error {
	plan := &gatev1.Report{}
	if event.GetPlanDigest() != "" {
		if err := r.Blobs.GetMessage(ctx, event.GetPlanDigest(), plan); err != nil {
			return err
		}
	}
	return r.advance(ctx, event.GetGateId(), building, func(_ *store.Queries, gate *store.Gate) (events []proto.Message, err error) {
		if len(event.GetProblems()) > 0 {
			gate.State = done
			gate.Rejection, err = proto.Marshal(event)
			return nil, err
		}
		events = queue(gate.ID, plan, nil)
		if gate.State, gate.Total = running, int32(len(events)); len(events) == 0 {
			gate.State = done
			if verdict.Decide(plan, nil); event.GetFailure() != "" {
				plan.Reason = event.GetFailure()
			}
		}
		gate.Report, err = proto.Marshal(plan)
		return events, err
	})
}

// queue returns an event for each attempt. Given the results so far, it requeues only the others.
func queue(id string, plan *gatev1.Report, results map[int32]verdict.Severity) []proto.Message {
	var events []proto.Message
	for number, place := range verdict.Attempts(plan) {
		if _, graded := results[number]; !graded {
			lane := plan.GetLanes()[place.Lane]
			events = append(events, &gatev1.AttemptQueued{
				GateId: id, Number: number, BundleDigest: plan.GetBundleDigest(), SuiteDigest: plan.GetSuiteDigest(),
				Scenario: lane.GetScenarios()[place.Scenario].GetIndex(), Model: lane.GetModel(), Requeued: results != nil,
			})
		}
	}
	return events
}

func (r *Registry) onAttemptGraded(ctx context.Context, event *gatev1.AttemptGraded, _ bus.Delivery) error {
	if event.GetAttempt() == nil {
		event.Attempt = &gatev1.Attempt{}
		if err := r.Blobs.GetMessage(ctx, event.GetAttemptDigest(), event.GetAttempt()); err != nil {
			return err
		}
	}
	result, err := proto.Marshal(event.GetAttempt())
	if err != nil {
		return err
	}
	complete, err := r.store.RecordAttempt(ctx, store.RecordAttemptParams{
		GateID: event.GetGateId(), Number: event.GetNumber(), Severity: verdict.SeverityOf(event.GetAttempt()), Result: result,
	})
	if errors.Is(err, pgx.ErrNoRows) || err == nil && !complete {
		return nil
	}
	if err != nil {
		return err
	}
	return r.decide(ctx, event.GetGateId())
}

// decide gives a running gate its one verdict, on the results that it has.
func (r *Registry) decide(ctx context.Context, id string) error {
	return r.advance(ctx, id, running, func(q *store.Queries, gate *store.Gate) ([]proto.Message, error) {
		plan, results, err := standing(ctx, q, gate)
		if err != nil {
			return nil, err
		}
		verdict.Decide(plan, results)
		gate.State = done
		gate.Report, err = proto.Marshal(plan)
		return nil, err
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
