package twinpool

import (
	"context"
	"sync"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/cluster"
)

// takeTurn waits until the cluster's roles are as the template defines them.
func (p *Pool) takeTurn(ctx context.Context, template *cluster.Template) (end func(), err error) {
	if len(template.Loaded.Roles) == 0 {
		return func() {}, nil
	}
	return p.roles.begin(ctx, template.Name, func() error { return p.cluster.ApplyRoles(p.ctx, template) })
}

// roleTurns lets one template at a time define the cluster's roles. Roles belong to the whole
// cluster, and two projects may each mean something else by "app". Templates without roles of their
// own never wait.
type roleTurns struct {
	mu      sync.Mutex
	current *roleTurn
	// last is the turn at the back of the queue.
	last *roleTurn
}

type roleTurn struct {
	owner   string
	members int
	next    *roleTurn
	started chan struct{}
	applied bool
	apply   sync.Mutex
}

// begin waits for the owner's turn, and calls apply if nobody has in that turn.
func (r *roleTurns) begin(ctx context.Context, owner string, apply func() error) (end func(), err error) {
	r.mu.Lock()
	turn := r.last
	if turn == nil || turn.owner != owner {
		turn = &roleTurn{owner: owner, started: make(chan struct{})}
		if r.last == nil {
			r.current = turn
			close(turn.started)
		} else {
			r.last.next = turn
		}
		r.last = turn
	}
	turn.members++
	r.advance()
	r.mu.Unlock()
	end = sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		turn.members--
		r.advance()
	})

	select {
	case <-turn.started:
		turn.apply.Lock()
		if !turn.applied {
			err = apply()
			turn.applied = err == nil
		}
		turn.apply.Unlock()
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		end()
		return nil, err
	}
	return end, nil
}

func (r *roleTurns) advance() {
	for r.current.members == 0 && r.current.next != nil {
		r.current = r.current.next
		close(r.current.started)
	}
}
