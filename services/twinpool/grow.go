package twinpool

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader"
)

const (
	// What a slot costs to bring into use: two new sessions with empty caches, and for a clone
	// the copying too.
	openCost       = 10 * time.Millisecond
	cloneCost      = 40 * time.Millisecond
	cloneCostPerMB = 2 * time.Millisecond
	// While a few slots come back at gaps under briskGap, a queue is likely to clear before a new slot has
	// paid for itself. It then has to last briskPatience.
	briskGap, briskPatience = 60 * time.Millisecond, 400 * time.Millisecond

	// A slot's holder and its sessions take turns, so it needs this many slots to keep a processor busy.
	slotsPerProcessor = 3
)

// A mark is a moment in the life of a stock.
type mark struct {
	at time.Time
	// resetting is the time that resets had taken by then.
	resetting time.Duration
}

func (s *stock) now() mark { return mark{time.Now(), s.resetting} }

// A queue is a time in which leases waited, with no break as long as briskGap.
type queue struct {
	// added is when it last got a new slot, or else when it began.
	began, added mark
	ended        time.Time
}

// grow adds a slot whenever a lease, or a queue of them, has waited as long as one costs.
func (s *stock) grow(since mark) {
	s.mu.Lock()
	if since.at.Sub(s.queue.ended) >= briskGap {
		s.queue = queue{began: since, added: since}
	}
	s.mu.Unlock()
	for {
		s.mu.Lock()
		if len(s.waiting) == 0 || s.pool.ctx.Err() != nil {
			s.growing, s.queue.ended = false, time.Now()
			s.mu.Unlock()
			return
		}
		pause, first := s.patience(s.queue.began, s.queue.added), s.open == 0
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
		s.mu.Lock()
		s.queue.added = s.now()
		s.mu.Unlock()
	}
}

// patience is how much longer the queue has to wait for a new slot.
func (s *stock) patience(began, added mark) time.Duration {
	cost, slots, since := openCost, s.open-s.parked, added
	if len(s.cold) == 0 {
		cost = cloneCost + time.Duration(s.template.Bytes>>20)*cloneCostPerMB
	}
	enough := slots >= runtime.GOMAXPROCS(0)
	if enough && slots <= mostBusy && (s.inReset > 0 || min(time.Since(began.at), time.Since(s.returnedAt)) < briskGap) {
		cost = max(cost, briskPatience)
	} else if longest := s.waiting[0].since; longest.at.Before(since.at) {
		since = longest
	}
	// Slots that spend over a tenth of their time in resets wait for a processor, which more slots would
	// only slow. They spend far less while their holders wait for a model.
	saturated := slots >= slotsPerProcessor*runtime.GOMAXPROCS(0) &&
		10*(s.resetting-since.resetting) > time.Duration(slots)*time.Since(since.at)
	if saturated || slots >= s.pool.cfg.MaxTwins {
		return openCost
	}
	return cost - time.Since(since.at)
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
	s.cloning.Lock()
	defer s.cloning.Unlock()
	if err := s.pool.makeRoom(s.pool.ctx, s.template.Bytes); err != nil && (!first || !errors.Is(err, errOverBudget)) {
		return nil, err
	}
	return s.clone()
}

// renew swaps a slot for a new clone, which takes its room on the disk and its place in the count.
func (s *stock) renew(used *slot) (*slot, error) {
	s.cloning.Lock()
	defer s.cloning.Unlock()
	defer s.uncount(used)
	used.close()
	s.pool.drop(used.name)
	return s.clone()
}

func (s *stock) clone() (*slot, error) {
	name, err := s.pool.cluster.Clone(s.pool.ctx, s.template)
	if err != nil {
		s.pool.drop(name)
		return nil, err
	}
	return s.openSlot(name)
}

func (s *stock) newSlot(name string) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open++
	return &slot{
		name:     name,
		tables:   s.tables,
		timeZone: s.template.Loaded.Settings[loader.TimeZone],
		durable:  s.pool.cfg.KeepAbandoned,
		written:  map[string]bool{},
	}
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
