package standalone

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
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
	either := func(next http.HandlerFunc) http.Handler {
		return mcpserve.CheckOrigin(own, requireBearer(next, [][]byte{s.TokenHash, s.ApproverHash}))
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /readyz", s.serveReady)
	// A bundle for stdio has a port only for its approver.
	if s.bundle.Server.Transport != "stdio" {
		limits := mcpserve.Limits{SessionsPerToken: mostSessions, SessionIdle: s.SessionIdle, Streams: ctx}
		endpoint := mcpserve.CheckOrigin(own, s.admitClients(s.MCP.Handler(limits)))
		routes.Handle("/mcp", s.SignIn.Advertise(endpoint))
		routes.Handle("/.well-known/", s.SignIn.Advertise(http.NotFoundHandler()))
	}
	routes.Handle("GET /metrics", either(s.serveMetrics))
	routes.Handle("GET /status", either(s.serveStatus))
	routes.Handle("POST /status/calls/{id}/{decision}", either(s.forApprover(s.serveDecision)))
	routes.Handle("GET /status/runs/{id}", either(s.forApprover(s.serveRun)))
	routes.Handle("POST /status/undo", either(s.forApprover(s.serveUndo)))
	if s.StatusPage {
		routes.Handle("/{$}", s.page())
	}
	d.routes.Store(routes)
}

func matches(token string, hash []byte) bool {
	sum := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(sum[:], hash) == 1
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func requireBearer(next http.Handler, hashes [][]byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.ContainsFunc(hashes, func(hash []byte) bool { return matches(bearer(r), hash) }) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this needs the server's token, as: Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
