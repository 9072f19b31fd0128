package documents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestAServerRefusesOtherWeightsThanWereGated(t *testing.T) {
	t.Parallel()
	var digest atomic.Value
	digest.Store("aaaa")
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(
			w,
			`{"models": [{"name": "small:latest", "digest": %q}], "message": {"role": "assistant", "content": "Hello."}, "done": true, "done_reason": "stop"}`,
			digest.Load(),
		)
	}))
	t.Cleanup(ollama.Close)
	server, dir := harness.Up(t, "OLLAMA_HOST="+ollama.URL), harness.Project(t, library, `
-- shipyard.yaml --
{name: library, profiles: {default: ollama/small}}
-- servers/desk.yaml --
{name: desk, agents: [clerk]}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Greet., profile: default, knowledge: [guide]}
-- agents/clerk/scenarios/all.yaml --
{name: greets, conversation: [{user: Hi}], assert: [{reply_contains: Hello}]}
`)
	for _, name := range []string{"desk", "clerk"} {
		server.Run(t, dir, "deploy", name, "--hold").Want(t, 0)
		digest.Store("bbbb")
		server.Run(t, dir, "promote", name).Want(t, 1, "has digest bbbb here, and was gated with aaaa")
		digest.Store("aaaa")
		server.Run(t, dir, "promote", name).Want(t, 0, "LIVE")
	}
}
