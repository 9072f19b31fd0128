package twinpool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/cluster"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/journal"
)

const (
	// What a slot costs to bring into use: two new sessions with empty caches, and for a clone
	// the copying too.
	openCost       = 10 * time.Millisecond
	cloneCost      = 40 * time.Millisecond
	cloneCostPerMB = 2 * time.Millisecond
	// A slot gets a session for its undo at this reset, unless its stock has so many slots that
	// their leases must be waiting for something else.
	busyAfter, mostBusy = 4, 8
	// idleLimit is how long a stock that nobody uses keeps its connections.
	idleLimit = time.Minute
)

// A stock is the slots of one template. It adds a slot only once a lease has waited as long as a
// slot costs, so quick attempts share a few warm slots and slow ones each get their own.
type stock struct {
	pool     *Pool
	template *cluster.Template
	tables   journal.Tables

	mu sync.Mutex
	// idle is a stack, which keeps the warmest slot in use.
	idle []*slot
	// cold names the clones that have no connection.
	cold []string
	// open counts the slots that are not cold. Of those, the parked ones take disk but no connection.
	open, parked int
	waiting      []*waiter
	growing      bool
	usedAt       time.Time
}

type waiter struct {
	since  time.Time
	served chan delivery
}

type delivery struct {
	slot *slot
	err  error
}

func (s *stock) take(ctx context.Context) (*slot, error) {
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		defer s.mu.Unlock()
		slot := s.idle[last]
		s.idle = s.idle[:last]
		return slot, nil
	}
	w := &waiter{time.Now(), make(chan delivery, 1)}
	s.waiting = append(s.waiting, w)
	if !s.growing {
		s.growing = true
		s.pool.work.Go(s.grow)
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

// deliver gives a clean slot, or the reason why there is none, to the longest waiter.
func (s *stock) deliver(d delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usedAt = time.Now()
	if len(s.waiting) > 0 {
		s.waiting[0].served <- d
		s.waiting = s.waiting[1:]
	} else if d.slot != nil {
		s.idle = append(s.idle, d.slot)
	}
}

// giveBack resets a slot for its next lease. One that cannot be reset is dropped, and cloned again
// when it is needed.
func (s *stock) giveBack(slot *slot) {
	if !slot.fenced {
		if slot.resets == busyAfter && s.size() <= mostBusy {
			slot.addUndoer(s.pool.ctx)
		}
		err := slot.reset(s.pool.ctx)
		if err == nil {
			s.deliver(delivery{slot: slot})
			return
		}
		slog.Debug("a twin will be cloned again", "slot", slot.name, "reason", err)
	}
	s.discard(slot)
}

func (s *stock) discard(slot *slot) {
	slot.close()
	// A slot that outlives the pool is reset or dropped when it is next opened.
	if err := s.pool.cluster.DropSlot(s.pool.ctx, slot.name); err != nil {
		slog.Debug("dropping a twin failed", "slot", slot.name, "error", err)
	}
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

// grow adds slots while leases wait.
func (s *stock) grow() {
	for {
		s.mu.Lock()
		if len(s.waiting) == 0 || s.pool.ctx.Err() != nil {
			s.growing = false
			s.mu.Unlock()
			return
		}
		cost := openCost
		if len(s.cold) == 0 {
			cost = cloneCost + time.Duration(s.template.Bytes>>20)*cloneCostPerMB
		}
		pause, first := cost-time.Since(s.waiting[0].since), s.open == 0
		if s.open-s.parked >= s.pool.cfg.MaxTwins {
			pause = openCost
		}
		s.mu.Unlock()
		if pause > 0 && !first {
			time.Sleep(min(pause, openCost))
			continue
		}
		slot, err := s.add(first)
		if errors.Is(err, errOverBudget) {
			time.Sleep(cloneCost)
			continue
		}
		if err != nil {
			err = fmt.Errorf("make a twin: %w", err)
		}
		s.deliver(delivery{slot, err})
	}
}

// add opens a cold slot, or else clones one. The first is made whatever the disk budget says.
func (s *stock) add(first bool) (*slot, error) {
	for {
		s.mu.Lock()
		var name string
		if last := len(s.cold) - 1; last >= 0 {
			name, s.cold = s.cold[last], s.cold[:last]
		}
		s.mu.Unlock()
		if name == "" {
			break
		}
		if slot, err := s.openSlot(name); err == nil {
			return slot, nil
		}
	}
	if err := s.pool.makeRoom(s.pool.ctx, s.template.Bytes); err != nil && (!first || !errors.Is(err, errOverBudget)) {
		return nil, err
	}
	name, err := s.pool.cluster.Clone(s.pool.ctx, s.template)
	if err != nil {
		return nil, err
	}
	return s.openSlot(name)
}

func (s *stock) newSlot(name string) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open++
	return &slot{name: name, tables: s.tables, durable: s.pool.cfg.KeepAbandoned, written: map[string]bool{}}
}

func (s *stock) openSlot(name string) (*slot, error) {
	opened := s.newSlot(name)
	var err error
	if opened.url, opened.keeperURL, err = s.pool.cluster.Admit(s.pool.ctx, s.template, name); err == nil {
		err = opened.open(s.pool.ctx)
	}
	if err != nil {
		s.discard(opened)
		return nil, err
	}
	return opened, nil
}

func (s *stock) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open - s.parked
}

func (s *stock) lastUsed() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usedAt
}

// cool closes the idle slots if none has been used since the given time.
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
