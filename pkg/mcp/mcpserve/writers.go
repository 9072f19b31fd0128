package mcpserve

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const flushDelay = time.Millisecond

// A timedWriter is a response that a timer may use too, until it is closed.
type timedWriter struct {
	http.ResponseWriter
	mu     sync.Mutex
	timer  *time.Timer
	closed bool
}

// after is called with the lock, and calls act with it.
func (w *timedWriter) after(d time.Duration, act func()) {
	w.timer = time.AfterFunc(d, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer = nil; !w.closed {
			act()
		}
	})
}

func (w *timedWriter) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed = true; w.timer != nil {
		w.timer.Stop()
	}
}

// flushNow ignores a client that has gone, which ends the request's context.
func (w *timedWriter) flushNow() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

// A lateFlusher lets a stream's last event and its end leave in one write, where the SDK makes two.
type lateFlusher struct{ timedWriter }

func (w *lateFlusher) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ResponseWriter.Write(data)
}

func (w *lateFlusher) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer == nil {
		w.after(flushDelay, w.flushNow)
	}
}

// An answerWriter sends one message as JSON. If that is slow to come it opens a stream, so that no proxy gives up.
type answerWriter struct {
	timedWriter
	streams bool
}

func awaitAnswer(response http.ResponseWriter) *answerWriter {
	w := &answerWriter{timedWriter: timedWriter{ResponseWriter: response}}
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	w.mu.Lock()
	defer w.mu.Unlock()
	w.after(mcp.DefaultStreamKeepAlive, w.keepAlive)
	return w
}

func (w *answerWriter) keepAlive() {
	w.streams = true
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	_, _ = io.WriteString(w, ":\n\n")
	w.flushNow()
	w.after(mcp.DefaultStreamKeepAlive, w.keepAlive)
}

// oneLine is safe for JSON, where a line can end only between tokens.
var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

func (w *answerWriter) answer(message []byte) {
	if w.close(); w.streams {
		message = []byte("event: message\ndata: " + oneLine.Replace(string(message)) + "\n\n")
	} else {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(message)))
	}
	_, _ = w.Write(message) // A client that has gone needs none.
}

// withhold ends the response with no message, as that of a cancelled request must.
func (w *answerWriter) withhold() {
	if w.close(); !w.streams {
		w.Header().Set("Content-Type", "text/event-stream")
	}
}
