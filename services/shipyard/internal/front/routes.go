package front

import (
	"context"
	"io"
	"net/http"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/services/mcpgateway"
)

// routes has every HTTP surface.
func (f *Front) routes(ctx context.Context, conn *grpc.ClientConn) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ready\n") })
	mcpConfig, err := mcpgateway.ConfigFromEnv(f.URL)
	if err != nil {
		return nil, err
	}
	mux.Handle("/mcp", mcpgateway.New(conn, mcpConfig))
	live := mcpgateway.Live(ctx, conn, mcpConfig)
	mux.Handle("/mcp/{name}", live)
	mux.Handle("/mcp/{project}/{name}", live)
	api, err := rest(ctx, conn)
	mux.Handle("/v1/", api)
	return mux, err
}
