package registry

import (
	"context"
	"errors"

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
func (r *Registry) window(q store.LockQueueRow) int32 {
	window := max(1, roundsQueued*max(q.Slots, fewestSlots)/q.TeamsGates)
	if r.Scratch {
		window = q.Total
	}
	if q.Concurrency > 0 {
		return min(window, q.Concurrency)
	}
	return window
}

// feed queues the attempts whose turn has come, if the gate is running.
func (r *Registry) feed(ctx context.Context, c *change, id string) error {
	q, err := c.LockQueue(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) {
		r.queues.Remove(id)
		return nil
	}
	if err != nil {
		return err
	}
	attempts, err := r.attemptsOf(ctx, c, id)
	if err != nil {
		return err
	}
	window := r.window(q)
	queued, step := max(q.Queued, min(q.Total, q.Graded+window)), max(1, window/roundsQueued)
	if window == q.Concurrency {
		step = 1
	}
	for _, attempt := range attempts[q.Queued:queued] {
		c.emit(attempt)
	}
	c.trace = q.Trace
	return c.SetQueue(ctx, id, queued, q.Graded+step)
}

// requeue queues again the attempts that have had their turn, and have no result.
func (r *Registry) requeue(ctx context.Context, c *change, gate *store.Gate) error {
	attempts, err := r.attemptsOf(ctx, c, gate.ID)
	_, results, standingErr := standing(ctx, c.Queries, gate)
	if err := errors.Join(err, standingErr); err != nil {
		return err
	}
	for _, attempt := range attempts[:gate.Queued] {
		if _, graded := results[attempt.GetNumber()]; !graded {
			again := proto.CloneOf(attempt)
			again.Requeued = true
			c.emit(again)
		}
	}
	return r.feed(ctx, c, gate.ID)
}

// attemptsOf lists a running gate's attempts by number. They are shared, and not to be changed.
func (r *Registry) attemptsOf(ctx context.Context, c *change, id string) ([]*gatev1.AttemptQueued, error) {
	attempts, cached := r.queues.Get(id)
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
		})
	}
	// Until something is queued the plan is not committed, and a second build may replace it.
	if gate.Queued > 0 {
		r.queues.Add(id, attempts)
	}
	return attempts, nil
}
