package gates

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

const (
	// mostQueues is more than the gates that run at once.
	mostQueues = 256
	// A team has this many attempts on the stream for each that the workers can play at once. More would
	// make other teams wait, and fewer would leave workers idle while results are stored.
	roundsQueued = 4
	fewestSlots  = 16
)

// window is how many of a gate's attempts may be queued or playing. A team's gates share one.
func (s *Service) window(q store.LockQueueRow) int32 {
	window := max(1, roundsQueued*max(q.Slots, fewestSlots)/q.TeamsGates)
	if s.Scratch {
		window = q.Total
	}
	if q.Concurrency > 0 {
		return min(window, q.Concurrency)
	}
	return window
}

// feed queues the attempts whose turn has come, if the gate is running.
func (s *Service) feed(ctx context.Context, c *store.Change, id string) error {
	q, err := c.LockQueue(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) {
		s.queues.Remove(id)
		return nil
	}
	if err != nil {
		return err
	}
	attempts, err := s.attemptsOf(ctx, c, id)
	if err != nil {
		return err
	}
	window := s.window(q)
	queued, step := max(q.Queued, min(q.Total, q.Graded+window)), max(1, window/roundsQueued)
	if window == q.Concurrency {
		step = 1
	}
	for _, attempt := range attempts[q.Queued:queued] {
		c.Emit(attempt)
	}
	c.Trace = q.Trace
	return c.SetQueue(ctx, id, queued, q.Graded+step)
}

// requeue queues again the attempts that have had their turn, and have no result.
func (s *Service) requeue(ctx context.Context, c *store.Change, gate *store.Gate) error {
	attempts, err := s.attemptsOf(ctx, c, gate.ID)
	_, results, standingErr := standing(ctx, c.Queries, gate)
	if err := errors.Join(err, standingErr); err != nil {
		return err
	}
	for _, attempt := range attempts[:gate.Queued] {
		if _, graded := results[attempt.GetNumber()]; !graded {
			again := proto.CloneOf(attempt)
			again.Requeued = true
			c.Emit(again)
		}
	}
	return s.feed(ctx, c, gate.ID)
}

// attemptsOf lists a running gate's attempts in the order of play. They are shared, and not to be changed.
func (s *Service) attemptsOf(ctx context.Context, c *store.Change, id string) ([]*gatev1.AttemptQueued, error) {
	attempts, cached := s.queues.Get(id)
	if cached {
		return attempts, nil
	}
	gate, err := c.GetGate(ctx, id)
	plan := &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Report, plan)); err != nil {
		return nil, err
	}
	var run int32
	var last verdict.Place
	for number, place := range verdict.Attempts(plan) {
		if run++; place != last || number == 0 {
			run, last = 0, place
		}
		lane := plan.GetLanes()[place.Lane]
		attempts = append(attempts, &gatev1.AttemptQueued{
			GateId: id, Number: number, BundleDigest: plan.GetBundleDigest(), SuiteDigest: plan.GetSuiteDigest(),
			Scenario: lane.GetScenarios()[place.Scenario].GetIndex(), Model: lane.GetModel(), Run: run, Twins: gate.Twins,
			Requeued: plan.GetResumedAttempts() > 0, // It may have a result already.
		})
	}
	if plan.GetFailFast() {
		// Every scenario has a first run before any has a second, so that a failure shows as early as it can.
		slices.SortStableFunc(attempts, func(a, b *gatev1.AttemptQueued) int { return int(a.GetRun() - b.GetRun()) })
	}
	// Until something is queued the plan is not committed, and a second build may replace it.
	if gate.Queued > 0 {
		s.queues.Add(id, attempts)
	}
	return attempts, nil
}
