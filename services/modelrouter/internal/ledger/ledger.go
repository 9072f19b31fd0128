// Package ledger holds what every router of an installation shares: the day's spend, rate limits,
// and pauses that providers have asked for.
package ledger

import (
	"context"
	"crypto/rand"
	"sync"
	"time"
)

const (
	updateTimeout = 10 * time.Second
	// A router with calls in flight renews its lease. Once that runs out, nobody waits for them.
	lease     = 6 * time.Second
	heartbeat = lease / 3
)

// A Store keeps one document. It opens on first use, and serves one call at a time.
type Store interface {
	// Update is atomic among all processes that share the store. The document is empty at first,
	// and now comes from a clock that they all share. An error from change stores nothing.
	Update(ctx context.Context, change func(document []byte, now time.Time) ([]byte, error)) error
	Close()
}

// A Claim is the most that one try can use.
type Claim struct {
	Model        string
	Cost, Tokens int64
	Limits       []Limit
	// Patience is the longest pause of the model that is worth waiting out.
	Patience time.Duration
}

// Used is what a try did use.
type Used struct {
	Cost, Tokens int64
	// Pause is how long the provider asked all callers of the model to wait.
	Pause time.Duration
}

// A Hold is an admitted Claim. Until it is settled, it counts in full.
type Hold struct {
	claim Claim
	day   string
	at    time.Time
}

// A Wait tells a call that was not admitted when to ask again.
type Wait struct {
	atMost  time.Duration
	settled <-chan struct{}
}

// Sleep returns when asking again is worthwhile.
func (w Wait) Sleep(ctx context.Context) error {
	select {
	case <-time.After(w.atMost):
	case <-w.settled:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// A Ledger is one router's view of the Store. It is safe for concurrent use.
type Ledger struct {
	store  Store
	budget int64
	id     string
	turn   chan struct{}
	// stored is what this router last wrote, and written its encoding. They belong to whoever has the turn.
	stored  *state
	written []byte

	mu      sync.Mutex
	holds   map[*Hold]struct{}
	queue   []*update
	settled chan struct{}
	renewal *time.Timer
	closed  bool
}

// New opens nothing. The budget is in billionths of a dollar for a UTC day.
func New(store Store, budget int64) *Ledger {
	return &Ledger{
		store: store, budget: budget, id: rand.Text()[:12], turn: make(chan struct{}, 1),
		holds: map[*Hold]struct{}{}, settled: make(chan struct{}),
	}
}

// Reserve returns a Hold to settle, or else a Wait. It refuses with a *CapError or a *PausedError.
func (l *Ledger) Reserve(c Claim) (*Hold, Wait, error) {
	var wait Wait
	var refusal error
	hold := &Hold{claim: c}
	err := l.update(func(s *state, now time.Time) {
		wait.settled = l.settled
		if wait.atMost, refusal = s.admit(c, l.budget, now); refusal != nil || wait.atMost > 0 {
			return
		}
		hold.day, hold.at = s.Day, now
		l.holds[hold] = struct{}{}
		if l.renewal == nil {
			l.renewal = time.AfterFunc(heartbeat, l.renew)
		}
	})
	if err != nil {
		l.forget(hold)
		return nil, wait, err
	}
	if refusal != nil || wait.atMost > 0 {
		return nil, wait, refusal
	}
	return hold, wait, nil
}

// Settle replaces a Hold with what was used. If it fails, the Hold counts in full.
func (l *Ledger) Settle(hold *Hold, used Used) error {
	defer l.forget(hold)
	return l.update(func(s *state, now time.Time) {
		s.settle(hold, used, now)
		delete(l.holds, hold)
	})
}

func (l *Ledger) forget(hold *Hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holds, hold)
	close(l.settled)
	l.settled = make(chan struct{})
}

func (l *Ledger) renew() {
	l.mu.Lock()
	idle := len(l.holds) == 0 || l.closed
	if idle {
		l.renewal = nil
	} else {
		l.renewal.Reset(heartbeat)
	}
	l.mu.Unlock()
	if !idle {
		_ = l.update(func(*state, time.Time) {}) // A missed renewal only stops others from waiting.
	}
}

func (l *Ledger) notePending(s *state, now time.Time) {
	var amount int64
	for hold := range l.holds {
		if hold.day == s.Day {
			amount += hold.claim.Cost
		}
	}
	if delete(s.Pending, l.id); amount > 0 {
		s.Pending[l.id] = pending{Amount: amount, Until: now.Add(lease).UnixNano()}
	}
}

// Close leaves whatever is unsettled counted in full.
func (l *Ledger) Close() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.store.Close()
}

// Spend is what the day's settled calls have cost, and the budget.
func (l *Ledger) Spend() (spent, budget int64, err error) {
	err = l.update(func(s *state, _ time.Time) { spent = s.settled() })
	return spent, l.budget, err
}
