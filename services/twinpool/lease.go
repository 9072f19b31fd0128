package twinpool

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// abandonedLimit is how long an abandoned twin waits for someone to check it.
const abandonedLimit = 10 * time.Minute

var (
	errTakenOver = errors.New("the lease has passed to another holder")
	errUnchecked = errors.New("an earlier try at this work was abandoned, and its twin is gone")
)

// A hold is a slot in use under a key. It outlives a holder that dies, so that the next holder of
// the key sees what the dead one did.
type hold struct {
	entry *templateEntry
	// slot is nil once the twin is lost.
	slot  *slot
	notes [][]byte
	// oust and ended belong to the present holder, and are guarded by the pool's lock.
	oust        context.CancelCauseFunc
	ended       chan struct{}
	abandonedAt time.Time
}

// A lease is one holder's time with a hold.
type lease struct {
	*hold
	pool *Pool
	open *twinv1.Open
	// inherited means that an earlier holder abandoned the twin.
	inherited bool
	// settled means that nothing is left for a later holder to check.
	settled bool
	endTurn func()
}

// Lease holds one twin for as long as the stream lives.
func (p *Pool) Lease(stream twinv1.TwinPoolService_LeaseServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetOpen().GetKey() == "" {
		return status.Error(codes.InvalidArgument, "a lease begins with an open request that has a key")
	}
	ctx, oust := context.WithCancelCause(stream.Context())
	defer oust(nil)
	l, err := p.claim(ctx, first.GetOpen(), oust)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer l.end()

	// Receiving apart lets a new holder oust one that has gone quiet.
	requests := make(chan *twinv1.LeaseRequest)
	go func() {
		for request, err := first, error(nil); err == nil; request, err = stream.Recv() {
			select {
			case requests <- request:
			case <-ctx.Done():
			}
		}
		oust(nil)
	}()
	for {
		select {
		case request := <-requests:
			response, err := l.answer(ctx, request, request == first)
			if err == nil {
				err = context.Cause(ctx)
			}
			if err != nil {
				code := codes.Unavailable
				if !l.settled {
					code = codes.DataLoss
				}
				return status.Error(code, err.Error())
			}
			if err := stream.Send(response); err != nil || request.GetRelease() != nil {
				return err
			}
		case <-ctx.Done():
			return status.Error(codes.Aborted, context.Cause(ctx).Error())
		}
	}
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

// answer works under the pool's context, so that a holder's death cannot break the keeper's session.
func (l *lease) answer(ctx context.Context, request *twinv1.LeaseRequest, first bool) (*twinv1.LeaseResponse, error) {
	switch {
	case first && l.inherited:
		return &twinv1.LeaseResponse{Abandoned: true, Notes: l.notes}, nil
	case first:
		return l.start(ctx)
	case request.GetRelease() != nil:
		l.settled = true
		return &twinv1.LeaseResponse{}, nil
	case request.GetNote() != nil:
		l.notes = append(l.notes, request.GetNote().GetData())
		return &twinv1.LeaseResponse{}, nil
	case l.slot == nil:
		return nil, errUnchecked
	case request.GetInspect() != nil:
		if request.GetInspect().GetFence() {
			if err := l.fence(); err != nil {
				return nil, err
			}
		}
		return l.slot.inspect(l.pool.ctx, request.GetInspect())
	case request.GetRewind() != nil && !l.inherited:
		if !l.slot.fenced && l.slot.rewind(l.pool.ctx) == nil {
			return &twinv1.LeaseResponse{Url: l.slot.url}, nil
		}
		l.entry.stock.discard(l.slot)
		l.slot, l.settled = nil, true
		return l.setUp(ctx)
	}
	return nil, errors.New("that request is not allowed on this lease")
}

func (l *lease) start(ctx context.Context) (response *twinv1.LeaseResponse, err error) {
	if l.entry, err = l.pool.use(ctx, l.open.GetDatabase()); err != nil {
		return nil, err
	}
	if template := l.entry.stock.template; len(template.Loaded.Roles) > 0 {
		end, err := l.pool.roles.begin(ctx, template.Name, func() error { return l.pool.cluster.ApplyRoles(l.pool.ctx, template) })
		if err != nil {
			return nil, err
		}
		l.endTurn = end
	}
	return l.setUp(ctx)
}

func (l *lease) setUp(ctx context.Context) (response *twinv1.LeaseResponse, err error) {
	if l.slot, err = l.entry.stock.take(ctx); err != nil {
		return nil, err
	}
	failure, err := l.slot.setUp(l.pool.ctx, l.open)
	if err != nil || failure != nil {
		return &twinv1.LeaseResponse{SetupFailure: failure}, err
	}
	l.settled = false
	return &twinv1.LeaseResponse{Url: l.slot.url}, nil
}

func (l *lease) fence() error {
	l.slot.fenced = true
	return l.pool.cluster.Fence(l.pool.ctx, l.entry.stock.template, l.slot.name)
}

// end frees a settled hold, and leaves any other for the key's next holder.
func (l *lease) end() {
	defer l.endTurn()
	if !l.settled && l.slot != nil && l.fence() != nil {
		// Its holder may still be writing, so no diff of it could be trusted.
		l.entry.stock.discard(l.slot)
		l.slot = nil
	}
	l.pool.mu.Lock()
	if l.settled {
		delete(l.pool.holds, l.open.GetKey())
	}
	l.oust, l.abandonedAt = nil, time.Now()
	close(l.ended)
	l.pool.mu.Unlock()
	if l.settled {
		l.pool.free(l.entry, l.slot)
	}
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
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.holds {
		if h.oust == nil && h.entry != nil && h.abandonedAt.Before(before) {
			entry, slot := h.entry, h.slot
			h.entry, h.slot = nil, nil
			p.work.Go(func() { p.free(entry, slot) })
		}
	}
}
