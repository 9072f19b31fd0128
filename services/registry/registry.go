// Package registry is the public API and the record of what happened. Its Postgres is the truth: a
// row and its event commit together, and work that the stream has lost is queued again.
package registry

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Results of one gate take its row lock in turn, so more handlers would only add connections.
const handlers = 2

// Config holds the registry's settings and the services that it calls.
type Config struct {
	PostgresURL string
	// Scratch forgets the gates of earlier processes, where nobody waits for them any more.
	Scratch bool
	// StallAfter is how long a gate may go without progress before the sweeper looks at it.
	StallAfter time.Duration
	Bus        *bus.Bus
	Blobs      *blobs.Store
	Bundler    bundlerv1.BundlerServiceClient
}

// A Registry implements the public API and handles its events.
type Registry struct {
	registryv1.UnimplementedRegistryServiceServer
	Config
	store *store.Store
	// enqueued wakes the relay, and finished those who watch a gate.
	enqueued chan struct{}
	finished broadcast
}

// Open connects to Postgres and migrates it.
func Open(ctx context.Context, cfg Config) (*Registry, error) {
	s, err := store.Open(ctx, cfg.PostgresURL)
	if err != nil {
		return nil, err
	}
	if cfg.Scratch {
		if err := s.ForgetGates(ctx); err != nil {
			s.Close()
			return nil, err
		}
	}
	return &Registry{Config: cfg, store: s, enqueued: make(chan struct{}, 1)}, nil
}

// Close ends the registry's connections, once Run has returned.
func (r *Registry) Close() { r.store.Close() }

// Run handles events, relays the outbox and sweeps, until ctx ends.
func (r *Registry) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bus.Consume(ctx, r.Bus, handlers, r.onBundleBuilt) })
	group.Go(func() error { return bus.Consume(ctx, r.Bus, handlers, r.onAttemptGraded) })
	group.Go(func() error { return repeat(ctx, "relay the outbox", time.Second, r.enqueued, r.relay) })
	group.Go(func() error { return repeat(ctx, "sweep", r.StallAfter/2, nil, r.sweep) })
	return group.Wait()
}
