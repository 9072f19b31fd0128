package livedb_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

// A lossy connection drops what is written to it, if its number is not above cut.
type lossy struct {
	io.Writer
	number int32
	cut    *atomic.Int32
}

func (l lossy) Write(data []byte) (int, error) {
	if l.number <= l.cut.Load() {
		return len(data), nil
	}
	return l.Writer.Write(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lossyPool reaches Postgres over lossy connections, and counts them.
func lossyPool(t *testing.T) (_ *livedb.Pool, made, cut *atomic.Int32) {
	server, err := pgconn.ParseConfig(pgtest.URL(t))
	must(t, err)
	front, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = front.Close() })
	made, cut = &atomic.Int32{}, &atomic.Int32{}
	go func() {
		for {
			client, err := front.Accept()
			if err != nil {
				return
			}
			number := made.Add(1)
			if back, err := net.Dial(pgconn.NetworkAddress(server.Host, server.Port)); err == nil {
				go func() { _, _ = io.Copy(lossy{back, number, cut}, client); _ = back.Close() }()
				go func() { _, _ = io.Copy(client, back); _ = client.Close() }()
			}
		}
	}()
	through := url.URL{
		Scheme: "postgres", User: url.UserPassword(server.User, server.Password), Host: front.Addr().String(),
		Path: server.Database, RawQuery: "sslmode=disable",
	}
	pool := livedb.New(func(context.Context) (string, error) { return through.String(), nil })
	t.Cleanup(pool.CloseIdle)
	return pool, made, cut
}

func TestACallDoesNotWaitForSessionsThatAreCutOff(t *testing.T) {
	t.Parallel()
	pool, made, cut := lossyPool(t)
	take := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		conn, done, err := pool.Take(ctx)
		if err != nil {
			return err
		}
		t.Cleanup(func() { conn.Close(); done() })
		return conn.Script(ctx, "begin")
	}
	for range 16 {
		must(t, take(time.Minute))
	}
	if err := take(2 * time.Second); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a call did not wait for 16 that are only slow: %v", err)
	}
	cut.Store(made.Load())
	must(t, take(time.Minute)) // None of the 16 is ever given back.
}

func TestAFullPoolerIsNotTakenForACut(t *testing.T) {
	t.Parallel()
	through := pgtest.Pooler(t, pgtest.URL(t), false)
	pool := livedb.New(func(context.Context) (string, error) { return through, nil })
	t.Cleanup(pool.CloseIdle)
	var lent atomic.Int32
	var all sync.WaitGroup
	for range 32 {
		all.Go(func() {
			conn, done, err := pool.Take(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			defer done()
			defer lent.Add(-1)
			if n := lent.Add(1); n > 16 {
				t.Errorf("%d sessions are lent", n)
			}
			if err := conn.Script(t.Context(), "select pg_sleep(1.5)"); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func TestACheckGetsPastConnectionsThatHaveFallenSilent(t *testing.T) {
	pool, _, cut := lossyPool(t)
	first, done, err := pool.TakeApart(t.Context())
	must(t, err)
	done()

	cut.Store(3) // The idle session, the driver's request to cancel, and the first attempt at a new one.
	second, done, err := pool.TakeApart(t.Context())
	must(t, err)
	defer done()
	if second == first {
		t.Fatal("the silent session was lent again")
	}
	must(t, second.Script(t.Context(), "select"))
}
