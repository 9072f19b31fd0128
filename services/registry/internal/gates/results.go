package gates

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// RecordAttempt returns once the result is in Postgres.
func (s *Service) RecordAttempt(
	ctx context.Context,
	request *registryv1.RecordAttemptRequest,
) (*registryv1.RecordAttemptResponse, error) {
	return &registryv1.RecordAttemptResponse{}, s.OnAttemptGraded(ctx, request.GetResult(), bus.Delivery{})
}

// RecordLateWork notes it with the gate, since the attempt's own result may be a failure that a pass allows for.
func (s *Service) RecordLateWork(
	ctx context.Context,
	request *registryv1.RecordLateWorkRequest,
) (*registryv1.RecordLateWorkResponse, error) {
	return &registryv1.RecordLateWorkResponse{}, s.advance(ctx, request.GetGateId(), Running,
		func(_ *store.Change, gate *store.Gate) error {
			return editReport(gate, func(plan *gatev1.Report) { plan.LateWork = request.GetWhat() })
		})
}

// OnAttemptGraded stores a result, and decides the gate if that was the last one that it needed.
func (s *Service) OnAttemptGraded(ctx context.Context, event *gatev1.AttemptGraded, _ bus.Delivery) error {
	if event.GetAttempt() == nil {
		event.Attempt = &gatev1.Attempt{}
		if err := s.Blobs.GetMessage(ctx, event.GetAttemptDigest(), event.GetAttempt()); err != nil {
			return err
		}
	}
	attempt := event.GetAttempt()
	if attempt.GetCritical() {
		if err := s.rememberFailure(ctx, event); err != nil {
			return err
		}
	}
	result, err := proto.Marshal(attempt)
	if err != nil {
		return err
	}
	progress := s.progressOf(event.GetGateId())
	if attempt.GetStatus() == gatev1.Status_STATUS_PASSED && !attempt.GetCritical() {
		return progress.recordInBatch(event, result, func(rows store.RecordAttemptsParams) error {
			return s.record(ctx, rows, func() bool { return false })
		})
	}
	progress.count()
	rows := store.RecordAttemptsParams{GateID: event.GetGateId()}
	addResult(&rows, event.GetNumber(), attempt, result)
	return s.record(ctx, rows, func() bool { return attempt.GetCritical() && s.stopsAt(ctx, event) })
}

func addResult(rows *store.RecordAttemptsParams, number int32, attempt *gatev1.Attempt, encoded []byte) {
	rows.Numbers, rows.Severities = append(rows.Numbers, number), append(rows.Severities, verdict.SeverityOf(attempt))
	rows.Results, rows.Briefs = append(rows.Results, encoded), append(rows.Briefs, briefOf(attempt))
}

func (s *Service) record(ctx context.Context, rows store.RecordAttemptsParams, stopsGate func() bool) error {
	now, err := s.Store.RecordAttempts(ctx, rows)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	progress := s.progressOf(rows.GateID)
	progress.learn(now.Graded, now.DueAt)
	switch {
	case now.Graded == now.Total:
		return s.decide(ctx, rows.GateID)
	case stopsGate():
		progress.flush()
		return s.decide(ctx, rows.GateID)
	case now.Graded >= now.DueAt:
		return s.Store.Commit(ctx, func(c *store.Change) error { return s.feed(ctx, c, rows.GateID) })
	}
	return nil
}
