package stack

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
)

// heapFloor is memory that is never touched, and so costs nothing, but that the garbage collector counts.
// Without it the services' small heap is collected every few dozen attempts.
const heapFloor = 48 << 20

// Start runs every service in this process, and returns once they answer. They run until ctx ends or Stop
// is called, which the caller must do.
func Start(ctx context.Context, cfg Config) (*Stack, error) {
	s, err := newStack(ctx, cfg, "shipyard")
	if err != nil {
		return nil, err
	}
	floor := make([]byte, heapFloor)
	s.onStop(func() { runtime.KeepAlive(floor) })
	if err := s.startAll(); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Stack) startAll() error {
	embedded, twins, err := s.startBase()
	if err != nil {
		return err
	}
	// A worker keeps its stack, which a new goroutine would grow again for each call.
	workers := max(32, 2*s.cfg.Concurrency)
	internal := s.newDirectLink(workers)
	public, err := s.newLink(append(s.publicOptions(), grpc.NumStreamWorkers(uint32(workers)))...)
	if err != nil {
		return err
	}
	describeAPI(public.Server)
	s.internal, s.public, s.API, s.Conn = internal, public, public.Server, public.conn
	s.reach(internal)
	s.presence = newPresence(mesh.Services, "", func(ctx context.Context, request *registryv1.AnnounceRequest) error {
		_, err := s.records().Announce(ctx, request)
		return err
	})

	table := services()
	names := slices.Sorted(maps.Keys(table))
	loops := make([]loop, len(names))
	var opening errgroup.Group
	for i, name := range names {
		opening.Go(func() (err error) {
			loops[i], err = table[name].open(s)
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	internal.Open()
	s.onStop(internal.Close) // Its handlers must end before the services that they use.
	s.onStop(s.interrupt)
	if s.cfg.Lasting {
		s.presence.become(registryv1.ReplicaState_REPLICA_STATE_READY)
		if err := errors.Join(s.Registry.Resume(s.Context), s.presence.announce(s.Context)); err != nil {
			return err
		}
		s.run("announcing", s.presence.keepUp)
		s.run("the twins' Postgres", s.keepTwinsUp(twins))
	}
	for i, name := range names {
		s.run("the "+name, loops[i])
	}
	s.serve(public.Server, public.listener)
	s.admitReaders(embedded, s.Authenticate)
	return nil
}

// startBase starts what the services stand on. The registry and the twins share a Postgres unless the stack is lasting.
func (s *Stack) startBase() (embedded *embeddedNATS, twins *localpg.Server, err error) {
	twinsCfg, natsDir := localpg.Config{Home: s.cfg.Home, Progress: s.cfg.Progress}, filepath.Join(s.cfg.Home, "nats")
	var records *localpg.Server
	if s.cfg.Lasting {
		if records, err = s.startPostgres(s.Context, s.cfg.recordsPostgres()); err != nil {
			return nil, nil, err
		}
		if _, err := s.cfg.Folder().Make(keys.Data); err != nil {
			return nil, nil, err
		}
		twinsCfg.Name = "twins"
	}
	if twins, err = s.startPostgres(s.Context, twinsCfg); err != nil {
		return nil, nil, err
	}
	if !s.cfg.Lasting {
		records, natsDir = twins, filepath.Join(twins.Dir(), "nats")
	}
	s.watchPostgres(records)
	s.cfg.DatabaseURL, s.cfg.TwinsURL = registryURL(records.URL()), twins.URL()
	embedded, work, err := s.startNATS(natsDir)
	if err == nil {
		err = s.openBus(work)
	}
	return embedded, twins, err
}

func (s *Stack) openBus(conn *nats.Conn) (err error) {
	if s.events, err = bus.Open(s.Context, conn); err == nil {
		s.events.Around = s.Observer.Event
	}
	return err
}
