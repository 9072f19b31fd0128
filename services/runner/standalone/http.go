package standalone

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
)

const mostSessions = 10_000

// A Door answers 503 until it is opened, so that a port can be served while its bundle is checked.
type Door struct{ routes atomic.Pointer[http.ServeMux] }

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if routes := d.routes.Load(); routes != nil {
		routes.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Retry-After", "1")
	http.Error(w, "verifying", http.StatusServiceUnavailable)
}

// Open serves a server that listens at a URL. Its clients' streams end with ctx.
func (d *Door) Open(ctx context.Context, s *Server, url string) {
	own := []string{url, strings.Replace(url, "//127.0.0.1:", "//localhost:", 1), s.PublicURL}
	guard := func(next http.Handler) http.Handler { return mcpserve.CheckOrigin(own, s.requireBearer(next)) }
	routes := http.NewServeMux()
	routes.HandleFunc("GET /readyz", s.serveReady)
	routes.Handle(
		"/mcp",
		guard(s.MCP.Handler(mcpserve.Limits{SessionsPerToken: mostSessions, SessionIdle: s.SessionIdle, Streams: ctx})),
	)
	routes.Handle("GET /metrics", guard(http.HandlerFunc(s.serveMetrics)))
	routes.Handle("GET /status", guard(http.HandlerFunc(s.serveStatus)))
	routes.Handle("POST /status/calls/{id}/{outcome}", guard(http.HandlerFunc(s.serveSettle)))
	if s.StatusPage {
		routes.Handle("/{$}", s.page())
	}
	d.routes.Store(routes)
}

func (s *Server) isToken(token string) bool {
	sum := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(sum[:], s.TokenHash) == 1
}

func (s *Server) hasBearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && s.isToken(strings.TrimSpace(token))
}

func (s *Server) requireBearer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.hasBearer(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this needs the server's token, as: Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
