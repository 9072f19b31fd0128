package mcpserve

import (
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	mostSessions  = 10_000
)

// sessionCount counts open sessions, by token and in all.
type sessionCount struct {
	mu       sync.Mutex
	perToken int
	byToken  map[string]int
	total    int
}

func (s *sessionCount) take(token string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.byToken[token] >= s.perToken:
		return fmt.Errorf(
			"this token is at its limit of %d open sessions; end one, or wait until one has been idle long enough",
			s.perToken,
		)
	case s.total >= mostSessions:
		return fmt.Errorf("the server is at its limit of %d open sessions", mostSessions)
	}
	s.byToken[token]++
	s.total++
	return nil
}

func (s *sessionCount) release(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	if s.byToken[token]--; s.byToken[token] == 0 {
		delete(s.byToken, token)
	}
}

// limitSessions takes a place before a session can open, and gives it back when the session ends.
func limitSessions(server *mcp.Server, perToken int, next http.Handler) http.Handler {
	count := &sessionCount{perToken: perToken, byToken: map[string]int{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || r.Header.Get(sessionHeader) != "" {
			next.ServeHTTP(w, r)
			return
		}
		var token string
		if info := auth.TokenInfoFromContext(r.Context()); info != nil {
			token = info.UserID
		}
		if err := count.take(token); err != nil {
			w.Header().Set("Retry-After", "60")
			http.Error(w, err.Error(), http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
		id := w.Header().Get(sessionHeader)
		go func() {
			defer count.release(token)
			for session := range server.Sessions() {
				if id != "" && session.ID() == id {
					_ = session.Wait() // However it ends, its place is free.
				}
			}
		}()
	})
}
