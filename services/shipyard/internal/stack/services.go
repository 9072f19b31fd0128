package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/pkg/search/searchmodels"
	"github.com/shipyard-dev/shipyard/services/bundler"
	"github.com/shipyard-dev/shipyard/services/gateworker"
	"github.com/shipyard-dev/shipyard/services/knowledge"
	"github.com/shipyard-dev/shipyard/services/modelrouter"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/runner"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/observe"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const (
	stallAfter = 10 * time.Second
	askLimit   = 3 * time.Second
)

// A loop runs until its context ends. Its failure stops the process.
type loop = func(context.Context) error

// A service is wired in one way, whether or not others share its process.
type service struct {
	// open registers what it serves, and returns its loop if it has one.
	open       func(*Stack) (loop, error)
	usesEvents bool
}

// services has those that speak gRPC and events. Those that speak HTTP are in surfaces.
func services() map[string]service {
	return map[string]service{
		mesh.Registry:    {(*Stack).openRegistry, true},
		mesh.Bundler:     {(*Stack).openBundler, true},
		mesh.GateWorker:  {(*Stack).openGateWorker, true},
		mesh.Runner:      {(*Stack).openRunner, true},
		mesh.TwinPool:    {(*Stack).openTwinPool, false},
		mesh.ModelRouter: {(*Stack).openModelRouter, false},
		mesh.Knowledge:   {(*Stack).openKnowledge, false},
	}
}

func (s *Stack) openRegistry() (loop, error) {
	cfg := registry.Config{
		PostgresURL: s.cfg.DatabaseURL, Scratch: !s.cfg.Lasting, StallAfter: stallAfter, DriftEvery: s.cfg.DriftEvery,
		ApprovalTTL:       s.cfg.ApprovalTTL,
		MaxDeploysPerHour: s.cfg.MaxDeploysPerHour, Retention: s.cfg.Retention, Services: mesh.Services, Keys: s.cfg.Keys,
		DataKeys: s.dataKeys, SignIn: s.cfg.SignIn, Notifications: s.cfg.Notifications,
		Bus: s.events, Audit: s.audit, Bundler: bundlerv1.NewBundlerServiceClient(s.peers),
		Runner:    runnerv1.NewRunnerServiceClient(s.peers),
		Pipelines: bundlerv1.NewPipelineServiceClient(s.peers), Router: s.router(),
		Images: bundlerv1.NewImageServiceClient(s.peers), Containers: runnerv1.NewContainerServiceClient(s.peers),
	}
	if s.Mesh == nil { // Separate services share no home.
		cfg.FailuresDir = s.cfg.FailuresDir
	}
	var err error
	if s.Registry, err = registry.Open(s.Context, cfg); s.Mesh == nil && lacksDatabase(err) {
		if err = createRegistryDatabase(s.Context, cfg.PostgresURL); err == nil {
			s.Registry, err = registry.Open(s.Context, cfg)
		}
	}
	if err != nil {
		return nil, s.cfg.Folder().Advise(err)
	}
	s.onStop(s.Registry.Close)
	if err := s.addAdmin(); err != nil {
		return nil, fmt.Errorf("make the first admin token: %w", err)
	}
	registryv1.RegisterRecordServiceServer(s.internal, s.Registry)
	registryv1.RegisterBlobServiceServer(s.internal, s.Registry)
	s.Registry.RegisterPublic(s.public)
	s.Observer.Metrics.Watch(s.backlog)
	return s.Registry.Run, nil
}

func (s *Stack) addAdmin() error {
	if !s.cfg.Lasting {
		return nil
	}
	secret := s.cfg.AdminToken
	hasAdmin, err := s.Registry.HasAdmin(s.Context)
	if err == nil && secret == "" && !hasAdmin {
		var content []byte
		content, err = s.cfg.Folder().Make(keys.AdminToken)
		secret = strings.TrimSpace(string(content))
	}
	if err != nil || secret == "" {
		return err
	}
	return s.Registry.AddAdmin(s.Context, secret)
}

func (s *Stack) backlog(ctx context.Context) []observe.Gauge {
	b, err := s.Registry.Backlog(ctx)
	if err != nil {
		return nil
	}
	return []observe.Gauge{
		{Name: "shipyard_gates_running", Help: "Gates with no verdict yet.", Value: b.Gates},
		{Name: "shipyard_attempts_waiting", Help: "Attempts of those gates with no result yet.", Value: b.Attempts},
		{Name: "shipyard_outbox_events", Help: "Events that are not yet on the stream.", Value: b.Events},
		{Name: "shipyard_approvals_waiting", Help: "Calls that wait for a decision.", Value: b.Approvals},
		{Name: "shipyard_calls_unknown", Help: "Calls that a person has to settle.", Value: b.UnknownCalls},
	}
}

func (s *Stack) openBundler() (loop, error) {
	pipelines := &bundler.Knowledge{Store: s.files, Service: knowledgev1.NewKnowledgeServiceClient(s.peers), Router: s.router()}
	builder := bundler.New(s.events, s.files, s.twins, s.router(), pipelines)
	if s.cfg.Lasting {
		builder.Tries = bus.MaxDeliveries // Another service may be restarting.
	} else {
		pipelines.Suffix = " (no server)"
	}
	bundlerv1.RegisterBundlerServiceServer(s.internal, builder)
	bundlerv1.RegisterPipelineServiceServer(s.internal, pipelines)
	bundlerv1.RegisterImageServiceServer(s.internal, bundler.Images{Config: s.cfg.Images})
	return builder.Run, nil
}

func (s *Stack) openGateWorker() (loop, error) {
	worker, err := gateworker.New(gateworker.Config{
		Concurrency: s.cfg.Concurrency, Bus: s.events, Store: s.bundles(), Twins: s.twins, Router: s.router(),
		Registry: s.records(), CommandDir: s.cfg.commandDir(), MostApps: s.cfg.MostApps,
		AgentHosts: s.cfg.agentHosts(),
	})
	if err != nil {
		return nil, err
	}
	s.presence.change(mesh.GateWorker, func(r *registryv1.Replica) { r.Slots = int32(s.cfg.Concurrency) })
	return worker.Run, nil
}

func (s *Stack) openRunner() (loop, error) {
	live := runner.New(s.Context, runner.Config{
		Grants: s.cfg.Grants, ProbeEvery: s.cfg.ProbeEvery, RunWindow: s.cfg.RunWindow, Bus: s.events, Store: s.bundles(),
		Records: s.records(), Router: s.router(), Twins: s.twins,
	})
	containers := &runner.Containers{
		Docker: s.cfg.Docker,
		Grants: s.cfg.Grants,
		Images: bundlerv1.NewImageServiceClient(s.peers),
		Router: s.router(),
	}
	if !s.cfg.Lasting {
		containers.Grants = runner.OwnEnvironment()
	}
	runnerv1.RegisterRunnerServiceServer(s.internal, live)
	runnerv1.RegisterContainerServiceServer(s.internal, containers)
	runnerv1.RegisterChatServiceServer(s.public, live)
	runnerv1.RegisterToolServiceServer(s.public, live)
	return live.Run, nil
}

func (s *Stack) openTwinPool() (loop, error) {
	cfg := twinpool.Config{
		PostgresURL: s.cfg.TwinsURL, MaxTwins: s.cfg.maxTwins(), DiskBytes: s.cfg.TwinDiskBytes,
		AllowExtensions: s.cfg.AllowExtensions, KeepAbandoned: s.cfg.Lasting,
		Wanted: func(ctx context.Context, key string) bool {
			ctx, cancel := context.WithTimeout(ctx, askLimit)
			defer cancel()
			// If nobody knows, it is kept.
			response, _ := s.records().GetAttempt(ctx, &registryv1.GetAttemptRequest{GateId: twins.GateOf(key)})
			return !response.GetOver()
		},
	}
	if s.Mesh != nil {
		cfg.Standby = func() { s.presence.become(registryv1.ReplicaState_REPLICA_STATE_STANDBY) }
	}
	pool, err := twinpool.Open(s.Context, cfg, s.files)
	if err != nil {
		return nil, err
	}
	s.onStop(pool.Close)
	s.interrupt = pool.Interrupt
	twinv1.RegisterTwinPoolServiceServer(s.internal, pool)
	s.presence.change(mesh.TwinPool, func(r *registryv1.Replica) { r.Shard = pool.ID() })
	s.Observer.Metrics.Watch(func(context.Context) []observe.Gauge {
		leased, abandoned := pool.Holds()
		return []observe.Gauge{
			{Name: "shipyard_twins_leased", Help: "Twins in use or waited for.", Value: int64(leased)},
			{
				Name:  "shipyard_twins_abandoned",
				Help:  "Twins that wait to be checked, since their holder went away.",
				Value: int64(abandoned),
			},
		}
	})
	return pool.Run, nil
}

func (s *Stack) openModelRouter() (loop, error) {
	router := modelrouter.New(s.cfg.Router)
	s.onStop(router.Close)
	modelv1.RegisterModelRouterServiceServer(s.internal, router)
	return nil, nil
}

func (s *Stack) openKnowledge() (loop, error) {
	service, err := knowledge.New(knowledge.Config{
		Dir: filepath.Join(s.cfg.Home, "knowledge"), QdrantURL: s.cfg.QdrantURL, QdrantKey: s.cfg.QdrantKey,
		Models: func(_ string, p *knowledgev1.Pipeline) search.Models {
			return searchmodels.Models{
				Router:         s.router(),
				Embedding:      p.GetEmbedding(),
				EmbeddingPrice: p.GetEmbeddingPrice(),
				Chat:           p.GetChatModel(),
				ChatPrice:      p.GetChatPrice(),
			}
		},
	})
	if err != nil {
		return nil, err
	}
	s.onStop(func() { _ = service.Close() }) // All that it stores can be made again.
	knowledgev1.RegisterKnowledgeServiceServer(s.internal, service)
	return nil, nil
}
