// Package files takes uploads from users, and serves stored files to the other services.
package files

import (
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service keeps files by their digests.
type Service struct {
	Store *store.Store
	Blobs *blobs.Store
	// Scratch is set for a registry that serves one command.
	Scratch bool

	reading sync.Mutex
}
