package twinpool

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/cluster"
)

const (
	// A slot gets a session for its undo at this reset, or once as many leases wait for each slot,
	// unless its stock has so many slots that their leases must be waiting for something else.
	busyAfter, mostBusy = 4, 8
	// mostPassedOver bounds how often the longest waiter sees a slot go to another client.
	mostPassedOver = 8
	// idleLimit is how long a stock that nobody uses keeps its connections.
	idleLimit = time.Minute
)

// A stock is the slots of one template. It adds a slot only once leases have waited as long as a
// slot costs, so quick attempts share a few warm slots and slow ones each get their own.
type stock struct {
	pool     *Pool
	template *cluster.Template
	tables   journal.Tables
	// cloning keeps a new slot from taking the room of one that is being renewed.
	cloning sync.Mutex

	mu sync.Mutex
	// idle has the warmest slot last.
	idle []*slot
	// cold names the clones that have no connection.
	cold []string
	// open counts the slots that are not cold. Of those, the parked ones take disk but no connection.
	open, parked int
	waiting      []*waiter
	growing      bool
	queue        queue
	usedAt       time.Time
	// resetting adds up the time that resets have taken.
	resetting  time.Duration
	inReset    int
	returnedAt time.Time
}

type waiter struct {
	since  mark
	served chan delivery
	client string
	// passedOver counts the slots that went to later waiters.
	passedOver int
}

type delivery struct {
	slot *slot
	err  error
}

func (s *stock) take(ctx context.Context, client string) (*slot, error) {
	s.mu.Lock()
	s.usedAt = time.Now()
	if len(s.idle) > 0 {
		defer s.mu.Unlock()
		return s.takeIdle(client), nil
	}
	w := &waiter{since: s.now(), served: make(chan delivery, 1), client: client}
	s.waiting = append(s.waiting, w)
	if !s.growing {
		s.growing = true
		s.pool.work.Go(func() { s.grow(w.since) })
	}
	s.mu.Unlock()

	select {
	case d := <-w.served:
		return d.slot, d.err
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.waiting = slices.DeleteFunc(s.waiting, func(other *waiter) bool { return other == w })
	s.mu.Unlock()
	select {
	case d := <-w.served:
		if d.slot != nil {
			s.deliver(d)
		}
	default:
	}
	return nil, ctx.Err()
}

// takeIdle prefers the client's own slots. Otherwise every worker would come to need a session with every slot.
func (s *stock) takeIdle(client string) *slot {
	at := len(s.idle) - 1
	for i, slot := range slices.Backward(s.idle) {
		if slot.client == client {
			at = i
			break
		}
	}
	slot := s.idle[at]
	s.idle = slices.Delete(s.idle, at, at+1)
	return slot
}

// deliver gives a clean slot, or the reason why there is none, to a waiter.
func (s *stock) deliver(d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) > 0 {
		at := s.nextFor(d.slot)
		s.waiting[at].served <- d
		s.waiting = slices.Delete(s.waiting, at, at+1)
	} else if d.slot != nil {
		s.idle = append(s.idle, d.slot)
	}
}

// nextFor picks the longest waiter of the slot's client, and else, or in the end, the longest of all.
func (s *stock) nextFor(slot *slot) int {
	at := slices.IndexFunc(s.waiting, func(w *waiter) bool { return slot != nil && w.client == slot.client })
	if at <= 0 || s.waiting[0].passedOver == mostPassedOver {
		return 0
	}
	s.waiting[0].passedOver++
	return at
}

// giveBack resets a slot for its next lease. One that cannot be reset is dropped, and cloned again
// when it is needed.
func (s *stock) giveBack(slot *slot) {
	if !slot.fenced {
		if s.wantsUndoer(slot) {
			slot.addUndoer(s.pool.ctx)
		}
		err := s.reset(slot)
		if err == nil {
			s.deliver(delivery{slot: slot})
			return
		}
		slog.Debug("a twin will be cloned again", "slot", slot.name, "reason", err)
	}
	s.discard(slot)
}

func (s *stock) reset(slot *slot) error {
	s.mu.Lock()
	s.inReset++
	s.mu.Unlock()
	start := time.Now()
	err := slot.reset(s.pool.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inReset--; err == nil {
		s.returnedAt = time.Now()
		s.resetting += s.returnedAt.Sub(start)
	}
	return err
}

func (s *stock) discard(slot *slot) {
	slot.close()
	s.pool.drop(slot.name)
	s.uncount(slot)
}

func (s *stock) uncount(slot *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
	if slot.parked {
		s.parked--
	}
}

// fence returns once the slot's holder can write no more.
func (s *stock) fence(slot *slot) (err error) {
	if slot.fenced = true; !slot.shutOut {
		err = s.pool.cluster.Fence(s.pool.ctx, s.template, slot.name)
		slot.shutOut = err == nil
	}
	return err
}

// park sets an abandoned slot aside. If its holder cannot be shut out now, that is done before any inspection.
func (s *stock) park(slot *slot) {
	if err := s.fence(slot); err != nil {
		slog.Debug("fencing a twin failed", "slot", slot.name, "error", err)
	}
	slot.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slot.parked {
		slot.parked = true
		s.parked++
	}
}

// adopt parks a slot that an earlier pool had leased out.
func (s *stock) adopt(name string, start int64) *slot {
	s.mu.Lock()
	s.cold = slices.DeleteFunc(s.cold, func(cold string) bool { return cold == name })
	s.mu.Unlock()
	slot := s.newSlot(name)
	slot.keeperURL, slot.start = s.pool.cluster.KeeperURL(s.template, name), start
	s.park(slot)
	return slot
}

func (s *stock) wantsUndoer(slot *slot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slot.undoer == slot.keeper && s.open-s.parked <= mostBusy &&
		(slot.resets == busyAfter || len(s.waiting) > busyAfter*(s.open-s.parked))
}

func (s *stock) lastUsed() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usedAt
}

// cool closes the idle slots if none has been asked for since the given time.
func (s *stock) cool(since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usedAt.After(since) {
		return
	}
	for _, slot := range s.idle {
		slot.close()
		s.cold = append(s.cold, slot.name)
	}
	s.open -= len(s.idle)
	s.idle = nil
}
