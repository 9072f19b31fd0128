package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
)

// startPatience is how long a service waits for a Postgres or a NATS that is starting too.
const startPatience = 2 * time.Minute

// Join makes this process a replica of one service, which the others call at address. It takes no work
// before Serve, or Ready for a service that speaks HTTP. The caller must call Stop.
func Join(ctx context.Context, cfg Config, name string, address net.Addr) (*Stack, error) {
	s, err := newStack(ctx, cfg, "shipyard-"+name)
	if err != nil {
		return nil, err
	}
	s.Mesh = mesh.New(cfg.Cluster.Registry, mesh.TLS(cfg.Folder().Ring(keys.Cluster)), s.dialOptions()...)
	s.onStop(s.Mesh.Close)
	s.reach(s.Mesh)
	s.Conn = s.Mesh
	called := address.(*net.TCPAddr)
	if called.IP.IsUnspecified() {
		called = &net.TCPAddr{Port: called.Port}
	}
	s.presence = newPresence([]string{name}, called.String(), s.Mesh.Announce)
	s.run("announcing", s.presence.keepUp)
	if name == mesh.Front {
		s.API = grpc.NewServer(s.serverOptions(append(s.publicOptions(), grpc.UnknownServiceHandler(s.Mesh.Forward))...)...)
		describeAPI(s.API)
	}
	return s, nil
}

// Serve starts a service that speaks gRPC. A twin pool that stands by does not return until it leads.
func (s *Stack) Serve(name string, listener net.Listener) error {
	wiring, public := services()[name], publicServices{}
	s.API = grpc.NewServer(s.serverOptions(append(s.Mesh.ServerOptions(), access.GuardSome(s.Authenticate, public.has)...)...)...)
	s.internal, s.public = s.API, public.on(s.API)
	if wiring.usesEvents {
		if err := s.patiently("NATS", func() error { return s.joinNATS(name) }); err != nil {
			return err
		}
	}
	var work loop
	if err := s.patiently("Postgres", func() (err error) {
		work, err = wiring.open(s)
		return err
	}); err != nil {
		return err
	}
	s.serve(s.API, listener)
	s.onStop(s.interrupt)
	s.run("the "+name, work)
	s.Ready()
	return nil
}

// Ready has the others send work.
func (s *Stack) Ready() { s.presence.become(registryv1.ReplicaState_REPLICA_STATE_READY) }

// IsReady reports whether the process is as it should be: taking work, or standing by.
func (s *Stack) IsReady() bool { return s.presence.sound() }

// Leave has the others send no more work.
func (s *Stack) Leave() { s.presence.become(registryv1.ReplicaState_REPLICA_STATE_DRAINING) }

// Drain returns once the work under way is done, or its time is up. What is cut off, another replica takes up.
func (s *Stack) Drain() {
	s.Leave()
	done := make(chan struct{})
	go func() {
		defer close(done)
		if s.events != nil {
			s.events.Drain()
		}
		s.API.GracefulStop()
	}()
	select {
	case <-done:
	case <-s.Context.Done():
	case <-time.After(s.cfg.Cluster.Drain):
		slog.Warn("work was still under way when the time to drain was up")
	}
}

// publicServices has the names of the gRPC services that want a user's token.
type publicServices map[string]bool

func (p publicServices) has(method string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	return p[name]
}

func (p publicServices) on(server *grpc.Server) grpc.ServiceRegistrar {
	return registrar(func(desc *grpc.ServiceDesc, implementation any) {
		p[desc.ServiceName] = true
		server.RegisterService(desc, implementation)
	})
}

type registrar func(*grpc.ServiceDesc, any)

func (r registrar) RegisterService(desc *grpc.ServiceDesc, implementation any) {
	r(desc, implementation)
}

func (s *Stack) patiently(what string, try func() error) error {
	for start := time.Now(); ; time.Sleep(500 * time.Millisecond) {
		err := try()
		if err == nil || !passing(err) || s.Context.Err() != nil || time.Since(start) > startPatience {
			return err
		}
		slog.Warn("waiting for "+what, "error", err)
	}
}

// passing reports whether waiting may mend an error.
func passing(err error) bool {
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.HasPrefix(fault.Code, "57")
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	_, electing := errors.AsType[*jetstream.APIError](err)
	return connecting || network || electing || errors.Is(err, nats.ErrNoServers) ||
		errors.Is(err, nats.ErrNoResponders) || pgconn.SafeToRetry(err)
}

func (s *Stack) joinNATS(name string) error {
	work, err := s.dialNATS(name, s.cfg.Cluster.NATS)
	if err != nil {
		return err
	}
	if err := s.openBus(work); err != nil || name != mesh.Registry {
		if err != nil {
			work.Close()
		}
		return err
	}
	audit, err := s.dialNATS(name+" audit", cmp.Or(s.cfg.Cluster.AuditNATS, s.cfg.Cluster.NATS))
	if err == nil {
		s.audit, err = jetstream.New(audit, jetstream.WithDefaultTimeout(askLimit))
	}
	return err
}

func (s *Stack) dialNATS(name, urls string) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("shipyard " + name), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		nats.PingInterval(2 * time.Second), nats.IgnoreAuthErrorAbort(),
		// What waited for a connection would arrive long after its sender had given up on it.
		nats.ReconnectBufSize(-1),
	}
	c := s.cfg.Cluster
	if c.NATSCredentials != "" {
		options = append(options, nats.UserCredentials(c.NATSCredentials))
	}
	if c.NATSAuthority != "" {
		options = append(options, nats.RootCAs(c.NATSAuthority))
	}
	conn, err := nats.Connect(urls, options...)
	if err != nil {
		return nil, fmt.Errorf("reach NATS: %w", err)
	}
	s.onStop(func() {
		_ = conn.FlushTimeout(time.Second) // The last acknowledgements spare their events a second delivery.
		conn.Close()
	})
	if !conn.AuthRequired() {
		return nil, errors.New(
			"the NATS server lets anyone in, and whoever can publish there can forge a result; give it a user and a password",
		)
	}
	return conn, nil
}
