package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/outbound"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
)

const (
	// mostConnections is what one runner may take of a team's database.
	mostConnections = 16
	// A session that has been idle for longer than trustedFor is tried before it is used.
	trustedFor   = time.Second
	connectLimit = 10 * time.Second
	idleLimit    = 30 * time.Minute
)

// databases has a pool for each live URL and each sandbox.
type databases struct {
	mu    sync.Mutex
	byKey map[string]*database
}

type database struct {
	sandbox bool
	url     func(context.Context) (string, error)
	// inUse holds a token for each session that is lent or being cleared.
	inUse chan struct{}

	mu    sync.Mutex
	idle  []idleSession
	timer *time.Timer
}

type idleSession struct {
	conn  *pgtext.Conn
	since time.Time
}

// database resolves a version's live URL with the project's grants. With none, it is a sandbox.
func (r *Runner) database(serving *registryv1.Serving, live string) (*database, error) {
	project := serving.GetProject()
	if missing := r.missing(project, bundle.VariablesIn(live)); len(missing) > 0 {
		return nil, notGranted(project, missing...)
	}
	url, err := outbound.Scope{Lookup: func(name string) string { return r.Grants.Lookup(project, name) }}.Expand(live)
	if err != nil {
		return nil, err
	}
	d, key := &database{url: func(context.Context) (string, error) { return url, nil }}, url
	if url == "" {
		if serving.GetDatabase() == nil {
			return nil, errors.New("it names no live database, and the server has no schema to make a sandbox from; in the project's folder, run: shipyard push")
		}
		request := &twinv1.SandboxRequest{Project: project, Database: serving.GetDatabase()}
		encoded, err := blobs.Encode(request)
		if err != nil {
			return nil, err
		}
		d.sandbox, key, d.url = true, "sandbox "+string(encoded), func(ctx context.Context) (string, error) {
			response, err := r.Twins.Sandbox(ctx, request)
			return response.GetUrl(), err
		}
	}
	all := &r.databases
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey = map[string]*database{}
	}
	if all.byKey[key] == nil {
		d.inUse, d.timer = make(chan struct{}, mostConnections), time.AfterFunc(idleLimit, d.closeIdle)
		all.byKey[key] = d
	}
	return all.byKey[key], nil
}

func (all *databases) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, d := range all.byKey {
		d.closeIdle()
	}
}

func (d *database) closeIdle() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, session := range d.idle {
		session.conn.Close()
	}
	d.idle = nil
}

// take lends a session. It is cleared afterwards, off the caller's time, so nothing passes between callers.
func (d *database) take(ctx context.Context) (conn *pgtext.Conn, done func(), err error) {
	select {
	case d.inUse <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if conn, err = d.session(ctx); err != nil {
		<-d.inUse
		return nil, nil, err
	}
	return conn, func() { go d.giveBack(conn) }, nil
}

func (d *database) session(ctx context.Context) (*pgtext.Conn, error) {
	for {
		d.mu.Lock()
		last := len(d.idle) - 1
		if last < 0 {
			d.mu.Unlock()
			return d.connect(ctx)
		}
		session := d.idle[last]
		d.idle = d.idle[:last]
		d.mu.Unlock()
		if time.Since(session.since) < trustedFor || works(ctx, func(ctx context.Context) error { return session.conn.Script(ctx, "select") }) {
			return session.conn, nil
		}
		session.conn.Close()
	}
}

func works(ctx context.Context, try func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	return try(ctx) == nil
}

func (d *database) connect(ctx context.Context) (*pgtext.Conn, error) {
	url, err := d.url(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectLimit)
	defer cancel()
	conn, err := pgtext.Connect(ctx, url, pgtext.ToolSettings())
	// The URL is a secret, and these errors quote parts of it.
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, fmt.Errorf("the live database refused the connection, with SQLSTATE %s", refused.Code)
	}
	if _, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		return nil, errors.New("the live database's URL is not one of Postgres")
	}
	if err != nil {
		return nil, errors.New("the live database cannot be reached")
	}
	return conn, nil
}

func (d *database) giveBack(conn *pgtext.Conn) {
	defer func() { <-d.inUse }()
	if conn.Closed() || !works(context.Background(), conn.ClearSession) {
		conn.Close()
		d.closeIdle() // What ended one session has often ended them all.
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = append(d.idle, idleSession{conn, time.Now()})
	d.timer.Reset(idleLimit)
}
