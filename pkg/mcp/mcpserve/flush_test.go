package mcpserve

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// packets has what was written by the time of each flush.
type packets struct {
	*httptest.ResponseRecorder
	sent chan string
}

func (p packets) Flush() { p.sent <- p.Body.String() }

func TestOnlyTheLastEventWaitsForTheEndOfItsResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := packets{httptest.NewRecorder(), make(chan string, 3)}
		flushLate(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for i, event := range []string{"progress ", "question ", "answer"} {
				time.Sleep(time.Duration(i) * time.Second)
				_, _ = w.Write([]byte(event))
				_ = http.NewResponseController(w).Flush()
			}
		})).ServeHTTP(out, httptest.NewRequest(http.MethodPost, "/", nil))
		time.Sleep(time.Second)
		close(out.sent)
		for _, want := range []string{"progress ", "progress question ", ""} {
			if got := <-out.sent; got != want {
				t.Errorf("flushed %q, want %q", got, want)
			}
		}
		if got := out.Body.String(); got != "progress question answer" {
			t.Errorf("wrote %q", got)
		}
	})
}
