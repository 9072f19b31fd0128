// Package relay stands between a team's program and its twin. It knows whether the program is at work
// there, names the call that each transaction belongs to, and holds statements back between attempts.
package relay

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Relay is safe for concurrent use. It starts open.
type Relay struct {
	// URL is the twin's, as the program must give it.
	URL *url.URL

	followsClock atomic.Bool

	mu sync.Mutex
	// opened wakes the sessions that are held back.
	opened   *sync.Cond
	shut     bool
	call     int32
	sessions map[*session]bool
	state    State
	notified map[int32][]string
	words    map[string]bool
	// onLate is set once it is retired.
	onLate func()
}

// A State is what the program is doing at one moment.
type State struct {
	// Connections are open now. Busy counts those with a statement or a transaction under way.
	Connections, Busy int
	// Begun counts all transactions so far.
	Begun int64
	// Changed is when a connection last opened or closed, and zero if none ever has.
	Changed time.Time
}

// Serve relays a listener's connections to a database until ctx ends.
func Serve(ctx context.Context, listener net.Listener, database string) (*Relay, error) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	cfg, err := pgconn.ParseConfig(database)
	if err != nil {
		return nil, err
	}
	r := &Relay{sessions: map[*session]bool{}, URL: &url.URL{
		Scheme: "postgresql", User: url.UserPassword(cfg.User, cfg.Password), Host: listener.Addr().String(),
		Path: "/" + cfg.Database, RawQuery: "sslmode=disable",
	}}
	r.opened = sync.NewCond(&r.mu)
	context.AfterFunc(ctx, func() { r.Open(0) })
	network, address := pgconn.NetworkAddress(cfg.Host, cfg.Port)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			s := &session{Relay: r, ctx: ctx, near: near, fromNear: bufio.NewReader(near)}
			r.note(s, true)
			go func() {
				defer r.note(s, false)
				if !s.turnAway() {
					s.run(network, address)
				}
			}()
		}
	}()
	return r, nil
}

func (r *Relay) note(s *session, open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions[s], r.state.Changed = true, time.Now(); !open {
		delete(r.sessions, s)
	}
}

// Retire lets no new connection through, and reports each one that speaks as a client of Postgres.
func (r *Relay) Retire(report func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onLate = report
}

// turnAway does nothing unless the relay is retired.
func (s *session) turnAway() bool {
	s.mu.Lock()
	report := s.onLate
	s.mu.Unlock()
	if report == nil {
		return false
	}
	defer s.near.Close()
	defer context.AfterFunc(s.ctx, func() { _ = s.near.Close() })()
	if s.forwardStartup(io.Discard) == nil {
		report()
	}
	return true
}

// Open lets statements through. The transactions that begin from now on are that call's; 0 is no call.
func (r *Relay) Open(call int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shut, r.call = false, call
	r.opened.Broadcast()
}

// Shut holds back all further statements, unless one is under way, and reports whether it did.
func (r *Relay) Shut() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shut = r.now().Busy == 0
	return r.shut
}

// State says what the program is doing.
func (r *Relay) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now()
}

func (r *Relay) now() State {
	state := r.state
	for s := range r.sessions {
		if state.Connections++; s.busy() {
			state.Busy++
		}
	}
	return state
}

// TakeNotified returns, by call, the channels that NOTIFY statements have reached since it was last called.
func (r *Relay) TakeNotified() (channels map[int32][]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	channels, r.notified = r.notified, nil
	return channels
}
