package twinpool

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

const (
	// abandonedLimit is how long an abandoned twin waits for someone to check it.
	abandonedLimit = 10 * time.Minute
	unwantedEvery  = 2 * time.Second
)

var (
	errTakenOver = errors.New("the lease has passed to another holder")
	errUnchecked = errors.New("an earlier try at this work was abandoned, and its twin is gone")
)

// A hold is a slot in use under a key. It outlives a holder that dies, so that the next holder of
// the key sees what the dead one did.
type hold struct {
	// entry and slot are nil once the twin is given up.
	entry *templateEntry
	slot  *slot
	notes [][]byte
	// oust and ended belong to the present holder, and are guarded by the pool's lock.
	oust        context.CancelCauseFunc
	ended       chan struct{}
	abandonedAt time.Time
}

// claim makes the caller the key's only holder.
func (p *Pool) claim(ctx context.Context, open *twinv1.Open, oust context.CancelCauseFunc) (*lease, error) {
	for {
		p.mu.Lock()
		h, inherited := p.holds[open.GetKey()]
		if !inherited {
			h = &hold{}
			p.holds[open.GetKey()] = h
		}
		if h.oust == nil {
			h.oust, h.ended = oust, make(chan struct{})
			p.mu.Unlock()
			return &lease{hold: h, pool: p, open: open, inherited: inherited, settled: !inherited, endTurn: func() {}}, nil
		}
		h.oust(errTakenOver)
		ended := h.ended
		p.mu.Unlock()
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// letGo lets the key's next holder in. It inherits the hold unless that is settled.
func (p *Pool) letGo(key string, h *hold, settled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if settled {
		delete(p.holds, key)
	}
	h.oust, h.abandonedAt = nil, time.Now()
	close(h.ended)
}

func (p *Pool) free(entry *templateEntry, slot *slot) {
	if slot != nil {
		entry.stock.giveBack(slot)
	}
	if entry != nil {
		p.done(entry)
	}
}

// reclaim frees the twins that were abandoned before the given time. Their keys stay, so that a
// late holder is told that the twin went unchecked.
func (p *Pool) reclaim(before time.Time) {
	for key, h := range p.seize(func(_ string, h *hold) bool { return h.entry != nil && h.abandonedAt.Before(before) }) {
		if err := p.cluster.MarkUnchecked(p.ctx, key, h.notes); err != nil {
			slog.Debug("an abandoned twin is kept for longer", "key", key, "error", err)
		} else {
			p.free(h.entry, h.slot)
			h.entry, h.slot = nil, nil
		}
		p.letGo(key, h, false)
	}
}

// seize keeps new holders out of the abandoned holds that fit, until each is let go.
func (p *Pool) seize(fits func(key string, h *hold) bool) map[string]*hold {
	seized := map[string]*hold{}
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, h := range p.holds {
		if h.oust == nil && fits(key, h) {
			h.oust, h.ended, seized[key] = func(error) {}, make(chan struct{}), h
		}
	}
	return seized
}

// freeUnwanted frees the abandoned twins whose gates are over.
func (p *Pool) freeUnwanted() {
	if p.cfg.Wanted == nil {
		return
	}
	var abandoned []string
	p.seize(func(key string, _ *hold) bool {
		abandoned = append(abandoned, key)
		return false
	})
	unwanted := slices.DeleteFunc(abandoned, func(key string) bool { return p.cfg.Wanted(p.ctx, key) })
	for key, h := range p.seize(func(key string, _ *hold) bool { return slices.Contains(unwanted, key) }) {
		p.letGo(key, h, true)
		p.free(h.entry, h.slot)
	}
}

// Holds counts the twins that are leased, and those that were abandoned and wait to be checked.
func (p *Pool) Holds() (leased, abandoned int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.holds {
		if h.oust == nil {
			abandoned++
		}
	}
	return len(p.holds) - abandoned, abandoned
}

// resume takes over the holds of a pool that was killed, before any request is served.
func (p *Pool) resume(ctx context.Context) error {
	leases, err := p.cluster.Abandoned(ctx)
	if err != nil {
		return err
	}
	for _, left := range leases {
		if p.holds[string(left.Key)] != nil {
			continue // It was released, and the key leased again before its reset.
		}
		h := &hold{notes: left.Notes, abandonedAt: time.Now()}
		if left.Slot != "" {
			if h.entry, err = p.useNamed(ctx, left.Template, nil); err != nil {
				return err
			}
			h.slot = h.entry.stock.adopt(left.Slot, left.Start)
		}
		p.holds[string(left.Key)] = h
	}
	return nil
}
