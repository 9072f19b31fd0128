package livedb

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// sparePause is the time between two uses of the spare session, and how long it has to answer.
	sparePause = 250 * time.Millisecond
	// busyFor outlasts trustedFor, after which a session that was cut off while idle is not lent.
	busyFor = 2 * trustedFor
)

// places limits the sessions that are lent.
type places struct {
	// taken holds a token for each session that is lent or being cleared.
	taken chan struct{}
	// replaced is closed once the pool has new places.
	replaced chan struct{}
	// busy says that more than half were taken since watch last looked.
	busy, watched atomic.Bool
}

func newPlaces() *places {
	return &places{taken: make(chan struct{}, mostConnections), replaced: make(chan struct{})}
}

func (s *places) mostlyTaken() bool { return len(s.taken) > mostConnections/2 }

// awaitPlace takes a place, and returns the places that it is one of.
func (p *Pool) awaitPlace(ctx context.Context) (*places, error) {
	for {
		now := p.places.Load()
		select {
		case now.taken <- struct{}{}:
			if now.mostlyTaken() {
				if now.busy.Store(true); !now.watched.Swap(true) {
					go p.watch(now)
				}
			}
			return now, nil
		case <-now.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// watch gives a busy pool new places if its sessions are cut off. Such a session looks like one with a slow
// statement, so it keeps a spare one that runs none. The calls on the old sessions are left to end by
// themselves, since one that has sent a payment may yet commit.
func (p *Pool) watch(old *places) {
	var spare *pgtext.Conn
	for until := time.Now().Add(busyFor); time.Now().Before(until); time.Sleep(sparePause) {
		if old.busy.Swap(false) || old.mostlyTaken() {
			until = time.Now().Add(busyFor)
		}
		switch {
		case spare == nil || spare.Closed():
			spare, _ = p.connect(context.Background()) // The calls report why it fails.
		case p.cutOff(spare):
			p.CloseIdle()
			p.places.Store(newPlaces())
			close(old.replaced)
			spare.Close()
			return
		}
	}
	if old.watched.Store(false); spare != nil {
		spare.Close()
	}
}

// cutOff reports whether a session is lost, or stays silent while a newer one is answered. A database or a
// pooler that is only busy answers the older one first.
func (p *Pool) cutOff(spare *pgtext.Conn) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer time.AfterFunc(sparePause, func() {
		for ; ctx.Err() == nil; time.Sleep(sparePause) {
			if newer, err := p.connectEagerly(ctx); err == nil {
				newer.Close()
				time.AfterFunc(sparePause, cancel)
				return
			}
		}
	}).Stop()
	err := spare.Script(ctx, "select")
	_, answered := errors.AsType[*pgconn.PgError](err)
	return err != nil && !answered
}
