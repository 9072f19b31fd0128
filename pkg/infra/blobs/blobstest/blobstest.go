// Package blobstest gives a test a file store in its own memory.
package blobstest

import (
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
)

// New returns an empty store.
func New() *blobs.Store { return blobs.New(&memory{}) }

type memory struct{ files sync.Map }

func (m *memory) Has(_ context.Context, digest string) (bool, error) {
	_, has := m.files.Load(digest)
	return has, nil
}

func (m *memory) Write(_ context.Context, digest string, r io.Reader) error {
	data, err := io.ReadAll(r)
	if err == nil {
		m.files.Store(digest, data)
	}
	return err
}

func (m *memory) Chunk(_ context.Context, digest string, _ int32) ([]byte, bool, error) {
	if data, has := m.files.Load(digest); has {
		return data.([]byte), true, nil
	}
	return nil, false, fs.ErrNotExist
}
