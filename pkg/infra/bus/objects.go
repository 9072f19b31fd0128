package bus

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	objectBucket = "bundles"
	// An object that is too old, too large or has no room is read from Postgres instead.
	objectLife    = 24 * time.Hour
	largestObject = 64 << 20
	objectBytes   = 256 << 20
)

// Objects is a JetStream object store, by digest. It is kept in memory, since Postgres can refill it.
type Objects struct{ js jetstream.JetStream }

// Objects makes no request.
func (b *Bus) Objects() Objects { return Objects{b.js} }

// Get gives up quickly, because a read of an object that has lost a chunk would wait for ever.
func (o Objects) Get(ctx context.Context, digest string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	bucket, err := o.js.ObjectStore(ctx, objectBucket)
	if err != nil {
		return nil, err
	}
	return bucket.GetBytes(ctx, digest)
}

// Put stores an object in the background, and makes the store anew if it was lost.
func (o Objects) Put(digest string, data []byte) {
	if len(data) > largestObject {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		bucket, err := o.js.ObjectStore(ctx, objectBucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			bucket, err = o.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{
				Bucket: objectBucket, Storage: jetstream.MemoryStorage, Replicas: Copies(o.js.Conn()),
				TTL: objectLife, MaxBytes: objectBytes,
			})
		}
		if err == nil {
			_, err = bucket.PutBytes(ctx, digest, data)
		}
		if err != nil {
			slog.Debug("the object store did not take a copy", "digest", digest, "error", err)
		}
	}()
}
