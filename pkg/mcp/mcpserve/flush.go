package mcpserve

import (
	"net/http"
	"sync"
	"time"
)

// flushDelay is the longest that an event waits for the end of its response.
const flushDelay = 5 * time.Millisecond

// flushLate sends a response's last event together with its end. The SDK flushes each event at once, so an
// answer would otherwise take two packets, and wake its client twice.
func flushLate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		late := &lateFlusher{ResponseWriter: w}
		defer late.end()
		next.ServeHTTP(late, r)
	})
}

type lateFlusher struct {
	http.ResponseWriter
	mu sync.Mutex
	// due is nil unless a flush is waiting.
	due *time.Timer
}

func (w *lateFlusher) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ResponseWriter.Write(data)
}

func (w *lateFlusher) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due == nil {
		w.due = time.AfterFunc(flushDelay, w.flushNow)
	}
}

func (w *lateFlusher) flushNow() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due != nil {
		w.due = nil
		_ = http.NewResponseController(w.ResponseWriter).Flush() // The next write fails too.
	}
}

// end leaves what is waiting to the server, which flushes when the handler returns.
func (w *lateFlusher) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due != nil {
		w.due.Stop()
		w.due = nil
	}
}
