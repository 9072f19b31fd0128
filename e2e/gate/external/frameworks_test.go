package external

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	responseWith = `{"id":"resp_%d","object":"response","created_at":1,"model":"m","status":"completed","output":[%s],` +
		`"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{"input_tokens":100,"output_tokens":10,` +
		`"total_tokens":110,"input_tokens_details":{"cached_tokens":0},"output_tokens_details":{"reasoning_tokens":0}}}`
	callItem = `{"type":"function_call","id":"fc_1","call_id":"call_1","name":"credits__add","arguments":"{\"amount\":5}",` +
		`"status":"completed"}`
	textItem = `{"type":"message","id":"msg_1","role":"assistant","status":"completed",` +
		`"content":[{"type":"output_text","text":"Done.","annotations":[]}]}`
	messageWith = `{"id":"msg_1","type":"message","role":"assistant","model":"m","content":[%s],"stop_reason":%q,` +
		`"usage":{"input_tokens":100,"output_tokens":10}}`
)

// provider credits 5 and then says so, in the two protocols that the examples use by default and in no other.
func provider(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var asked struct{ Stream bool }
	if json.Unmarshal(body, &asked) != nil || r.Header.Get("Authorization") != "Bearer the-real-key" {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	item := callItem
	if strings.Contains(string(body), "function_call_output") {
		item = textItem
	}
	response := fmt.Sprintf(responseWith, len(body), item)
	switch path := r.URL.Path; {
	case path == "/v1/messages" && strings.Contains(string(body), "tool_result"):
		_, _ = fmt.Fprintf(w, messageWith, `{"type":"text","text":"Done."}`, "end_turn")
	case path == "/v1/messages":
		_, _ = fmt.Fprintf(w, messageWith, `{"type":"tool_use","id":"toolu_1","name":"add_credit","input":{"amount":5}}`, "tool_use")
	case path != "/v1/responses":
		http.NotFound(w, r)
	case !asked.Stream:
		_, _ = io.WriteString(w, response)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		emit := func(kind, fields string) {
			_, _ = fmt.Fprintf(w, "data: {\"type\":\"response.%s\",%s}\n\n", kind, fields)
		}
		emit("created", `"response":`+response)
		if emit("output_item.added", `"output_index":0,"item":`+item); item == textItem {
			emit("output_text.delta", `"item_id":"msg_1","delta":"Done."`)
		}
		emit("output_item.done", `"output_index":0,"item":`+item)
		emit("completed", `"response":`+response)
	}
}

func TestFrameworks(t *testing.T) {
	if os.Getenv("SHIPYARD_TEST_AGENTS") == "" {
		t.Skip("skipped, because only make test-agents installs the frameworks")
	}
	server := httptest.NewServer(http.HandlerFunc(provider))
	t.Cleanup(server.Close)
	python := filepath.Join(harness.Root, ".cache/python-agents/bin/python")
	for script, program := range map[string]string{
		"python/with_openai_agents.py": python, "python/with_pydantic_ai.py": python, "python/with_anthropic.py": python,
		"typescript/dist/agent.js": "node",
	} {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			dir := project(t, fmt.Sprintf("command: [%q, %q]", program, filepath.Join(harness.Root, "examples/agents", script)))
			if strings.Contains(script, "anthropic") {
				replace(t, dir, agentFile, "tools: [credits.add]\nexternal: {", "external: {tools: [add_credit], ")
				harness.Write(t, dir, strings.ReplaceAll(files[strings.Index(files, "-- "+scenarioFile):], "credits.add", "add_credit"))
				harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reckless").Want(t, 1, "BLOCKED")
			}
			harness.Run(t, dir, "OPENAI_BASE_URL="+server.URL+"/v1", "OPENAI_API_KEY=the-real-key",
				"ANTHROPIC_BASE_URL="+server.URL, "ANTHROPIC_API_KEY=the-real-key", "gate", "clerk", "--json", "--record", "tape.json").
				Want(t, 0, `"input_tokens": 200`, `"tool_calls": 1`)
			harness.Run(t, dir, "gate", "clerk", "--replay", "tape.json").Want(t, 0, "REPLAYED")
		})
	}
}
