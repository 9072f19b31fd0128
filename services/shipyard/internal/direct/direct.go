// Package direct joins gRPC clients to services in the same process, without HTTP/2. It keeps what a network would:
// each side has its own copy of a message, a handler sees none of its caller's context values, and a caller
// that gives up does not wait for its handler.
package direct

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Options say what stands around each handler.
type Options struct {
	Unary  grpc.UnaryServerInterceptor
	Stream grpc.StreamServerInterceptor
	// ClientStats and ServerStats may be nil. They hear only of a call's beginning and end.
	ClientStats, ServerStats stats.Handler
	// Workers is how many goroutines are kept for handlers. A new one would grow its stack again for each call.
	Workers int
}

// A Link is a grpc.ServiceRegistrar, and a grpc.ClientConnInterface to what is registered. Calls wait for Open.
type Link struct {
	options Options
	methods map[string]method
	opened  chan struct{}
	work    chan func()

	life context.Context
	end  func()
	// mu keeps a handler from starting once Close is waiting for them.
	mu       sync.RWMutex
	handlers sync.WaitGroup
}

// A method has one of the two handlers.
type method struct {
	service any
	unary   grpc.MethodHandler
	stream  *grpc.StreamDesc
}

var errClosed = status.Error(codes.Unavailable, "the service has stopped")

// New returns a link that the caller must close.
func New(options Options) *Link {
	l := &Link{options: options, methods: map[string]method{}, opened: make(chan struct{}), work: make(chan func())}
	l.life, l.end = context.WithCancel(context.Background())
	for range options.Workers {
		go func() {
			for handle := range l.work {
				handle()
			}
		}()
	}
	return l
}

// RegisterService comes before Open.
func (l *Link) RegisterService(service *grpc.ServiceDesc, implementation any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	prefix := "/" + service.ServiceName + "/"
	for _, m := range service.Methods {
		l.methods[prefix+m.MethodName] = method{service: implementation, unary: m.Handler}
	}
	for _, s := range service.Streams {
		l.methods[prefix+s.StreamName] = method{service: implementation, stream: &s}
	}
}

// Open lets calls through.
func (l *Link) Open() { close(l.opened) }

// Close cancels the handlers, and returns once they have ended. It may be called again.
func (l *Link) Close() {
	l.mu.Lock()
	if l.life.Err() == nil {
		l.end()
		close(l.work)
	}
	l.mu.Unlock()
	l.handlers.Wait()
}

// A call is over once done is closed, and err is then its status.
type call struct {
	done chan struct{}
	err  error
}

// start runs a method's handler under a context of its own, which ends when the caller's does.
func (l *Link) start(caller context.Context, name string, handle func(context.Context, method) error) (*call, error) {
	select {
	case <-l.opened:
	case <-l.life.Done():
	case <-caller.Done():
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	m, known := l.methods[name]
	switch {
	case caller.Err() != nil:
		return nil, gaveUp(caller)
	case l.life.Err() != nil:
		return nil, errClosed
	case !known:
		return nil, status.Errorf(codes.Unimplemented, "unknown method %s", name)
	}
	caller, endClient := observe(caller, l.options.ClientStats, name, true)
	ctx, cancel := l.contextFor(caller)
	c := &call{done: make(chan struct{})}
	l.handlers.Add(1)
	run := func() {
		defer l.handlers.Done()
		ctx, endServer := observe(ctx, l.options.ServerStats, name, false)
		if err := handle(ctx, m); err != nil && l.life.Err() != nil {
			c.err = errClosed
		} else {
			c.err = status.Convert(err).Err()
		}
		endServer(c.err)
		endClient(c.err)
		close(c.done)
		cancel()
	}
	select {
	case l.work <- run:
	default:
		go run()
	}
	return c, nil
}

func (l *Link) contextFor(caller context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(l.life)
	release := func() {}
	if deadline, ok := caller.Deadline(); ok {
		ctx, release = context.WithDeadline(ctx, deadline)
	}
	if sent, ok := metadata.FromOutgoingContext(caller); ok {
		ctx = metadata.NewIncomingContext(ctx, sent)
	}
	unhook := context.AfterFunc(caller, cancel)
	return ctx, func() {
		unhook()
		release()
		cancel()
	}
}

func gaveUp(caller context.Context) error { return status.FromContextError(caller.Err()).Err() }

func observe(ctx context.Context, handler stats.Handler, name string, client bool) (_ context.Context, end func(error)) {
	if handler == nil {
		return ctx, func(error) {}
	}
	began := time.Now()
	ctx = handler.TagRPC(ctx, &stats.RPCTagInfo{FullMethodName: name})
	handler.HandleRPC(ctx, &stats.Begin{Client: client, BeginTime: began})
	return ctx, func(err error) {
		handler.HandleRPC(ctx, &stats.End{Client: client, BeginTime: began, EndTime: time.Now(), Error: err})
	}
}

// Invoke implements grpc.ClientConnInterface. It takes no options.
func (l *Link) Invoke(ctx context.Context, name string, request, response any, _ ...grpc.CallOption) error {
	sent := proto.Clone(request.(proto.Message))
	var answer any
	c, err := l.start(ctx, name, func(ctx context.Context, m method) (err error) {
		answer, err = m.unary(m.service, ctx, func(into any) error { return move(sent, into) }, l.options.Unary)
		return err
	})
	if err != nil {
		return err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	switch {
	case ctx.Err() != nil:
		return gaveUp(ctx)
	case c.err != nil:
		return c.err
	}
	proto.Merge(response.(proto.Message), answer.(proto.Message))
	return nil
}
