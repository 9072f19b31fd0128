package external

import (
	"net"
	"net/http"
	"sync"
	"time"
)

// A Presence follows what an agent holds open at its endpoint, through which it could still write.
type Presence struct {
	mu       sync.Mutex
	requests int
	changed  time.Time
	// left has the MCP sessions whose client has closed its stream and sent nothing since.
	left map[string]bool
}

func (p *Presence) add(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests += n
	p.changed = time.Now()
}

// ConnState counts a server's connections. With keep-alives off, none stays open unless it is in use.
func (p *Presence) ConnState(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.add(1)
	case http.StateClosed, http.StateHijacked:
		p.add(-1)
	}
}

// Sessions notices a client that leaves by closing its stream, as the TypeScript SDK does, with no DELETE.
func (p *Presence) Sessions(next http.Handler) http.Handler {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = map[string]bool{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mark := func(left bool) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.left[r.Header.Get("Mcp-Session-Id")] = left
		}
		mark(false)
		next.ServeHTTP(w, r)
		if r.Method == http.MethodGet && r.Context().Err() != nil {
			mark(true)
		}
	})
}

// Held names something that is still open, given the ids of the MCP sessions, or else returns "".
// It also tells when a connection last opened or closed.
func (p *Presence) Held(sessions []string) (what string, changed time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range sessions {
		if !p.left[id] {
			what = "a session at its mcp_url"
		}
	}
	if p.requests > 0 && what == "" {
		what = "a connection to its mcp_url or its model"
	}
	return what, p.changed
}
