package livedb_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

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

func TestACheckGetsPastConnectionsThatHaveFallenSilent(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	database := pgtest.URL(t)
	server, err := pgconn.ParseConfig(database)
	must(err)
	front, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer func() { _ = front.Close() }()
	var cut atomic.Int32
	go func() {
		for number := int32(1); ; number++ {
			client, err := front.Accept()
			if err != nil {
				return
			}
			if back, err := net.Dial(pgconn.NetworkAddress(server.Host, server.Port)); err == nil {
				go func() { _, _ = io.Copy(lossy{back, number, &cut}, client); _ = back.Close() }()
				go func() { _, _ = io.Copy(client, back); _ = client.Close() }()
			}
		}
	}()
	through := url.URL{
		Scheme: "postgres", User: url.UserPassword(server.User, server.Password), Host: front.Addr().String(),
		Path: server.Database, RawQuery: "sslmode=disable",
	}
	pool := livedb.New(func(context.Context) (string, error) { return through.String(), nil })
	defer pool.CloseIdle()
	first, done, err := pool.TakeApart(t.Context())
	must(err)
	done()

	cut.Store(3) // The idle session, the driver's request to cancel, and the first attempt at a new one.
	second, done, err := pool.TakeApart(t.Context())
	must(err)
	defer done()
	if second == first {
		t.Fatal("the silent session was lent again")
	}
	must(second.Script(t.Context(), "select"))
}
