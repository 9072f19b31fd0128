package twinpool

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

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
	if wanted := first.GetOpen().GetTwins(); wanted != "" && wanted != p.ID() {
		return status.Error(
			codes.FailedPrecondition,
			"the Postgres that held this gate's twins is gone, and with it what was done on them",
		)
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
				if _, unreachable := errors.AsType[*pgconn.ConnectError](err); errors.Is(err, errTakenOver) {
					code = codes.Aborted
				} else if !l.settled && p.ctx.Err() == nil && !unreachable {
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

// answer works under the pool's context, so that a holder's death cannot break the keeper's session.
func (l *lease) answer(ctx context.Context, request *twinv1.LeaseRequest, first bool) (*twinv1.LeaseResponse, error) {
	switch {
	case first && l.inherited:
		return &twinv1.LeaseResponse{Abandoned: true, Notes: l.notes}, l.takeTurn(ctx)
	case first:
		return l.start(ctx)
	case request.GetRelease() != nil:
		l.settled = true
		if l.slot == nil {
			return &twinv1.LeaseResponse{}, l.pool.cluster.ForgetUnchecked(l.pool.ctx, l.open.GetKey())
		}
		return &twinv1.LeaseResponse{}, nil
	case l.slot == nil:
		return nil, errUnchecked
	case request.GetNote() != nil:
		l.notes = append(l.notes, request.GetNote().GetData())
		return &twinv1.LeaseResponse{}, l.slot.note(l.pool.ctx, request.GetNote().GetData())
	case request.GetSetClock() != nil && !l.inherited:
		return &twinv1.LeaseResponse{}, l.slot.startClock(l.pool.ctx, request.GetSetClock().GetNow())
	case request.GetTrySetups() != nil && !l.inherited && len(l.open.GetSetup()) == 0:
		return l.slot.trySetups(l.pool.ctx, request.GetTrySetups().GetSetups())
	case request.GetInspect() != nil:
		if request.GetInspect().GetFence() || l.inherited {
			if err := l.entry.stock.fence(l.slot); err != nil {
				return nil, err
			}
		}
		return l.slot.inspect(l.pool.ctx, request.GetInspect())
	case request.GetRewind() != nil && (!l.inherited || len(l.notes) > 0):
		return l.rewind(ctx)
	}
	return nil, errors.New("that request is not allowed on this lease")
}

// rewind takes a new slot if this one cannot be undone. The notes are stored meanwhile, since they may be all the evidence.
func (l *lease) rewind(ctx context.Context) (*twinv1.LeaseResponse, error) {
	if !l.inherited && !l.slot.fenced && l.slot.rewind(l.pool.ctx) == nil {
		return &twinv1.LeaseResponse{Url: l.slot.url}, nil
	}
	noted := len(l.notes) > 0
	if noted {
		if err := l.pool.cluster.MarkUnchecked(l.pool.ctx, l.open.GetKey(), l.notes); err != nil {
			return nil, err
		}
	}
	l.entry.stock.discard(l.slot)
	l.slot, l.settled, l.inherited = nil, !noted, false
	response, err := l.setUp(ctx)
	if noted && err == nil {
		err = l.pool.cluster.ForgetUnchecked(l.pool.ctx, l.open.GetKey())
	}
	return response, err
}

func (l *lease) start(ctx context.Context) (response *twinv1.LeaseResponse, err error) {
	if l.entry, err = l.pool.useFresh(ctx, l.open); err != nil {
		return nil, err
	}
	if err := l.takeTurn(ctx); err != nil {
		return nil, err
	}
	return l.setUp(ctx)
}

func (l *lease) takeTurn(ctx context.Context) error {
	if l.entry == nil {
		return nil
	}
	end, err := l.pool.takeTurn(ctx, l.entry.stock.template)
	if err == nil {
		l.endTurn = end
	}
	return err
}

func (l *lease) setUp(ctx context.Context) (response *twinv1.LeaseResponse, err error) {
	for tries := 0; ; tries++ {
		if l.slot, err = l.entry.stock.take(ctx, l.open.GetClient()); err == nil && l.open.GetUnused() {
			l.slot, err = l.entry.stock.renew(l.slot)
		}
		if err != nil {
			return nil, err
		}
		failure, err := l.slot.setUp(l.pool.ctx, l.open, l.notes)
		if err != nil && !l.slot.connected() && tries < l.pool.cfg.MaxTwins {
			l.entry.stock.discard(l.slot) // Postgres may have restarted under every idle slot.
			continue
		}
		if err != nil || failure != nil {
			return &twinv1.LeaseResponse{SetupFailure: failure}, err
		}
		l.settled = false
		return &twinv1.LeaseResponse{Url: l.slot.url}, nil
	}
}

// end frees a settled hold, and leaves any other for the key's next holder.
func (l *lease) end() {
	defer l.endTurn()
	if !l.settled && l.slot != nil {
		l.entry.stock.park(l.slot)
	}
	l.pool.letGo(l.open.GetKey(), l.hold, l.settled)
	if l.settled {
		l.pool.free(l.entry, l.slot)
	}
}
