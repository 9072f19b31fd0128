package gates

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// batchGap is the least time between two batches of passes. A pass that comes after a longer lull is stored at once.
const batchGap = 5 * time.Millisecond

// passBatches has, by gate, the passes that wait to be stored together.
type passBatches struct {
	mu      sync.Mutex
	waiting map[string]*passBatch
	lastAt  time.Time
}

type passBatch struct {
	store.RecordAttemptsParams
	stored chan struct{}
	err    error
}

// RecordAttempt returns once the result is in Postgres.
func (s *Service) RecordAttempt(
	ctx context.Context,
	request *registryv1.RecordAttemptRequest,
) (*registryv1.RecordAttemptResponse, error) {
	return &registryv1.RecordAttemptResponse{}, s.OnAttemptGraded(ctx, request.GetResult(), bus.Delivery{})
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
	if attempt.GetStatus() == gatev1.Status_STATUS_PASSED && !attempt.GetCritical() {
		return s.recordInBatch(ctx, event, result)
	}
	rows := store.RecordAttemptsParams{GateID: event.GetGateId()}
	addResult(&rows, event.GetNumber(), attempt, result)
	return s.record(ctx, rows, func() bool { return attempt.GetCritical() && s.stopsAt(ctx, event) })
}

func addResult(rows *store.RecordAttemptsParams, number int32, attempt *gatev1.Attempt, encoded []byte) {
	rows.Numbers, rows.Severities = append(rows.Numbers, number), append(rows.Severities, verdict.SeverityOf(attempt))
	rows.Results, rows.Briefs = append(rows.Results, encoded), append(rows.Briefs, briefOf(attempt))
}

// recordInBatch returns once the pass is stored. The first of a batch stores it for all.
func (s *Service) recordInBatch(ctx context.Context, event *gatev1.AttemptGraded, encoded []byte) error {
	all, gateID := &s.passes, event.GetGateId()
	all.mu.Lock()
	batch, joined := all.waiting[gateID]
	if !joined {
		batch = &passBatch{RecordAttemptsParams: store.RecordAttemptsParams{GateID: gateID}, stored: make(chan struct{})}
		if all.waiting == nil {
			all.waiting = map[string]*passBatch{}
		}
		all.waiting[gateID] = batch
	}
	addResult(&batch.RecordAttemptsParams, event.GetNumber(), event.GetAttempt(), encoded)
	wait := batchGap - time.Since(all.lastAt)
	if all.mu.Unlock(); joined {
		<-batch.stored
		return batch.err
	}
	defer close(batch.stored)
	batch.err = errors.New("the passes were not stored") // What the others hear if this one panics.
	time.Sleep(wait)
	all.mu.Lock()
	delete(all.waiting, gateID)
	all.lastAt = time.Now()
	all.mu.Unlock()
	batch.err = s.record(ctx, batch.RecordAttemptsParams, func() bool { return false })
	return batch.err
}

func (s *Service) record(ctx context.Context, rows store.RecordAttemptsParams, stopsGate func() bool) error {
	now, err := s.Store.RecordAttempts(ctx, rows)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case now.Complete, err == nil && stopsGate():
		return s.decide(ctx, rows.GateID)
	case now.MoreIsDue:
		return s.Store.Commit(ctx, func(c *store.Change) error { return s.feed(ctx, c, rows.GateID) })
	}
	return err
}
