// Package blobs keeps bundles and other files, named by their content. What is written or read back
// is checked against its name.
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

// ChunkBytes is the size of the pieces that content travels and is kept in.
const ChunkBytes = 1 << 20

// A Keeper holds the content.
type Keeper interface {
	Has(ctx context.Context, digest string) (bool, error)
	// Write keeps nothing if r ends in an error.
	Write(ctx context.Context, digest string, r io.Reader) error
	// Chunk returns one piece, counted from 0.
	Chunk(ctx context.Context, digest string, number int32) (data []byte, last bool, err error)
}

// Copies are nearer than the keeper, and may be lost at any time.
type Copies interface {
	Get(ctx context.Context, digest string) ([]byte, error)
	Put(digest string, data []byte)
}

// A Store is safe for concurrent use.
type Store struct {
	keeper Keeper
	copies Copies
}

// New starts nothing.
func New(keeper Keeper) *Store { return &Store{keeper: keeper} }

// Behind gives a store whose Get tries the copies first, and refills them.
func (s *Store) Behind(copies Copies) *Store { return &Store{s.keeper, copies} }

// Has reports whether the content is stored.
func (s *Store) Has(ctx context.Context, digest string) (bool, error) {
	return s.keeper.Has(ctx, digest)
}

// Write stores a stream, and nothing if it does not have the given digest.
func (s *Store) Write(ctx context.Context, digest string, r io.Reader) error {
	has, err := s.Has(ctx, digest)
	if !has && err == nil {
		err = s.keeper.Write(ctx, digest, &checked{r, sha256.New(), digest})
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", digest, err)
	}
	return nil
}

// Reader streams content. A mismatch with the digest is an error in place of io.EOF.
func (s *Store) Reader(ctx context.Context, digest string) (io.ReadCloser, error) {
	number, last := int32(0), false
	next := func() (data []byte, err error) {
		if last {
			return nil, io.EOF
		}
		if data, last, err = s.keeper.Chunk(ctx, digest, number); err != nil {
			return nil, fmt.Errorf("fetch %s: %w", digest, err)
		}
		number++
		return data, nil
	}
	first, err := next()
	return io.NopCloser(&checked{&Chunks{Rest: first, Next: next}, sha256.New(), digest}), err
}

// Chunks reads pieces as one stream.
type Chunks struct {
	Rest []byte
	// Next gives io.EOF after the last piece.
	Next func() ([]byte, error)
}

func (c *Chunks) Read(p []byte) (n int, err error) {
	for len(c.Rest) == 0 {
		if c.Rest, err = c.Next(); err != nil {
			return 0, err
		}
	}
	n = copy(p, c.Rest)
	c.Rest = c.Rest[n:]
	return n, nil
}

// Split cuts a stream into one or more chunks.
func Split(r io.Reader, take func(number int32, chunk []byte) error) error {
	for number := int32(0); ; number++ {
		chunk, err := io.ReadAll(io.LimitReader(r, ChunkBytes))
		if err == nil && (len(chunk) > 0 || number == 0) {
			err = take(number, chunk)
		}
		if err != nil || len(chunk) < ChunkBytes {
			return err
		}
	}
}

// Put stores bytes and returns their digest.
func (s *Store) Put(ctx context.Context, data []byte) (string, error) {
	digest := Digest(data)
	return digest, s.Write(ctx, digest, bytes.NewReader(data))
}

// Get returns whole content.
func (s *Store) Get(ctx context.Context, digest string) ([]byte, error) {
	if s.copies != nil {
		if data, err := s.copies.Get(ctx, digest); err == nil && Digest(data) == digest {
			return data, nil
		}
	}
	r, err := s.Reader(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err == nil && s.copies != nil {
		s.copies.Put(digest, data)
	}
	return data, err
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
