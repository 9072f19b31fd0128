package front

import (
	"context"
	"io"
	"net/http"

	"google.golang.org/grpc"
)

// routes has every HTTP surface.
func (f *Front) routes(_ context.Context, conn *grpc.ClientConn) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ready\n") })
	return mux, nil
}
