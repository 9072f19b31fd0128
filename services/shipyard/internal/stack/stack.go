// Package stack wires the services together in one process, on an embedded NATS server and a local
// Postgres. They still speak only gRPC and events to each other.
package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/pkg/localpg"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/twins"
	"github.com/shipyard-dev/shipyard/services/bundler"
	"github.com/shipyard-dev/shipyard/services/gateworker"
	"github.com/shipyard-dev/shipyard/services/modelrouter"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const (
	// maxMessage is above the largest diff.
	maxMessage = 2000 << 20
	// A fixed window spares the pings by which gRPC would size one.
	window = 16 << 20
	// spareTwins are for the bundler, and for twins that are being reset.
	spareTwins = 4
)

// A Stack is every service, running.
type Stack struct {
	// Registry is the public API.
	Registry registryv1.RegistryServiceClient
	// Context ends, with the cause, when a service or Postgres does.
	Context context.Context

	fail  context.CancelCauseFunc
	mu    sync.Mutex
	stops []func()
}

// Start returns once the services answer. The caller calls Stop.
func Start(ctx context.Context, cfg Config) (*Stack, error) {
	s := &Stack{}
	s.Context, s.fail = context.WithCancelCause(ctx)
	if err := s.start(s.Context, cfg); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop returns once nothing of the stack is left running.
func (s *Stack) Stop() {
	s.fail(nil)
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

func (s *Stack) onStop(stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops = append(s.stops, stop)
}

// run starts a loop whose failure stops the rest.
func (s *Stack) run(name string, loop func(context.Context) error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := loop(s.Context); err != nil {
			s.fail(fmt.Errorf("%s stopped: %w", name, err))
		}
	}()
	s.onStop(func() { <-ended })
}

func (s *Stack) start(ctx context.Context, cfg Config) error {
	pg, err := localpg.Start(ctx, localpg.Config{Home: cfg.Home, Progress: cfg.Progress})
	if err != nil {
		return err
	}
	s.onStop(func() { _ = pg.Stop() }) // A crash is reported by the loop below.
	s.run("the local Postgres", func(ctx context.Context) error {
		select {
		case <-pg.Done():
			return errors.Join(pg.Stop(), errors.New("it ended unexpectedly"))
		case <-ctx.Done():
			return nil
		}
	})

	js, err := s.startNATS(filepath.Join(pg.Dir(), "nats"))
	if err != nil {
		return err
	}
	events, err := bus.Open(ctx, js, jetstream.MemoryStorage)
	if err != nil {
		return err
	}
	store, err := blobs.Open(ctx, js)
	if err != nil {
		return err
	}
	listener := bufconn.Listen(1 << 20)
	conn, err := grpc.NewClient("passthrough:///shipyard", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if err != nil {
		return err
	}
	s.onStop(func() { _ = conn.Close() })
	s.Registry = registryv1.NewRegistryServiceClient(conn)
	twinClient := twins.NewClient(twinv1.NewTwinPoolServiceClient(conn))
	s.onStop(twinClient.Close)

	var pool *twinpool.Pool
	var records *registry.Registry
	var opening errgroup.Group
	opening.Go(func() (err error) {
		if pool, err = twinpool.Open(ctx, twinpool.Config{
			PostgresURL: pg.URL(), MaxTwins: cfg.Concurrency + spareTwins, DiskBytes: cfg.TwinDiskBytes, AllowExtensions: cfg.AllowExtensions,
		}, store); err == nil {
			s.onStop(pool.Close)
		}
		return err
	})
	opening.Go(func() (err error) {
		if records, err = openRegistry(ctx, pg.URL(), registry.Config{
			Scratch: true, StallAfter: 10 * time.Second, Bus: events, Blobs: store, Bundler: bundlerv1.NewBundlerServiceClient(conn),
		}); err == nil {
			s.onStop(records.Close)
		}
		return err
	})
	if err := opening.Wait(); err != nil {
		return err
	}
	builder := bundler.New(events, store, twinClient)
	worker, err := gateworker.New(gateworker.Config{
		Concurrency: cfg.Concurrency, Bus: events, Store: store, Twins: twinClient, Router: modelv1.NewModelRouterServiceClient(conn), Registry: s.Registry,
	})
	if err != nil {
		return err
	}

	server := grpc.NewServer(grpc.MaxRecvMsgSize(maxMessage), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window), grpc.NumStreamWorkers(uint32(2*cfg.Concurrency)))
	twinv1.RegisterTwinPoolServiceServer(server, pool)
	modelv1.RegisterModelRouterServiceServer(server, modelrouter.New(cfg.Router))
	bundlerv1.RegisterBundlerServiceServer(server, builder)
	registryv1.RegisterRegistryServiceServer(server, records)
	s.run("gRPC", func(context.Context) error { return server.Serve(listener) })
	s.onStop(server.Stop)
	s.onStop(pool.Interrupt)
	s.run("the registry", records.Run)
	s.run("the bundler", builder.Run)
	s.run("the gate worker", worker.Run)
	return nil
}

// openRegistry gives the registry a database of its own in the local cluster, closed to twins.
func openRegistry(ctx context.Context, adminURL string, cfg registry.Config) (*registry.Registry, error) {
	address, err := url.Parse(adminURL)
	if err != nil {
		return nil, err
	}
	address.Path = "/registry"
	cfg.PostgresURL = address.String()
	records, err := registry.Open(ctx, cfg)
	if missing, ok := errors.AsType[*pgconn.PgError](err); !ok || missing.Code != "3D000" && missing.Code != "55000" {
		return records, err
	}
	admin, err := pgtext.Connect(ctx, adminURL, nil)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	for _, sql := range []string{
		"drop database if exists registry", // One that was never opened to connections.
		"create database registry template template0 strategy file_copy allow_connections false",
		"revoke all on database registry from public; alter database registry allow_connections true",
	} {
		if err := admin.Script(ctx, sql); err != nil {
			return nil, fmt.Errorf("create the registry's database: %w", err)
		}
	}
	return registry.Open(ctx, cfg)
}
