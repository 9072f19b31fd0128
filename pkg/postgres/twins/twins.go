// Package twins is the twin pool's client. It keeps its session with each twin open from one lease
// to the next, because a new session costs more than a whole attempt.
package twins

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const idleLimit = time.Minute

// A Client is safe for concurrent use.
type Client struct {
	twinv1.TwinPoolServiceClient
	id string
	mu sync.Mutex
	// idle is in the order of release, and holds no more than mostIdle.
	idle     []idleSession
	mostIdle int
}

type idleSession struct {
	url   string
	conn  *pgtext.Conn
	since time.Time
}

// NewClient starts nothing. It keeps twice as many sessions as it is said to need at once.
func NewClient(api twinv1.TwinPoolServiceClient, atOnce int) *Client {
	return &Client{TwinPoolServiceClient: api, id: rand.Text(), mostIdle: 2 * atOnce}
}

// Close ends the idle sessions.
func (c *Client) Close() { c.closeIdle(time.Now()) }

func (c *Client) closeIdle(before time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > c.mostIdle || len(c.idle) > 0 && !c.idle[0].since.After(before) {
		c.idle[0].conn.Close()
		c.idle = slices.Delete(c.idle, 0, 1)
	}
}

func (c *Client) keep(url string, conn *pgtext.Conn) {
	defer c.closeIdle(time.Now().Add(-idleLimit))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, idleSession{url, conn, time.Now()})
}

// reuse returns nil if there is no session with that twin.
func (c *Client) reuse(url string) (conn *pgtext.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.idle, func(s idleSession) bool { return s.url == url }); i >= 0 {
		conn = c.idle[i].conn
		c.idle = slices.Delete(c.idle, i, i+1)
	}
	return conn
}

// A Twin is one lease. It is for one goroutine at a time.
type Twin struct {
	// Opened is the pool's answer: a URL, an abandoned twin, or a setup that failed.
	Opened *twinv1.LeaseResponse
	client *Client
	stream twinv1.TwinPoolService_LeaseClient
	cancel context.CancelFunc
	conn   *pgtext.Conn
	// notifications has those of the session that the journal does not have yet.
	notifications NotifyTrace
	// ended is the code that the lease ended with.
	ended codes.Code
}

// AttemptKey is the key of an attempt's lease.
func AttemptKey(gateID string, number int32) string { return fmt.Sprintf("%s/%d", gateID, number) }

const checkPrefix = "check/"

// CheckKey makes a key for a lease that only checks a project's files, and grades nothing.
func CheckKey() string { return checkPrefix + rand.Text() }

// IsCheck reports whether a key is a CheckKey.
func IsCheck(key string) bool { return strings.HasPrefix(key, checkPrefix) }

// GateOf is the gate of an AttemptKey.
func GateOf(key string) string { return path.Dir(key) }

// TakenOver reports whether another holder of the key has ended the lease.
func (t *Twin) TakenOver() bool { return t != nil && t.ended == codes.Aborted }

// Cut reports whether the lease lost its pool. The twin may still be whole.
func (t *Twin) Cut() bool { return t != nil && t.ended == codes.Unavailable }

// A LeaseError says why there is no twin.
type LeaseError struct {
	Cause error
	// Passing means that a later try may get one.
	Passing bool
}

func (e *LeaseError) Error() string { return "lease a twin: " + e.Cause.Error() }
func (e *LeaseError) Unwrap() error { return e.Cause }

// Open leases a twin until it is released or abandoned, or ctx ends.
func (c *Client) Open(ctx context.Context, open *twinv1.Open) (*Twin, error) {
	t := &Twin{client: c}
	open.Client = c.id
	ctx, t.cancel = context.WithCancel(ctx)
	var err error
	if t.stream, err = c.Lease(ctx); err == nil {
		t.Opened, err = t.ask(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_Open{Open: open}})
	}
	if err != nil {
		t.cancel()
		return nil, &LeaseError{err, t.Cut() || t.TakenOver() || status.Code(err) == codes.Unavailable}
	}
	return t, nil
}

func (t *Twin) ask(request *twinv1.LeaseRequest) (*twinv1.LeaseResponse, error) {
	// After io.EOF, receiving gives the reason.
	if err := t.stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	response, err := t.stream.Recv()
	if err != nil {
		t.ended = cmp.Or(t.ended, status.Code(err))
		return nil, errors.New(status.Convert(err).Message())
	}
	return response, nil
}

// Conn returns the lease's one session. A session that is lost is not replaced.
func (t *Twin) Conn(ctx context.Context) (*pgtext.Conn, error) {
	if t.conn != nil {
		return t.conn, nil
	}
	url := t.Opened.GetUrl()
	if url == "" { // To pgx it would mean this machine's own Postgres.
		return nil, errors.New("this lease has no twin to write to")
	}
	var err error
	if t.conn = t.client.reuse(url); t.conn == nil {
		t.conn, err = pgtext.ConnectForTools(ctx, url, NotifyTracing())
	}
	if err == nil {
		t.conn.OnNotice = t.notifications.Hear
	}
	return t.conn, err
}

// lost means that the server may still be running a statement of this holder's.
func (t *Twin) lost() bool { return t.conn != nil && t.conn.Closed() }

// Inspect reads the diff, and runs queries that see every row.
func (t *Twin) Inspect(request *twinv1.Inspect) (*twinv1.LeaseResponse, error) {
	request.Fence = request.GetFence() || t.lost()
	return t.ask(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_Inspect{Inspect: request}})
}

// TrySetups returns the failures among some setups, and leaves the twin as it was.
func (t *Twin) TrySetups(setups []*twinv1.Setup) ([]*twinv1.SetupFailure, error) {
	response, err := t.ask(
		&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_TrySetups{TrySetups: &twinv1.TrySetups{Setups: setups}}},
	)
	return response.GetFailedSetups(), err
}

// Note leaves evidence for whoever inherits the twin.
func (t *Twin) Note(data []byte) error {
	_, err := t.ask(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_Note{Note: &twinv1.Note{Data: data}}})
	return err
}

// SetClock lets the twin's clock run on from a time in RFC 3339.
func (t *Twin) SetClock(now string) error {
	_, err := t.ask(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_SetClock{SetClock: &twinv1.SetClock{Now: now}}})
	return err
}

// Rewind puts the twin back as it was after setup.
func (t *Twin) Rewind(ctx context.Context) error {
	err := t.endSession(ctx)
	if err == nil {
		t.Opened, err = t.ask(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_Rewind{Rewind: &twinv1.Rewind{}}})
	}
	if failure := t.Opened.GetSetupFailure(); failure != nil {
		return errors.New(failure.GetMessage())
	}
	return err
}

// Release says that nothing on the twin is needed any more. If the pool does not hear it, the twin
// counts as abandoned, which is safe.
func (t *Twin) Release(ctx context.Context) {
	defer t.Abandon()
	if t.endSession(ctx) == nil {
		_, _ = t.ask(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_Release{Release: &twinv1.Release{}}})
		_, _ = t.stream.Recv() // The stream ends once the twin is reset, and so free for this client's next lease.
	}
}

// Abandon ends the lease and leaves the twin for the next holder of its key. After Release it does nothing.
func (t *Twin) Abandon() {
	if t.conn != nil {
		t.conn.Close()
	}
	t.cancel()
}

// endSession clears the session and keeps it, or else has the pool shut it out.
func (t *Twin) endSession(ctx context.Context) error {
	if t.conn == nil {
		return nil
	}
	if err := t.conn.ClearSession(ctx); err != nil {
		t.conn.Close()
		_, err := t.Inspect(&twinv1.Inspect{})
		t.conn = nil
		return err
	}
	t.client.keep(t.Opened.GetUrl(), t.conn)
	t.conn = nil
	return nil
}
