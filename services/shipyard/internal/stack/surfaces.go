package stack

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/services/dashboard"
	"github.com/shipyard-dev/shipyard/services/front"
	"github.com/shipyard-dev/shipyard/services/mcpgateway"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
)

// A surface is a service that speaks HTTP, as a client of the public API with each request's own token.
type surface struct {
	patterns []string
	// open is given the URL of the port that users reach.
	open func(ctx context.Context, conn grpc.ClientConnInterface, url string) (http.Handler, error)
}

func surfaces() map[string]surface {
	return map[string]surface{
		mesh.Gateway: {[]string{"/mcp", "/mcp/"}, openGateway},
		mesh.Dashboard: {[]string{"/"}, func(ctx context.Context, conn grpc.ClientConnInterface, _ string) (http.Handler, error) {
			return dashboard.New(ctx, conn), nil
		}},
	}
}

func openGateway(ctx context.Context, conn grpc.ClientConnInterface, url string) (http.Handler, error) {
	cfg, err := mcpgateway.ConfigFromEnv(url)
	if err != nil {
		return nil, err
	}
	mux, live := http.NewServeMux(), mcpgateway.Live(ctx, conn, cfg)
	mux.Handle("/mcp", mcpgateway.New(conn, cfg))
	mux.Handle("/mcp/{name}", live)
	mux.Handle("/mcp/{project}/{name}", live)
	return mux, nil
}

// ServeFront answers users on the public port, until ctx ends.
func (s *Stack) ServeFront(ctx context.Context, port *front.Front) error {
	routes := map[string]http.Handler{}
	if s.Mesh == nil {
		routes["GET /metrics"] = s.metrics()
	}
	for name, surface := range surfaces() {
		var handler http.Handler
		var err error
		if s.Mesh != nil {
			handler = s.Mesh.Proxy(name)
		} else if handler, err = surface.open(ctx, s.Conn, port.URL); err != nil {
			return err
		}
		for _, pattern := range surface.patterns {
			routes[pattern] = handler
		}
	}
	return port.Serve(ctx, front.Backend{API: s.API, Conn: s.Conn, Routes: routes, SignIn: s.cfg.SignIn})
}

// Operations answers a supervisor and Prometheus for one separate service.
func (s *Stack) Operations() http.Handler { return front.Operations(s.IsReady, s.metrics()) }

func (s *Stack) metrics() http.Handler {
	return front.GuardMetrics(s.Authenticate, s.Observer.Metrics.Handler())
}

// IsSurface reports whether a service speaks HTTP behind the front.
func IsSurface(name string) bool { return surfaces()[name].open != nil }

// ServeSurface answers the front's requests to one such service, until ctx ends.
func (s *Stack) ServeSurface(ctx context.Context, port *front.Front, name string) error {
	handler, err := surfaces()[name].open(ctx, s.Conn, "http://"+front.Address)
	if err != nil {
		return err
	}
	port.TLS = s.Mesh.TLS.Clone()
	s.Ready()
	return port.ServeHandler(ctx, handler)
}
