package front

import (
	"context"
	"io"
	"net/http"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/services/dashboard"
	"github.com/shipyard-dev/shipyard/services/mcpgateway"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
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

// routes has all of HTTP that users reach.
func (f *Front) routes(ctx context.Context, s *stack.Stack) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ready\n") })
	if s.Mesh == nil {
		mux.Handle("GET /metrics", metrics(s))
	}
	for name, surface := range surfaces() {
		var handler http.Handler
		var err error
		if s.Mesh != nil {
			handler = s.Mesh.Proxy(name)
		} else if handler, err = surface.open(ctx, s.Conn, f.URL); err != nil {
			return nil, err
		}
		for _, pattern := range surface.patterns {
			mux.Handle(pattern, handler)
		}
	}
	api, err := rest(ctx, s.Conn)
	mux.Handle("/v1/", api)
	return mux, err
}

// IsSurface reports whether a service speaks HTTP behind the front.
func IsSurface(name string) bool { return surfaces()[name].open != nil }

// ServeSurface answers the front's requests to one such service, until ctx ends.
func (f *Front) ServeSurface(ctx context.Context, s *stack.Stack, name string) error {
	handler, err := surfaces()[name].open(ctx, s.Conn, "http://"+Address)
	if err != nil {
		return err
	}
	f.tls = s.Mesh.TLS.Clone()
	s.Ready()
	return f.ServeHandler(ctx, handler)
}
