package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

// Embedded keeps each set in one file: a SHA-256 of the rest, then the set.
type Embedded struct {
	Dir    string
	loaded sync.Map // By id.
}

type loaded struct {
	sum [sha256.Size]byte
	Snapshot
}

func (e *Embedded) path(id string) string { return filepath.Join(e.Dir, id+".index") }

// Replace implements Store.
func (e *Embedded) Replace(_ context.Context, id string, set Set) error {
	body := bytes.NewBuffer(make([]byte, sha256.Size))
	if err := gob.NewEncoder(body).Encode(set); err != nil {
		return err
	}
	sum := sha256.Sum256(body.Bytes()[sha256.Size:])
	copy(body.Bytes(), sum[:])
	return renameio.WriteFile(e.path(id), body.Bytes(), 0o600, renameio.WithTempDir(e.Dir))
}

// Open reads the checksum each time, since another process may have replaced the set.
func (e *Embedded) Open(_ context.Context, id string) (Snapshot, error) {
	file, err := os.Open(e.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return Snapshot{}, ErrNotFound
	} else if err != nil {
		return Snapshot{}, err
	}
	defer file.Close()
	var sum [sha256.Size]byte
	if _, err := io.ReadFull(file, sum[:]); err != nil {
		return Snapshot{}, search.ErrDamaged
	}
	if known, ok := e.loaded.Load(id); ok && known.(loaded).sum == sum {
		return known.(loaded).Snapshot, nil
	}
	body, err := io.ReadAll(file)
	if err != nil {
		return Snapshot{}, err
	}
	var set Set
	if sha256.Sum256(body) != sum || gob.NewDecoder(bytes.NewReader(body)).Decode(&set) != nil {
		return Snapshot{}, search.ErrDamaged
	}
	index, err := search.Open(set.Files)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{set.Label, index}
	e.loaded.Store(id, loaded{sum, snapshot})
	return snapshot, nil
}

// Close implements Store.
func (e *Embedded) Close() error { return nil }
