package gateworker

import (
	"context"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/external"
	"slices"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/app"
)

// An appPool keeps instances warm, and bounds how many there are. The twin pool gives out its warmest twin
// first, so with that many attempts at once the same few twins keep coming back.
type appPool struct {
	places chan struct{}

	mu sync.Mutex
	// idle has the longest unused first.
	idle []*warmApps
	// waiting counts the attempts that wait for a place, and promised those that an ending attempt relies on.
	waiting, promised int
}

// warmApps are a bundle's apps on one twin.
type warmApps struct {
	*app.Instance
	loaded *loadedBundle
	twin   string
	// agent is nil unless one of them is an external agent.
	agent *external.Endpoint
	// watchUntil is when late work of the last call stops being looked for.
	watchUntil time.Time
}

// enter waits for a place, which leave gives back.
func (p *appPool) enter(ctx context.Context) (leave func(), err error) {
	p.mu.Lock()
	p.waiting++
	p.mu.Unlock()
	select {
	case p.places <- struct{}{}:
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting, p.promised = p.waiting-1, max(0, p.promised-1)
	return func() { <-p.places }, err
}

// handOver reports whether another attempt is sure to take the caller's place, and so go on watching its apps.
func (p *appPool) handOver() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting <= p.promised || len(p.places) < cap(p.places) {
		return false
	}
	p.promised++
	return true
}

// take returns nil if there is no instance on that twin, and then makes room for one.
func (p *appPool) take(loaded *loadedBundle, twin string) (found *warmApps) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(warm *warmApps) bool {
		if warm.twin == twin && warm.loaded == loaded {
			found = warm
		} else if warm.twin == twin {
			warm.Close()
		}
		return warm.twin == twin
	})
	for found == nil && len(p.idle) >= cap(p.places) {
		p.idle[0].Close()
		p.idle = p.idle[1:]
	}
	return found
}

func (p *appPool) keep(warm *warmApps) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, warm)
}

func (p *appPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, warm := range p.idle {
		warm.Close()
	}
	p.idle = nil
}
