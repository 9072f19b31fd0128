// Package registry is the public API and the record of what happened. Its Postgres is the truth: a
// row, its events and its audit entries commit together, and work that the stream has lost is
// queued again.
package registry

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/auditlog"
	"github.com/shipyard-dev/shipyard/services/registry/internal/auth"
	"github.com/shipyard-dev/shipyard/services/registry/internal/files"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/idempotency"
	"github.com/shipyard-dev/shipyard/services/registry/internal/insights"
	"github.com/shipyard-dev/shipyard/services/registry/internal/notify"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/retention"
	"github.com/shipyard-dev/shipyard/services/registry/internal/runs"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/servers"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/versions"
	"github.com/shipyard-dev/shipyard/services/registry/internal/workbench"
)

// Events of one gate take its row lock in turn, so more handlers would only add connections. Passes need none
// while they wait for their batch.
const handlers, passesAtOnce = 2, 256

// foldEvery is how often runs are added to the sums of activity.
const foldEvery = 5 * time.Second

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
	DataKeys      func() ([][32]byte, error)
	Retention     Retention
	SignIn        signin.Config
	Notifications Notifications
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

// Retention says how long things are kept.
type Retention = retention.Policy

// AutoRunner is the operator's way to start servers.
type AutoRunner = servers.AutoRunner

// NewSecret makes a token's secret.
func NewSecret() string { return auth.NewSecret() }

// These names let one struct embed every part.
type (
	auditlogService  = auditlog.Service
	authService      = auth.Service
	filesService     = files.Service
	gatesService     = gates.Service
	insightsService  = insights.Service
	notifyService    = notify.Service
	projectsService  = projects.Service
	runsService      = runs.Service
	serversService   = servers.Service
	versionsService  = versions.Service
	workbenchService = workbench.Service
)

// A Registry joins its parts into the gRPC services, each of which has methods of several parts.
type Registry struct {
	*auditlogService
	*authService
	*filesService
	*gatesService
	*insightsService
	*notifyService
	*projectsService
	*runsService
	*serversService
	*versionsService
	*workbenchService

	// With these in place of the Unimplemented types, a method that no part has does not compile.
	registryv1.UnsafeRegistryServiceServer
	registryv1.UnsafeVersionServiceServer
	registryv1.UnsafeRunServiceServer
	registryv1.UnsafeAccessServiceServer
	registryv1.UnsafeRecordServiceServer
	registryv1.UnsafeShipServiceServer
	registryv1.UnsafeDraftServiceServer
	registryv1.UnsafeDocumentServiceServer
	registryv1.UnsafeBlobServiceServer
	registryv1.UnsafeWorkbenchServiceServer
	registryv1.UnsafeInsightServiceServer
	registryv1.UnsafeSessionServiceServer

	cfg    Config
	Blobs  *blobs.Store
	store  *store.Store
	sealer seal.Sealer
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
	r := assemble(cfg, s, sealer)
	if cfg.Scratch {
		err = errors.Join(s.ForgetEverything(ctx), r.BoundCache(ctx))
	} else {
		err = checkDataKey(ctx, s, sealer)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return r, nil
}

// assemble gives each part what it needs. A part calls only those that are made before it.
func assemble(cfg Config, s *store.Store, sealer seal.Sealer) *Registry {
	r := &Registry{cfg: cfg, Blobs: blobs.New(store.Files{Queries: s.Queries}), store: s, sealer: sealer}
	requests := idempotency.Requests{Store: s, Sealer: sealer}
	r.authService = &auth.Service{Store: s, Sealer: sealer, Provider: signin.New(cfg.SignIn)}
	r.notifyService = &notify.Service{Config: cfg.Notifications, Store: s, Router: cfg.Router}
	if len(cfg.Notifications.Destinations) > 0 && !cfg.Scratch {
		s.OnAudit = r.OnAudit
	}
	r.auditlogService = &auditlog.Service{Store: s, Streams: cfg.Audit, MaxAge: cfg.Retention.Stream}
	r.filesService = &files.Service{Store: s, Blobs: r.Blobs, Scratch: cfg.Scratch}
	r.insightsService = insights.New(s, cfg.Router, cfg.Runner)
	r.runsService = &runs.Service{
		Store: s, Blobs: r.Blobs, Sealer: sealer, Requests: requests, Runner: cfg.Runner, ApprovalTTL: cfg.ApprovalTTL,
		Kept: cfg.Retention.Runs,
	}
	r.projectsService = projects.New(projects.Config{Store: s, Blobs: r.Blobs, Bundler: cfg.Bundler, Pipelines: cfg.Pipelines})
	r.gatesService = gates.New(gates.Config{
		Store: s, Blobs: r.Blobs, Bus: cfg.Bus, Projects: r.projectsService, Bundler: cfg.Bundler, Keys: cfg.Keys,
		Scratch: cfg.Scratch, FailuresDir: cfg.FailuresDir, MaxDeploysPerHour: cfg.MaxDeploysPerHour,
	})
	r.versionsService = &versions.Service{
		Store: s, Blobs: r.Blobs, Requests: requests, Projects: r.projectsService, Gates: r.gatesService,
		Keys: cfg.Keys, Runner: cfg.Runner,
	}
	r.serversService = &servers.Service{
		Store: s, Projects: r.projectsService, Gates: r.gatesService,
		Keys: cfg.Keys, Images: cfg.Images, Containers: cfg.Containers,
	}
	r.workbenchService = &workbench.Service{
		Store: s, Blobs: r.Blobs, Projects: r.projectsService, Gates: r.gatesService, Bundler: cfg.Bundler, Router: cfg.Router,
	}
	return r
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
	relay := func(ctx context.Context) error { return r.store.Relay(ctx, r.cfg.Bus) }
	cleaner := &retention.Service{Store: r.store, Policy: r.cfg.Retention}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bus.Consume(ctx, r.cfg.Bus, handlers, r.OnBundleBuilt) })
	group.Go(func() error { return bus.Consume(ctx, r.cfg.Bus, passesAtOnce, r.OnAttemptGraded) })
	group.Go(func() error { return bus.Consume(ctx, r.cfg.Bus, 2*handlers, r.OnGateDecided) })
	group.Go(func() error { return repeat(ctx, "relay the outbox", time.Second, r.store.Enqueued(), relay) })
	group.Go(func() error {
		return repeat(ctx, "publish the audit chain", time.Second, r.store.Audited(), r.Relay)
	})
	group.Go(func() error {
		return repeat(ctx, "sweep", r.cfg.StallAfter/2, nil, func(ctx context.Context) error {
			return errors.Join(r.gatesService.Sweep(ctx, r.cfg.StallAfter), r.runsService.Sweep(ctx, r.cfg.StallAfter))
		})
	})
	group.Go(func() error { return repeat(ctx, "add up runs", foldEvery, nil, r.store.FoldActivity) })
	group.Go(func() error {
		return repeat(ctx, "check for drift", r.cfg.DriftEvery, nil, r.CheckLive)
	})
	group.Go(func() error {
		return repeat(ctx, "apply retention", min(r.cfg.Retention.Every, time.Minute), nil, cleaner.Apply)
	})
	r.startNotifying(ctx, group)
	return group.Wait()
}

// Resume takes unfinished work up at once. It is for a registry that has just started together with
// every other service and an empty stream.
func (r *Registry) Resume(ctx context.Context) error {
	r.ShareFailures(ctx)
	return errors.Join(
		r.store.DropReplicas(ctx),
		r.store.ReleaseHolds(ctx),
		r.store.DropEvents(ctx),
		r.gatesService.Sweep(ctx, 0),
		r.runsService.Sweep(ctx, 0),
	)
}
