// Package stack wires the services together in one process, on an embedded NATS server and a local
// Postgres. They still speak only gRPC and events to each other.
package stack

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/services/registry"
)

// A Stack is every service, running.
type Stack struct {
	// API is the public gRPC server, and Conn reaches it from inside the process.
	API  *grpc.Server
	Conn *grpc.ClientConn
	registry.AutoRunner
	// Context ends, with the cause, when a service or Postgres does.
	Context context.Context

	fail  context.CancelCauseFunc
	mu    sync.Mutex
	stops []func()
}

// Start returns once the services answer. They run until ctx ends or Stop is called, which the caller must do.
func Start(ctx context.Context, cfg Config) (*Stack, error) {
	s := &Stack{}
	s.Context, s.fail = context.WithCancelCause(ctx)
	if err := s.wire(s.Context, cfg); err != nil {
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
