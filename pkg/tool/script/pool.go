package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	mostWorkers  = 64
	mostPrograms = 1000
	idleTime     = time.Minute
)

// A Pool starts children as they are needed, and keeps them while they are used. Its zero value is
// ready, and it is safe for concurrent use.
type Pool struct {
	// OwnTime bounds a script's time, not counting its queries and requests. Zero means 5 seconds.
	OwnTime time.Duration

	mu    sync.Mutex
	seats chan struct{}
	all   map[*worker]bool
	idle  []*worker
}

func (p *Pool) ownTime() time.Duration { return cmp.Or(p.OwnTime, defaultOwnTime) }

// Close ends every child, and waits for them. A script that is running fails; a later one starts a new child.
func (p *Pool) Close() {
	p.mu.Lock()
	all := p.all
	p.all, p.idle = nil, nil
	p.mu.Unlock()
	for w := range all {
		w.stop()
	}
}

// begin gives the order to a child, passing over any that died while idle.
func (p *Pool) begin(ctx context.Context, source string, first order) (*worker, error) {
	for {
		w, err := p.acquire(ctx)
		if err != nil {
			return nil, err
		}
		warm := len(w.programs) > 0
		if err = w.give(source, first); err == nil {
			return w, nil
		}
		if p.release(w, false); !warm {
			return nil, w.explain(err, p.ownTime())
		}
	}
}

func (p *Pool) acquire(ctx context.Context) (*worker, error) {
	p.mu.Lock()
	if p.seats == nil {
		p.seats = make(chan struct{}, mostWorkers)
	}
	p.mu.Unlock()
	select {
	case p.seats <- struct{}{}:
	case <-ctx.Done():
		return nil, errors.Join(errors.New("wait for a turn to run the script"), ctx.Err())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle) - 1; n >= 0 {
		w := p.idle[n]
		p.idle = p.idle[:n]
		w.expiry.Stop()
		return w, nil
	}
	w, err := startWorker()
	if err != nil {
		<-p.seats
		return nil, fmt.Errorf("start a process for scripts: %w", err)
	}
	if p.all == nil {
		p.all = map[*worker]bool{}
	}
	p.all[w] = true
	return w, nil
}

func (p *Pool) release(w *worker, healthy bool) {
	defer func() { <-p.seats }()
	p.mu.Lock()
	keep := healthy && p.all[w] && len(w.programs) < mostPrograms
	if keep {
		p.idle = append(p.idle, w)
		w.expiry = time.AfterFunc(idleTime, func() { p.expire(w) })
	}
	p.mu.Unlock()
	if !keep {
		p.retire(w)
	}
}

func (p *Pool) expire(w *worker) {
	p.mu.Lock()
	i := slices.Index(p.idle, w)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	p.mu.Unlock()
	if i >= 0 {
		p.retire(w)
	}
}

func (p *Pool) retire(w *worker) {
	w.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.all, w)
}
