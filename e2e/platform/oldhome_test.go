package platform

import (
	"errors"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// The first release kept a home's files in a JetStream object store, by digest.
func TestAHomeWithItsBundlesInAnObjectStoreOpensWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.want("deploy teller", 0)
	w.write(file("blocks/tone.md", "Be brief."), file("schema.sql", schema, "-- "+strings.Repeat("a long comment ", 200_000)))
	w.want("deploy teller", 0)
	rows, _ := w.Records(t).Query(t.Context(), `with gone as (delete from blobs returning *)
		select digest, head || coalesce((select string_agg(data, '' order by number) from blob_chunks c where c.upload = gone.upload), '') from gone`)
	files, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Digest  string
		Content []byte
	}])
	must := func(errs ...error) {
		if t.Helper(); errors.Join(errs...) != nil {
			t.Fatal(errs)
		}
	}
	must(err, w.Signal(syscall.SIGTERM))

	store, err := server.NewServer(
		&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: filepath.Join(w.Home, "nats")},
	)
	must(err)
	store.Start()
	store.ReadyForConnections(time.Minute)
	conn, err := nats.Connect("", nats.InProcessServer(store))
	must(err)
	js, _ := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	bucket, err := js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{Bucket: "blobs"})
	must(err)
	for _, f := range files {
		_, err := bucket.PutBytes(t.Context(), f.Digest, f.Content)
		must(err)
	}
	conn.Close()
	store.Shutdown()
	store.WaitForShutdown()

	w.Start()
	w.api = w.API(t, harness.AdminToken)
	var moved int
	if must(w.Records(t).QueryRow(t.Context(), "select count(*) from blobs").Scan(&moved)); moved != len(files) {
		t.Errorf("Postgres has %d of %d files", moved, len(files))
	}
	wantText(t, w.say("", "hi").Done.GetReply(), "Be brief.")
	w.want("rollback teller", 0)
	wantText(t, w.say("", "hi").Done.GetReply(), "Be kind.")
}
