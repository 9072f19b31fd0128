// Package retry repeats transient failures with back-off, and stops waiting for a model that is down.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

const (
	maxTries    = 5
	maxTimeouts = 2 // Each one has already taken minutes.
	// MaxRetryAfter is the longest wait that a server may ask of a call.
	MaxRetryAfter = time.Minute
	// memory is how long an outage counts after its last failure, so that it cannot cost a much
	// later call its retries.
	memory = time.Minute
)

// ErrTimeout marks a try that got no reply in time.
var ErrTimeout = errors.New("no reply in time")

// A Retrier shares what its calls learn about each model. It is safe for concurrent use.
type Retrier struct {
	firstDelay time.Duration

	mu     sync.Mutex
	models map[string]health
}

type health struct {
	answers int
	// downAt is the latest failure of a model that is down, and zero for one that is not.
	downAt time.Time
}

// New returns a Retrier whose waits start at about firstDelay and double.
func New(firstDelay time.Duration) *Retrier {
	return &Retrier{firstDelay: firstDelay, models: map[string]health{}}
}

// Do calls try until it succeeds, fails in a way that is not transient, or runs out of tries.
// Once a model has failed every try of one call while answering nobody, calls stop at their
// first failure until it answers again.
func (r *Retrier) Do(ctx context.Context, model string, try func() error) error {
	started, answers := time.Now(), r.answers(model)
	timeouts := 0
	for tries := 1; ; tries++ {
		err := try()
		if err == nil {
			r.answered(model)
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var asked time.Duration
		if failure, ok := errors.AsType[*provider.Failure](err); ok {
			if failure.Kind == provider.CutOff {
				r.answered(model)
			}
			if failure.Kind != provider.Transient {
				return err
			}
			asked = failure.RetryAfter
		}
		if errors.Is(err, ErrTimeout) {
			timeouts++
		}
		switch {
		case asked > MaxRetryAfter:
			return fmt.Errorf("asked to wait %s, which is too long: %w", asked.Round(time.Second), err)
		case tries == maxTries || timeouts == maxTimeouts:
			r.exhausted(model, answers)
			return fmt.Errorf("gave up after %d tries: %w", tries, err)
		case r.stillDown(model, started):
			return fmt.Errorf("still down: %w", err)
		}
		select {
		case <-time.After(r.delay(tries, asked)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// delay has jitter on top of a server's own figure too, or all who were told it would return together.
func (r *Retrier) delay(tries int, asked time.Duration) time.Duration {
	backoff := r.firstDelay << (tries - 1)
	return max(asked, backoff*3/4) + rand.N(backoff/2+1) //nolint:gosec // Jitter is no secret.
}

func (r *Retrier) answers(model string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.models[model].answers
}

func (r *Retrier) answered(model string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.models[model] = health{answers: r.models[model].answers + 1}
}

func (r *Retrier) exhausted(model string, answersAtStart int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.models[model].answers == answersAtStart {
		r.models[model] = health{answers: answersAtStart, downAt: time.Now()}
	}
}

func (r *Retrier) stillDown(model string, callStarted time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.models[model]
	if state.downAt.Before(callStarted.Add(-memory)) {
		return false
	}
	state.downAt = time.Now()
	r.models[model] = state
	return true
}
