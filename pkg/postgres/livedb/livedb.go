// Package livedb lends sessions of a live database to tool calls.
package livedb

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const (
	// mostConnections is what one pool may take of a team's database.
	mostConnections = 16
	// A session that has been idle for longer than trustedFor is tried before it is used.
	trustedFor   = time.Second
	tryLimit     = time.Second
	connectLimit = 10 * time.Second
	idleLimit    = 30 * time.Minute
)

// RetryPause is how soon a database that did not answer should be tried again.
const RetryPause = 500 * time.Millisecond

// ErrBadURL is a failure that waiting cannot mend.
var ErrBadURL = errors.New("the live database's URL is not one of Postgres")

// A Pool is safe for concurrent use. Its errors never quote the URL.
type Pool struct {
	url func(context.Context) (string, error)
	// places is replaced when the sessions that have them are found to be cut off.
	places atomic.Pointer[places]

	mu    sync.Mutex
	idle  []idleSession
	timer *time.Timer
}

type idleSession struct {
	conn  *pgtext.Conn
	since time.Time
}

// New connects to nothing yet. It asks for the URL before each connection.
func New(url func(context.Context) (string, error)) *Pool {
	p := &Pool{url: url}
	p.places.Store(newPlaces())
	p.timer = time.AfterFunc(idleLimit, p.CloseIdle)
	return p
}

// CloseIdle ends the sessions that are not lent. The pool stays usable.
func (p *Pool) CloseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, session := range p.idle {
		session.conn.Close()
	}
	p.idle = nil
}

// Take lends a session. It is cleared with its commit, or else afterwards, so nothing passes between callers.
func (p *Pool) Take(ctx context.Context) (conn *pgtext.Conn, done func(), err error) {
	place, err := p.awaitPlace(ctx)
	if err != nil {
		return nil, nil, err
	}
	if conn = p.reuse(ctx, trustedFor); conn == nil {
		conn, err = p.connectEagerly(ctx)
	}
	if err != nil {
		<-place.taken
		return nil, nil, err
	}
	release := func() {
		p.giveBack(conn)
		<-place.taken
	}
	return conn, func() {
		if conn.Cleared() {
			release()
		} else {
			go release()
		}
	}, nil
}

// TakeApart lends a session without waiting behind the calls, so that a busy database is not taken for a
// dead one. It is for the few checks of Shipyard's own, and the session has just answered.
func (p *Pool) TakeApart(ctx context.Context) (conn *pgtext.Conn, done func(), err error) {
	if conn = p.reuse(ctx, 0); conn == nil {
		conn, err = p.connectEagerly(ctx)
	}
	return conn, func() { p.giveBack(conn) }, err
}

// reuse returns an idle session, or nil. It tries one that has been idle for longer than trusted.
func (p *Pool) reuse(ctx context.Context, trusted time.Duration) *pgtext.Conn {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		return nil
	}
	session := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	if time.Since(session.since) < trusted || answers(ctx, session.conn) {
		return session.conn
	}
	session.conn.Close()
	p.CloseIdle() // The others have been idle for longer still.
	return nil
}

// connectEagerly makes a further attempt each second. One that began while packets were lost may wait long
// after the database is back.
func (p *Pool) connectEagerly(ctx context.Context) (*pgtext.Conn, error) {
	type outcome struct {
		conn *pgtext.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first, returned := make(chan outcome), make(chan struct{})
	defer close(returned)
	for {
		go func() {
			conn, err := p.connect(ctx)
			select {
			case first <- outcome{conn, err}:
			case <-returned:
				if err == nil {
					conn.Close()
				}
			}
		}()
		select {
		case got := <-first:
			return got.conn, got.err
		case <-time.After(tryLimit):
		}
	}
}

// answers is impatient, since all that a wrong no costs is a new connection.
func answers(ctx context.Context, conn *pgtext.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, tryLimit)
	defer cancel()
	return conn.Script(ctx, "select") == nil
}

func works(ctx context.Context, try func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	return try(ctx) == nil
}

func (p *Pool) connect(ctx context.Context) (*pgtext.Conn, error) {
	url, err := p.url(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	conn, err := pgtext.ConnectForTools(ctx, url, nil)
	// The URL is a secret, and these errors quote parts of it.
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, fmt.Errorf("the live database refused the connection or its options, with SQLSTATE %s", refused.Code)
	}
	if _, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		return nil, ErrBadURL
	}
	if err != nil {
		return nil, errors.New("the live database cannot be reached")
	}
	return conn, nil
}

func (p *Pool) giveBack(conn *pgtext.Conn) {
	if conn.Closed() || !conn.Cleared() && !works(context.Background(), conn.ClearSession) {
		conn.Close()
		p.CloseIdle() // What ended one session has often ended them all.
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idleSession{conn, time.Now()})
	p.timer.Reset(idleLimit)
}
