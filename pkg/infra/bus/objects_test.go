package bus

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs/blobstest"
)

func TestTheObjectStoreIsRefilledAndNeverTrusted(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b, durable, content := open(t), blobstest.New(), bytes.Repeat([]byte("bundle"), 300_000)
	digest, err := durable.Put(ctx, content)
	must(t, err)
	withoutPostgres := blobstest.New().Behind(b.Objects())
	for _, damage := range []func() error{
		func() error { return nil },
		func() error { return b.js.DeleteObjectStore(ctx, objectBucket) },
		func() error {
			bucket, err := b.js.ObjectStore(ctx, objectBucket)
			must(t, err)
			_, err = bucket.PutString(ctx, digest, "another bundle")
			return err
		},
	} {
		must(t, damage())
		if got, err := withoutPostgres.Get(ctx, digest); err == nil {
			t.Fatalf("%d bytes came from a store that does not have them", len(got))
		}
		if got, err := durable.Behind(b.Objects()).Get(ctx, digest); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("got %d bytes and the error %v", len(got), err)
		}
		for _, err := withoutPostgres.Get(ctx, digest); err != nil; _, err = withoutPostgres.Get(ctx, digest) {
			must(t, ctx.Err())
		}
	}
}
