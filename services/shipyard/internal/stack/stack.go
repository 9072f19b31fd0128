// Package stack wires the services: all in one process, on an embedded NATS server and a local Postgres,
// or one to a process. Either way they speak only gRPC and events to each other.
package stack

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/observe"
)

// A Stack is the services of one process.
type Stack struct {
	// API is the public gRPC server, and Conn reaches the public API from inside the process.
	API  *grpc.Server
	Conn grpc.ClientConnInterface
	// Registry is nil if it runs elsewhere, and Mesh if nothing does.
	Registry *registry.Registry
	Mesh     *mesh.Mesh
	Observer *observe.Observer
	// Context ends, with the cause, when a service or Postgres does.
	Context context.Context

	// These are what the services are given.
	cfg              Config
	internal, public grpc.ServiceRegistrar
	peers            grpc.ClientConnInterface
	events           *bus.Bus
	audit            jetstream.JetStream
	files            *blobs.Store
	twins            *twins.Client
	dataKeys         func() ([][32]byte, error)
	presence         *presence
	// interrupt cancels the twin pool's queries, so that its gRPC server can stop at once.
	interrupt func()

	fail  context.CancelCauseFunc
	mu    sync.Mutex
	stops []func()
}

func newStack(ctx context.Context, cfg Config, name string) (s *Stack, err error) {
	s = &Stack{cfg: cfg, dataKeys: cfg.dataKeys(), interrupt: func() {}}
	if err := ignoreLibpqSettings(); err != nil {
		return nil, err
	}
	if s.Observer, err = observe.Start(ctx, name, cfg.Lasting); err != nil {
		return nil, err
	}
	s.Context, s.fail = context.WithCancelCause(ctx)
	s.onStop(s.Observer.Close)
	s.onStop(toolcall.Close)
	return s, nil
}

// reach says how the other services are called.
func (s *Stack) reach(peers grpc.ClientConnInterface) {
	s.peers, s.files = peers, blobs.Remote(registryv1.NewBlobServiceClient(peers))
	s.twins = twins.NewClient(twinv1.NewTwinPoolServiceClient(peers), s.cfg.Concurrency)
	s.onStop(s.twins.Close)
}

// bundles reads from the object store, so that more replicas do not mean more load on the registry.
func (s *Stack) bundles() *blobs.Store { return s.files.Behind(s.events.Objects()) }

func (s *Stack) records() registryv1.RecordServiceClient {
	return registryv1.NewRecordServiceClient(s.peers)
}

func (s *Stack) router() modelv1.ModelRouterServiceClient {
	return modelv1.NewModelRouterServiceClient(s.peers)
}

// Authenticate is an access.Authenticator.
func (s *Stack) Authenticate(ctx context.Context, secret string) (*registryv1.Token, error) {
	if !s.cfg.Lasting { // Nothing outside the process can reach it.
		return &registryv1.Token{Name: "local", Roles: []string{access.Admin}, SpeaksForCallers: true}, nil
	}
	response, err := s.records().Authenticate(ctx, &registryv1.AuthenticateRequest{Secret: secret})
	return response.GetToken(), err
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

// run starts a loop, unless it is nil.
func (s *Stack) run(name string, work loop) {
	if work == nil {
		return
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := work(s.Context); err != nil {
			s.fail(fmt.Errorf("%s stopped: %w", name, err))
		}
	}()
	s.onStop(func() { <-ended })
}
