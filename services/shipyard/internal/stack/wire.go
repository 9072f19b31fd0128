package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/shipyard-dev/shipyard/pkg/access"
	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/pkg/localpg"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/secretfile"
	"github.com/shipyard-dev/shipyard/pkg/toolcall"
	"github.com/shipyard-dev/shipyard/pkg/twins"
	"github.com/shipyard-dev/shipyard/services/bundler"
	"github.com/shipyard-dev/shipyard/services/gateworker"
	"github.com/shipyard-dev/shipyard/services/modelrouter"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/runner"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const (
	// spareTwins are for the bundler, and for twins that are being reset.
	spareTwins = 8
	stallAfter = 10 * time.Second
)

// A base is what the services stand on.
type base struct {
	// recordsPG and twinsPG are one server unless the stack is lasting.
	recordsPG, twinsPG *localpg.Server
	streams            streams
	events             *bus.Bus
	store              *blobs.Store
	dataKey            [32]byte
}

func (s *Stack) startBase(ctx context.Context, cfg Config) (b base, err error) {
	if err := ignoreLibpqSettings(); err != nil {
		return b, err
	}
	pg, natsDir := localpg.Config{Home: cfg.Home, Progress: cfg.Progress}, filepath.Join(cfg.Home, "nats")
	_, _ = rand.Read(b.dataKey[:]) // It does not fail.
	if cfg.Lasting {
		pg.Name, pg.Durable = "registry", true
		if b.recordsPG, err = s.startPostgres(ctx, pg); err != nil {
			return b, err
		}
		key, err := secretfile.ReadOrMake(filepath.Join(cfg.Home, "keys", "data.key"), func() ([]byte, error) { return b.dataKey[:], nil })
		if err != nil || copy(b.dataKey[:], key) != len(b.dataKey) {
			return b, errors.Join(errors.New("the data key in the home's keys folder cannot be read"), err)
		}
		pg.Name, pg.Durable = "twins", false
	}
	if b.twinsPG, err = s.startPostgres(ctx, pg); err != nil {
		return b, err
	}
	if !cfg.Lasting {
		b.recordsPG, natsDir = b.twinsPG, filepath.Join(b.twinsPG.Dir(), "nats")
	}
	if b.streams, err = s.startNATS(natsDir, cfg); err != nil {
		return b, err
	}
	if b.events, err = bus.Open(ctx, b.streams.work); err != nil {
		return b, err
	}
	b.store, err = blobs.Open(ctx, b.streams.work)
	return b, err
}

func (s *Stack) wire(ctx context.Context, cfg Config) error {
	s.onStop(toolcall.Close)
	b, err := s.startBase(ctx, cfg)
	if err != nil {
		return err
	}
	internal, err := s.newLink(maxInternal, grpc.NumStreamWorkers(uint32(2*cfg.Concurrency)))
	if err != nil {
		return err
	}
	pipelines, err := s.wireKnowledge(cfg, internal, b.store)
	if err != nil {
		return err
	}
	var (
		recordsAPI = registryv1.NewRecordServiceClient(internal.conn)
		routerAPI  = modelv1.NewModelRouterServiceClient(internal.conn)
		twinsAPI   = twins.NewClient(twinv1.NewTwinPoolServiceClient(internal.conn))
		router     = modelrouter.New(cfg.Router)
		builder    = bundler.New(b.events, b.store, twinsAPI, routerAPI, pipelines)
		live       = runner.New(ctx, runner.Config{Grants: cfg.Grants, ProbeEvery: cfg.ProbeEvery, Bus: b.events, Store: b.store, Records: recordsAPI, Router: routerAPI, Twins: twinsAPI})
	)
	s.onStop(twinsAPI.Close)
	s.onStop(func() { router.Close() })
	pool, records, err := s.openStateful(ctx, cfg, b, internal.conn)
	if err != nil {
		return err
	}
	worker, err := gateworker.New(gateworker.Config{Concurrency: cfg.Concurrency, Bus: b.events, Store: b.store, Twins: twinsAPI, Router: routerAPI, Registry: recordsAPI, CommandDir: cfg.commandDir()})
	if err != nil {
		return err
	}
	twinv1.RegisterTwinPoolServiceServer(internal, pool)
	modelv1.RegisterModelRouterServiceServer(internal, router)
	bundlerv1.RegisterBundlerServiceServer(internal, builder)
	registryv1.RegisterRecordServiceServer(internal, records)
	runnerv1.RegisterRunnerServiceServer(internal, live)
	bundlerv1.RegisterImageServiceServer(internal, bundler.Images{Config: cfg.Images})
	containers := &runner.Containers{Docker: cfg.Docker, Grants: cfg.Grants, Images: bundlerv1.NewImageServiceClient(internal.conn), Router: routerAPI}
	if !cfg.Lasting {
		containers.Grants = runner.OwnEnvironment()
	}
	runnerv1.RegisterContainerServiceServer(internal, containers)
	s.serve(internal)
	s.onStop(pool.Interrupt)

	public, err := s.newLink(maxPublic, access.Guard(authenticator(cfg, recordsAPI))...)
	if err != nil {
		return err
	}
	records.RegisterPublic(public)
	runnerv1.RegisterChatServiceServer(public, live)
	runnerv1.RegisterToolServiceServer(public, live)
	grpc_health_v1.RegisterHealthServer(public, health.NewServer())
	reflection.Register(public.Server)
	s.API, s.Conn, s.AutoRunner = public.Server, public.conn, records

	if cfg.Lasting {
		if err := resume(ctx, cfg, b, records); err != nil {
			return err
		}
	}
	s.run("the registry", records.Run)
	s.run("the bundler", builder.Run)
	s.run("the gate worker", worker.Run)
	s.run("the runner", live.Run)
	s.serve(public)
	s.admitReaders(b.streams.nats, authenticator(cfg, recordsAPI))
	return nil
}

// openStateful opens the two services that have a database, side by side.
func (s *Stack) openStateful(ctx context.Context, cfg Config, b base, internal *grpc.ClientConn) (pool *twinpool.Pool, records *registry.Registry, err error) {
	var opening errgroup.Group
	opening.Go(func() (err error) {
		if pool, err = twinpool.Open(ctx, twinpool.Config{
			PostgresURL: b.twinsPG.URL(), MaxTwins: cfg.Concurrency + spareTwins, DiskBytes: cfg.TwinDiskBytes,
			AllowExtensions: cfg.AllowExtensions, KeepAbandoned: cfg.Lasting,
		}, b.store); err == nil {
			s.onStop(pool.Close)
		}
		return err
	})
	opening.Go(func() (err error) {
		if records, err = openRegistry(ctx, b.recordsPG.URL(), registry.Config{
			Scratch: !cfg.Lasting, StallAfter: stallAfter, DriftEvery: cfg.DriftEvery, ApprovalTTL: cfg.ApprovalTTL, MaxDeploysPerHour: cfg.MaxDeploysPerHour,
			Keys: cfg.Keys, DataKey: b.dataKey, Bus: b.events, Blobs: b.store, Audit: b.streams.audit,
			Bundler: bundlerv1.NewBundlerServiceClient(internal), Runner: runnerv1.NewRunnerServiceClient(internal),
			Pipelines: bundlerv1.NewPipelineServiceClient(internal), Router: modelv1.NewModelRouterServiceClient(internal),
			Images: bundlerv1.NewImageServiceClient(internal), Containers: runnerv1.NewContainerServiceClient(internal),
		}); err == nil {
			s.onStop(records.Close)
		}
		return err
	})
	err = opening.Wait()
	return pool, records, err
}

func authenticator(cfg Config, records registryv1.RecordServiceClient) access.Authenticator {
	return func(ctx context.Context, secret string) (*registryv1.Token, error) {
		if !cfg.Lasting { // Nothing outside the process can reach it.
			return &registryv1.Token{Name: "local", Roles: []string{access.Admin}, SpeaksForCallers: true}, nil
		}
		response, err := records.Authenticate(ctx, &registryv1.AuthenticateRequest{Secret: secret})
		return response.GetToken(), err
	}
}

// resume gives a lasting stack its admin, and takes up what an earlier process left.
func resume(ctx context.Context, cfg Config, b base, records *registry.Registry) error {
	secret := cfg.AdminToken
	hasAdmin, err := records.HasAdmin(ctx)
	if err == nil && secret == "" && !hasAdmin {
		var content []byte
		content, err = secretfile.ReadOrMake(AdminTokenFile(cfg.Home), func() ([]byte, error) { return []byte(registry.NewSecret() + "\n"), nil })
		secret = strings.TrimSpace(string(content))
	}
	if err == nil && secret != "" {
		err = records.AddAdmin(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("make the first admin token: %w", err)
	}
	_, err = os.Stat(twinsMarker(b.twinsPG))
	if err := records.Resume(ctx, err != nil); err != nil {
		return err
	}
	return os.WriteFile(twinsMarker(b.twinsPG), nil, 0o600)
}
