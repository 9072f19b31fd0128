package dashboard

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// sendToken writes a piece of an agent's reply ahead of the turn's HTML, as a comment that tokens.ts shows.
// An empty one clears what is shown: it was withdrawn, or the agent has gone on to a call. The run's id comes
// first in the same way, so that a reload during the turn finds it.
func (v *pageRequest) sendToken(event *runnerv1.ChatResponse) {
	kind, text := "token", event.GetToken().GetText()
	if event.GetStarted() != nil {
		kind, text = "run", event.GetStarted().GetRunId()
	} else if event.GetToken() == nil && event.GetTool() == nil {
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("X-Accel-Buffering", "no")
	// The escaped text has no ">", so it cannot end the comment. If the browser has gone, the turn goes on.
	_, _ = fmt.Fprintf(v.w, "<!--%s:%s-->", kind, url.PathEscape(text))
	_ = http.NewResponseController(v.w).Flush()
}
