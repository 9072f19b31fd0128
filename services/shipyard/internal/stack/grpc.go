package stack

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/direct"
)

const (
	// maxInternal is above the largest diff, and maxPublic above the largest bundle or report.
	maxInternal = 2000 << 20
	maxPublic   = 64 << 20
	// A fixed window spares the pings by which gRPC would size one.
	window = 16 << 20
)

// A link is a gRPC server, and a connection to it that stays inside the process.
type link struct {
	*grpc.Server
	conn     *grpc.ClientConn
	listener *bufconn.Listener
}

func (s *Stack) serverOptions(more ...grpc.ServerOption) []grpc.ServerOption {
	return slices.Concat(s.Observer.ServerOptions(), []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxInternal), grpc.WaitForHandlers(true), grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
	}, more, []grpc.ServerOption{grpc.ChainUnaryInterceptor(classifyUnary), grpc.ChainStreamInterceptor(classifyStream)})
}

// publicOptions are for a server that users reach.
func (s *Stack) publicOptions() []grpc.ServerOption {
	return append(access.Guard(s.Authenticate), grpc.MaxRecvMsgSize(maxPublic))
}

func (s *Stack) dialOptions() []grpc.DialOption {
	return append(s.Observer.DialOptions(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxInternal)))
}

func (s *Stack) newLink(options ...grpc.ServerOption) (l *link, err error) {
	l = &link{Server: grpc.NewServer(s.serverOptions(options...)...), listener: bufconn.Listen(256 << 10)}
	l.conn, err = grpc.NewClient(
		"passthrough:///shipyard",
		append(s.dialOptions(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.listener.DialContext(ctx) }))...)
	if err == nil {
		s.onStop(func() { _ = l.conn.Close() })
	}
	return l, err
}

// newDirectLink joins the services of this process. Nothing outside it can reach them.
func (s *Stack) newDirectLink(workers int) *direct.Link {
	options := direct.Options{Unary: classifyUnary, Stream: classifyStream, Workers: workers}
	options.ClientStats, options.ServerStats = s.Observer.Tracers()
	if m := s.Observer.Metrics; m != nil {
		options.Unary = func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			return m.Unary(ctx, request, info, func(ctx context.Context, request any) (any, error) {
				return classifyUnary(ctx, request, info, handle)
			})
		}
		options.Stream = func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return m.Stream(server, stream, info, func(server any, stream grpc.ServerStream) error {
				return classifyStream(server, stream, info, handle)
			})
		}
	}
	link := direct.New(options)
	s.onStop(link.Close)
	return link
}

// serve follows the registering of services.
func (s *Stack) serve(server *grpc.Server, listener net.Listener) {
	s.run("gRPC", func(context.Context) error {
		if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		return nil
	})
	s.onStop(server.Stop)
}

// describeAPI adds health and reflection to a public server.
func describeAPI(server *grpc.Server) {
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	reflection.Register(publicAPI{server})
}

// publicAPI lists the public services, wherever they run.
type publicAPI struct{ *grpc.Server }

func (publicAPI) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := map[string]grpc.ServiceInfo{}
	for method := range access.Rules {
		services[path.Base(path.Dir(method))] = grpc.ServiceInfo{}
	}
	return services
}

func classifyUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer survive(info.FullMethod, &err)
	response, err := handle(ctx, request)
	return response, classify(err)
}

func classifyStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
	defer survive(info.FullMethod, &err)
	return classify(handle(server, stream))
}

// survive makes a panic end one call, and not the process. It must be deferred.
func survive(method string, err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a handler panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "the server had an internal error")
	}
}

// classify gives a code to an error that has none: text that Postgres cannot hold is the client's
// fault, and anything else is the infrastructure's.
func classify(err error) error {
	if coded, ok := errors.AsType[interface {
		error
		GRPCStatus() *status.Status
	}](err); ok {
		return coded
	}
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(fault.Code, "22") {
		return status.Error(codes.InvalidArgument, "the request holds a value that cannot be stored: "+fault.Message)
	}
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	return nil
}
