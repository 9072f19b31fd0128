// Package registry is the public API and the record of what happened. Its Postgres is the truth: a
// row, its events and its audit entries commit together, and work that the stream has lost is
// queued again.
package registry

import (
	"context"
	"errors"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Results of one gate take its row lock in turn, so more handlers would only add connections.
const handlers = 2

// Config holds the registry's settings and the services that it calls.
type Config struct {
	PostgresURL string
	// Scratch forgets what earlier processes did, where nobody waits for it any more.
	Scratch bool
	// FailuresDir is where the processes of one home share critical failures. It is empty for a registry with no home.
	FailuresDir string
	// StallAfter is how long work may go without progress before the sweeper looks at it.
	StallAfter time.Duration
	// DriftEvery is how often live versions are checked against their databases.
	DriftEvery  time.Duration
	ApprovalTTL time.Duration
	// MaxDeploysPerHour applies to each token name, and to gates without a deploy and to drafting scenarios too.
	MaxDeploysPerHour int
	Keys              attest.Keys
	// DataKeys encrypt conversations and calls. It is asked each time, so that they can be rotated.
	DataKeys  func() ([][32]byte, error)
	Retention Retention
	// Services names those that the platform needs.
	Services []string

	Bus *bus.Bus
	// Audit holds the audit stream. Nothing is published if it is nil.
	Audit      jetstream.JetStream
	Bundler    bundlerv1.BundlerServiceClient
	Pipelines  bundlerv1.PipelineServiceClient
	Router     modelv1.ModelRouterServiceClient
	Runner     runnerv1.RunnerServiceClient
	Images     bundlerv1.ImageServiceClient
	Containers runnerv1.ContainerServiceClient
}

// A Registry implements the public API and handles its events.
type Registry struct {
	registryv1.UnimplementedRegistryServiceServer
	registryv1.UnimplementedVersionServiceServer
	registryv1.UnimplementedRunServiceServer
	registryv1.UnimplementedAccessServiceServer
	registryv1.UnimplementedRecordServiceServer
	registryv1.UnimplementedShipServiceServer
	registryv1.UnimplementedDraftServiceServer
	registryv1.UnimplementedDocumentServiceServer
	registryv1.UnimplementedBlobServiceServer
	registryv1.UnimplementedWorkbenchServiceServer
	registryv1.UnimplementedInsightServiceServer
	registryv1.UnimplementedSessionServiceServer
	Config
	Blobs   *blobs.Store
	queues  *lru.Cache[string, []*gatev1.AttemptQueued]
	plans   *lru.Cache[string, numberedPlan]
	store   *store.Store
	sealer  seal.Sealer
	reading sync.Mutex
	sources *sourceCache
	boards  boardCache
	// autoRun has the project and name of each server that the operator started with.
	autoRun sync.Map
	// These wake the two relays, and those who wait for a gate or a call.
	enqueued, audited     chan struct{}
	gateMoved, callsMoved broadcast
}

// Open connects to Postgres and migrates it.
func Open(ctx context.Context, cfg Config) (*Registry, error) {
	sealer, err := seal.New(cfg.DataKeys)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, cfg.PostgresURL)
	if err != nil {
		return nil, err
	}
	r := &Registry{
		Config:   cfg,
		store:    s,
		Blobs:    blobs.New(store.Files{Queries: s.Queries}),
		sealer:   sealer,
		sources:  newSourceCache(),
		enqueued: make(chan struct{}, 1),
		audited:  make(chan struct{}, 1),
	}
	r.queues, _ = lru.New[string, []*gatev1.AttemptQueued](mostQueues) // It fails only for a size below 1.
	r.plans, _ = lru.New[string, numberedPlan](mostPlans)
	if cfg.Scratch {
		err = errors.Join(s.ForgetEverything(ctx), r.boundCache(ctx))
	} else {
		err = checkDataKey(ctx, s, sealer)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return r, nil
}

// RegisterPublic adds the services that users call. The server must be guarded by package access.
func (r *Registry) RegisterPublic(server grpc.ServiceRegistrar) {
	registryv1.RegisterRegistryServiceServer(server, r)
	registryv1.RegisterVersionServiceServer(server, r)
	registryv1.RegisterRunServiceServer(server, r)
	registryv1.RegisterAccessServiceServer(server, r)
	registryv1.RegisterWorkbenchServiceServer(server, r)
	registryv1.RegisterInsightServiceServer(server, r)
	registryv1.RegisterSessionServiceServer(server, r)
	registryv1.RegisterShipServiceServer(server, r)
	registryv1.RegisterDraftServiceServer(server, r)
	registryv1.RegisterDocumentServiceServer(server, r)
}

// Close ends the registry's connections, once Run has returned.
func (r *Registry) Close() { r.store.Close() }

// Run handles events and does the periodic work, until ctx ends.
func (r *Registry) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bus.Consume(ctx, r.Bus, handlers, r.onBundleBuilt) })
	group.Go(func() error { return bus.Consume(ctx, r.Bus, handlers, r.onAttemptGraded) })
	group.Go(func() error { return bus.Consume(ctx, r.Bus, 2*handlers, r.onGateDecided) })
	group.Go(func() error { return repeat(ctx, "relay the outbox", time.Second, r.enqueued, r.relay) })
	group.Go(func() error { return repeat(ctx, "publish the audit chain", time.Second, r.audited, r.relayAudit) })
	group.Go(func() error {
		return repeat(ctx, "sweep", r.StallAfter/2, nil, func(ctx context.Context) error {
			return errors.Join(r.sweepGates(ctx, r.StallAfter), r.sweepRuns(ctx, r.StallAfter))
		})
	})
	group.Go(func() error { return repeat(ctx, "add up runs", foldEvery, nil, r.store.FoldActivity) })
	group.Go(func() error { return repeat(ctx, "check for drift", r.DriftEvery, nil, r.checkLive) })
	group.Go(func() error {
		return repeat(ctx, "apply retention", min(r.Retention.Every, time.Minute), nil, r.applyRetention)
	})
	return group.Wait()
}
