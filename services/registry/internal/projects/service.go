// Package projects keeps each project's files, and lays over them what was edited or put through the API.
package projects

import (
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Config holds what a Service calls.
type Config struct {
	Store     *store.Store
	Blobs     *blobs.Store
	Bundler   bundlerv1.BundlerServiceClient
	Pipelines bundlerv1.PipelineServiceClient
}

// A Service caches what follows from the digest of a project's files.
type Service struct {
	Config
	sources *sourceCache
	// changingDocuments keeps two changes that are each valid from being stored unchecked together.
	changingDocuments sync.Mutex
}

// New starts nothing.
func New(cfg Config) *Service { return &Service{Config: cfg, sources: newSourceCache()} }
