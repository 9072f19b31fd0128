// Package blobs keeps bundles and other files in a JetStream object store, named by their content.
// What is read back is checked against its name.
package blobs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
)

// Digest names content.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return spell(sum[:])
}

// DigestOf names the content of a stream.
func DigestOf(r io.Reader) (string, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return spell(h.Sum(nil)), err
}

func spell(sum []byte) string { return "sha256:" + hex.EncodeToString(sum) }

// Encode gives equal messages equal bytes.
func Encode(m proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(m)
}

// A Store is safe for concurrent use.
type Store struct{ objects jetstream.ObjectStore }

// Open creates the bucket if it is missing.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	objects, err := js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: "blobs"})
	if err != nil {
		return nil, fmt.Errorf("open the object store: %w", err)
	}
	return &Store{objects}, nil
}

// Has reports whether the content is stored.
func (s *Store) Has(ctx context.Context, digest string) (bool, error) {
	_, err := s.objects.GetInfo(ctx, digest)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Write stores a stream, and nothing if it does not have the given digest.
func (s *Store) Write(ctx context.Context, digest string, r io.Reader) error {
	// Replacing an object would purge its chunks under a reader.
	if has, err := s.Has(ctx, digest); has || err != nil {
		return err
	}
	if _, err := s.objects.Put(ctx, jetstream.ObjectMeta{Name: digest}, &checked{r, sha256.New(), digest}); err != nil {
		return fmt.Errorf("store %s: %w", digest, err)
	}
	return nil
}

// Reader streams content. A mismatch with the digest is an error in place of io.EOF.
func (s *Store) Reader(ctx context.Context, digest string) (io.ReadCloser, error) {
	// Without a deadline, the client would allow any read its default of five seconds.
	ctx, cancel := context.WithTimeout(ctx, 24*time.Hour)
	object, err := s.objects.Get(ctx, digest)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("fetch %s: %w", digest, err)
	}
	return &reader{checked{object, sha256.New(), digest}, object, cancel}, nil
}

// Put stores bytes and returns their digest.
func (s *Store) Put(ctx context.Context, data []byte) (string, error) {
	digest := Digest(data)
	return digest, s.Write(ctx, digest, bytes.NewReader(data))
}

// Get returns whole content.
func (s *Store) Get(ctx context.Context, digest string) ([]byte, error) {
	r, err := s.Reader(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// PutMessage stores a message and returns its digest.
func (s *Store) PutMessage(ctx context.Context, m proto.Message) (string, error) {
	data, err := Encode(m)
	if err != nil {
		return "", err
	}
	return s.Put(ctx, data)
}

// GetMessage fills m from stored content.
func (s *Store) GetMessage(ctx context.Context, digest string, m proto.Message) error {
	data, err := s.Get(ctx, digest)
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, m)
}

// ErrMismatch means that content does not have the digest that it goes by.
var ErrMismatch = errors.New("the content does not match its digest")

type checked struct {
	source io.Reader
	hash   hash.Hash
	digest string
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	c.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && spell(c.hash.Sum(nil)) != c.digest {
		return n, ErrMismatch
	}
	return n, err
}

type reader struct {
	checked
	object io.Closer
	cancel context.CancelFunc
}

func (r *reader) Close() error {
	defer r.cancel()
	return r.object.Close()
}
