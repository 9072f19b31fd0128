package serve

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestAnAgentIsATool(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		amount, asked := strings.CutPrefix(chat.Last("user"), "Credit ")
		switch {
		case down.Load() && chat.Model == "local":
			return harness.Answer{Status: http.StatusPaymentRequired}
		case chat.Step() == 0 && chat.Model == "reckless":
			return harness.Answer{Tool: "give", Args: `{"amount": 1}`}
		case chat.Step() == 0 && asked:
			return harness.Answer{Tool: "give", Args: `{"amount": ` + amount + `, "card": "` + card + `"}`}
		}
		return harness.Answer{Text: fmt.Sprintf("%s after %d messages: %s", chat.Model, len(chat.Messages), chat.Last("tool"))}
	})
	bundle, home := export(t, harness.Project(t, deskProject), model, "front"), filepath.Join(t.TempDir(), "none")
	live, _ := database(t)
	s := serve(t, bundle, live, model, speaks, "SHIPYARD_HOME="+home, "SHIPYARD_TRUSTED_KEY="+harness.Run(t, bundle, "key").Stdout)
	for _, revision := range revisions {
		asked := 0
		c := s.connect(revision, as(revision), person(func(question string) bool {
			asked++
			return strings.Contains(question, `"amount":30,"card":"[masked]"`) && strings.Contains(question, "clerk")
		}))
		var first struct {
			ID string `json:"conversation_id"`
		}
		must(
			t,
			json.Unmarshal([]byte(c.ok("ask_clerk", `{"message": "Credit 30"}`, "local after 4 messages", `"outcome":"ok"`)), &first),
		)
		again := func(message string) string {
			return `{"message": "` + message + `", "conversation_id": "` + first.ID + `"}`
		}
		c.ok("ask_clerk", again("Credit 40"), "after 8 messages", `"outcome":"refused"`)
		c.ok("ask_clerk", again("Credit 1"), `"outcome":"ok"`)
		c.ok("ask_clerk", again("Credit 1"), `"outcome":"ok"`)
		// Neither a new conversation nor a new session lifts the limit.
		c.ok("ask_clerk", `{"message": "Credit 1"}`, `"outcome":"blocked"`)
		s.connect(with2025, as(revision), nil).ok("ask_clerk", again("Credit 1"), `"outcome":"blocked"`)
		s.connect(revision, as("other"), nil).refused("ask_clerk", again("Hello"), "no such conversation")
		if c.refused("ask_clerk", `{"message": " "}`, "not valid"); asked != 2 {
			t.Errorf("the person was asked %d times", asked)
		}
	}
	down.Store(true)
	s.connect(with2026, as("F"), nil).ok("ask_clerk", `{"message": "Hello"}`, "spare after 2 messages")
	log := s.stop()
	has(t, log, `"agent":"clerk"`, `"tool":"ask_clerk"`)
	lacks(t, log, card)
	if _, err := os.Stat(home); err == nil {
		t.Error("a home was made, though the state has a place of its own")
	}
}

func TestAModelIsPinnedByItsDigest(t *testing.T) {
	t.Parallel()
	var digest atomic.Value
	digest.Store("aaaa")
	ollama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case digest.Load() == "":
			fmt.Fprint(w, `{"models": []}`)
		case r.URL.Path == "/api/tags":
			fmt.Fprintf(w, `{"models": [{"name": "small:latest", "digest": %q}]}`, digest.Load())
		default:
			fmt.Fprint(w, `{"message": {"role": "assistant", "content": "Hello."}, "done": true, "done_reason": "stop"}`)
		}
	}))
	t.Cleanup(ollama.Close)
	host := "OLLAMA_HOST=" + ollama.URL
	project := harness.Project(
		t,
		deskProject,
		"-- shipyard.yaml --\n{name: desk, database: {schema: schema.sql}, profiles: {default: ollama/small}}",
		"-- agents/clerk/agent.yaml --\n{name: clerk, goal: Greet., profile: default, tools: [builtin.hash], instructions: Greet.}",
	)
	bundle := export(t, project, host, "front")
	s := serve(t, bundle, host, quickProbes)
	c := s.connect(with2026, nil, nil)
	becomes := func(next, tools, status string) {
		t.Helper()
		digest.Store(next)
		eventually(
			t,
			"the status has "+status,
			func() bool { return c.tools() == tools && strings.Contains(s.get("/status"), status) },
		)
	}
	becomes("bbbb", "", "has digest bbbb here, and was gated with aaaa")
	start(t, bundle, host).Want(t, 1, "has digest bbbb here")
	becomes("", "", "ollama pull small")
	start(t, bundle, host).Want(t, 0)
	harness.Run(t, project, host, "export", "front", "--out", t.TempDir()).Want(t, 3, "pin the model", "ollama pull small")
	becomes("aaaa", "ask_clerk", `"digest":"aaaa"`)
	c.ok("ask_clerk", `{"message": "Hi"}`, "Hello.")
}
