package gates

import (
	"errors"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// batchWait is the longest that a pass waits for others to be stored with.
const batchWait = 25 * time.Millisecond

// A progress is what this replica knows of a gate's results. It only says when to store passes, so where it is
// wrong, a pass is stored earlier or later than is best.
type progress struct {
	mu sync.Mutex
	// results counts those that have come in. At dueAt the gate has something to do, so passes wait no longer.
	results, dueAt int32
	// waiting is nil unless some passes are.
	waiting *batch
}

type batch struct {
	rows store.RecordAttemptsParams
	// due and stored are closed in turn, and err is then what came of it.
	due, stored chan struct{}
	err         error
}

func (s *Service) progressOf(gateID string) *progress {
	fresh := &progress{}
	if known, found, _ := s.progress.PeekOrAdd(gateID, fresh); found {
		return known
	}
	return fresh
}

// recordInBatch returns once the pass is stored. The first of a batch stores it for all.
func (p *progress) recordInBatch(
	event *gatev1.AttemptGraded, encoded []byte, record func(store.RecordAttemptsParams) error,
) error {
	p.mu.Lock()
	first := p.waiting == nil
	if first {
		p.waiting = &batch{due: make(chan struct{}), stored: make(chan struct{})}
		p.waiting.rows.GateID = event.GetGateId()
	}
	b := p.waiting
	addResult(&b.rows, event.GetNumber(), event.GetAttempt(), encoded)
	p.mu.Unlock()
	p.count()
	if !first {
		<-b.stored
		return b.err
	}
	defer close(b.stored)
	b.err = errors.New("the passes were not stored") // What the others hear if this one panics.
	select {
	case <-b.due:
	case <-time.After(batchWait):
		p.mu.Lock()
		if p.waiting == b {
			p.waiting = nil
		}
		p.mu.Unlock()
	}
	b.err = record(b.rows)
	return b.err
}

// count notes that a result has come in.
func (p *progress) count() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.results++; p.results >= p.dueAt {
		p.endWait()
	}
}

// learn takes Postgres's figures, which have other replicas' results too.
func (p *progress) learn(results, dueAt int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.results, p.dueAt = max(p.results, results), dueAt; p.results >= p.dueAt {
		p.endWait()
	}
}

// flush returns once the passes that were waiting are stored, so that a gate which ends early counts them.
func (p *progress) flush() {
	p.mu.Lock()
	b := p.waiting
	p.endWait()
	p.mu.Unlock()
	if b != nil {
		<-b.stored
	}
}

func (p *progress) endWait() {
	if p.waiting != nil {
		close(p.waiting.due)
		p.waiting = nil
	}
}
