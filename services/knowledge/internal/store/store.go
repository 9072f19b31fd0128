// Package store keeps each pipeline's latest chunks where they can be searched.
package store

import (
	"context"
	"errors"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

var (
	// ErrNotFound means that nothing was stored under the id.
	ErrNotFound = errors.New("nothing is stored")
	// ErrReplaced means that a snapshot's set is gone. A new snapshot has its successor.
	ErrReplaced = errors.New("the documents were replaced during the search")
)

// Set is all of a pipeline's chunks.
type Set struct {
	// Label is the caller's description of the set. It changes together with the chunks.
	Label []byte
	// Files are from search.Freeze.
	Files map[string][]byte
}

// Snapshot searches one set.
type Snapshot struct {
	Label []byte
	search.Searcher
}

// Store is safe for concurrent use, from several processes too. An id is a short name of letters and digits.
type Store interface {
	// Replace switches to a set at once, or leaves the old one.
	Replace(ctx context.Context, id string, set Set) error
	// Open returns the current set. Its searches end when ctx does.
	Open(ctx context.Context, id string) (Snapshot, error)
	Close() error
}
