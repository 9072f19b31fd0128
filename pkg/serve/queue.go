package serve

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	longestWait = time.Minute
	// lookAgain is for a hold that ends in another process, or by running out. Neither gives a signal.
	lookAgain = 100 * time.Millisecond
)

var errLongWait = status.Error(codes.Aborted, "nothing was changed: the run's other calls have taken too long")

// Queues let a store wait for holds. The zero value is ready.
type Queues struct {
	mu    sync.Mutex
	byKey map[string]*queue
}

type queue struct {
	first, released chan struct{}
	waiting         int
}

// Wait repeats try while it gives ErrHeld. Of those who wait for one key, only the first tries.
func (all *Queues) Wait(ctx context.Context, key string, try func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, longestWait, errLongWait)
	defer cancel()
	q := all.count(key, 1)
	defer all.count(key, -1)
	select {
	case q.first <- struct{}{}:
		defer func() { <-q.first }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		if err := try(); !errors.Is(err, ErrHeld) {
			return err
		}
		select {
		case <-q.released:
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (all *Queues) count(key string, change int) *queue {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey = map[string]*queue{}
	}
	q := all.byKey[key]
	if q == nil {
		q = &queue{first: make(chan struct{}, 1), released: make(chan struct{}, 1)}
		all.byKey[key] = q
	}
	if q.waiting += change; q.waiting == 0 {
		delete(all.byKey, key)
	}
	return q
}

// Released wakes whoever is first in line for a key.
func (all *Queues) Released(key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if q := all.byKey[key]; q != nil {
		select {
		case q.released <- struct{}{}:
		default:
		}
	}
}
