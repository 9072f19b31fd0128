// Package slots limits calls in flight, and adapts the limit to what the server can take.
package slots

import (
	"context"
	"slices"
	"sync"
)

// An Outcome is what a call showed about the server's load.
type Outcome int

// The outcomes.
const (
	Unknown Outcome = iota
	Answered
	Overloaded
)

// A Pool halves on overload and grows by about one for each round of answers. It serves in order.
type Pool struct {
	ceiling float64

	mu      sync.Mutex
	limit   float64
	busy    int
	shrinks int
	waiting []chan Slot
}

// A Slot is the right to make one call.
type Slot struct {
	pool *Pool
	// shrinks dates the slot, so that one burst of refusals counts once.
	shrinks int
}

// New returns a Pool that starts at its ceiling.
func New(ceiling int) *Pool { return &Pool{ceiling: float64(ceiling), limit: float64(ceiling)} }

// Acquire waits for a Slot, which the caller must release.
func (p *Pool) Acquire(ctx context.Context) (Slot, error) {
	granted := make(chan Slot, 1)
	p.mu.Lock()
	p.waiting = append(p.waiting, granted)
	p.grant()
	p.mu.Unlock()
	select {
	case slot := <-granted:
		return slot, nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.waiting, granted); i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	} else {
		p.busy--
		p.grant()
	}
	return Slot{}, ctx.Err()
}

// Release ends the call.
func (s Slot) Release(outcome Outcome) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case outcome == Answered:
		p.limit = min(p.limit+1/p.limit, p.ceiling)
	case outcome == Overloaded && s.shrinks == p.shrinks:
		p.limit = max(p.limit/2, 1)
		p.shrinks++
	}
	p.busy--
	p.grant()
}

func (p *Pool) grant() {
	for ; len(p.waiting) > 0 && p.busy < int(p.limit); p.busy++ {
		p.waiting[0] <- Slot{p, p.shrinks}
		p.waiting = p.waiting[1:]
	}
}
