package front

import (
	"context"
	"crypto/sha256"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
)

// Operations is what a supervisor and Prometheus ask one separate service.
func Operations(ready func() bool, metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "alive\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ready() {
			_, _ = io.WriteString(w, "ready\n")
		} else {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
		}
	})
	mux.Handle("GET /metrics", metrics)
	return mux
}

// GuardMetrics wants a token that sees everything. One that was good stays so while the registry is down,
// which is when metrics are needed most.
func GuardMetrics(authenticate access.Authenticator, next http.Handler) http.Handler {
	var admitted sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		token, err := authenticate(ctx, strings.ToValidUTF8(secret, ""))
		hash := sha256.Sum256([]byte(secret))
		if access.SeesAll(token) {
			admitted.Store(hash, true)
		} else if err == nil || status.Code(err) == codes.Unauthenticated {
			admitted.Delete(hash)
		}
		if _, ok := admitted.Load(hash); !ok {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "This needs the token of a viewer that is limited to no project or team.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
