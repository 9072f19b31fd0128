package stack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
)

const filesBucket = "blobs"

// moveFilesToRegistry migrates a home that has its files in a JetStream object store. The bucket goes
// last, so a move that is cut off starts again.
func moveFilesToRegistry(ctx context.Context, conn *nats.Conn, files *blobs.Store) error {
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	bucket, err := js.ObjectStore(ctx, filesBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil
	}
	var objects []*jetstream.ObjectInfo
	if err == nil {
		objects, err = bucket.List(ctx)
	}
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return fmt.Errorf("list the home's files: %w", err)
	}
	// Without a deadline, the client would allow any read its default of five seconds.
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
	defer cancel()
	for _, object := range objects {
		content, err := bucket.Get(ctx, object.Name)
		if err == nil {
			err = errors.Join(files.Write(ctx, object.Name, content), content.Close())
		}
		if err != nil {
			return fmt.Errorf("move the home's files to its Postgres: %w", err)
		}
	}
	return js.DeleteObjectStore(ctx, filesBucket)
}
