// Package bustest gives a test a real NATS server of its own, in its process and without a port.
package bustest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bus"
)

// JetStream starts an empty server, which is stopped and removed when the test ends.
func JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	ns.Start()
	t.Cleanup(func() {
		ns.Shutdown()
		ns.WaitForShutdown()
	})
	if !ns.ReadyForConnections(30 * time.Second) {
		t.Fatal("the NATS server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(ns))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	return js
}

// Open starts a server as JetStream does, and returns its bus and its object store.
func Open(t testing.TB) (*bus.Bus, *blobs.Store) {
	t.Helper()
	js := JetStream(t)
	events, err := bus.Open(t.Context(), js)
	if err != nil {
		t.Fatal(err)
	}
	store, err := blobs.Open(t.Context(), js)
	if err != nil {
		t.Fatal(err)
	}
	return events, store
}
