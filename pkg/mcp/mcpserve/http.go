package mcpserve

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// firstStateless is the first revision without sessions. Revisions are dates, so they sort as text.
	firstStateless = "2026-07-28"
	largestRequest = 4 << 20
)

// Limits bound what an endpoint keeps open.
type Limits struct {
	// These limit the sessions of the 2025 revisions. A token is the UserID of the SDK's auth.TokenInfo.
	SessionsPerToken int
	SessionIdle      time.Duration
	// Streams ends the streams on which clients hear of list changes. If it is nil, GET opens none.
	Streams context.Context
}

// Handler serves Streamable HTTP in both revisions. It checks neither origin nor token.
func Handler(server *mcp.Server, limits Limits) http.Handler {
	// The SDK's stateless handler cannot ask a 2025 client anything, and its stateful one refuses a 2026 client.
	transport := func(stateless bool) http.Handler {
		options := &mcp.StreamableHTTPOptions{
			Stateless: stateless, SessionTimeout: limits.SessionIdle, MaxRequestBodyBytes: largestRequest,
			PropagateRequestCancellation: true,
			// It would refuse a reverse proxy on this machine. The origin and the token stop DNS rebinding.
			DisableLocalhostProtection: true,
		}
		return flushLate(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
	}
	stateless, stateful := transport(true), limitSessions(server, limits.SessionsPerToken, transport(false))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if limits.Streams != nil && (r.Method == http.MethodGet || r.Header.Get("Mcp-Method") == "subscriptions/listen") {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(limits.Streams, cancel)()
			r = r.WithContext(ctx)
		}
		switch {
		case r.Method == http.MethodGet && limits.Streams == nil:
			w.Header().Set("Allow", "POST, DELETE")
			http.Error(w, "this endpoint has no event stream", http.StatusMethodNotAllowed)
		case r.Header.Get("Mcp-Protocol-Version") >= firstStateless:
			stateless.ServeHTTP(w, r)
		default:
			stateful.ServeHTTP(w, r)
		}
	})
}

// CheckOrigin refuses pages that are not from one of the server's own URLs, which the SDK does not.
func CheckOrigin(urls []string, next http.Handler) http.Handler {
	var own []string
	for _, address := range urls {
		if u, err := url.Parse(strings.ToLower(address)); err == nil && u.Host != "" {
			own = append(own, u.Scheme+"://"+strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && !slices.Contains(own, origin) {
			http.Error(w, "pages of another origin may not use this endpoint", http.StatusForbidden)
			return
		}
		if r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		next.ServeHTTP(w, r)
	})
}
