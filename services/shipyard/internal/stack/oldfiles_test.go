package stack

import (
	"bytes"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs/blobstest"
)

func TestAHomesObjectStoreMovesWhole(t *testing.T) {
	conn, files := emptyNATS(t), blobstest.New()
	js, _ := jetstream.New(conn)
	bucket, err := js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{Bucket: "blobs"})
	contents := [][]byte{{}, []byte("a manifest"), bytes.Repeat([]byte("a seed "), 500_000)}
	for _, content := range contents {
		if err == nil {
			_, err = bucket.PutBytes(t.Context(), blobs.Digest(content), content)
		}
	}
	if err := errors.Join(
		err,
		moveFilesToRegistry(t.Context(), conn, files),
		moveFilesToRegistry(t.Context(), conn, files),
	); err != nil {
		t.Fatal(err)
	}
	for _, content := range contents {
		if got, err := files.Get(t.Context(), blobs.Digest(content)); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%d bytes became %d: %v", len(content), len(got), err)
		}
	}
	if _, err := js.ObjectStore(t.Context(), "blobs"); !errors.Is(err, jetstream.ErrBucketNotFound) {
		t.Errorf("the bucket gives %v", err)
	}
}
