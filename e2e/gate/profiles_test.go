package gate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func withProfile(t *testing.T, profile string) string {
	return harness.Project(
		t,
		lockers,
		file("shipyard.yaml", "name: gym\ndatabase: {schema: schema.sql}\nprofiles:\n  main: "+profile),
	)
}

func TestAGateSpeaksResponsesAndKeepsNoReasoning(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent := string(body)
		if r.URL.Path != "/responses" || !strings.Contains(sent, `"reasoning":{"effort":"low","summary":"auto"}`) {
			t.Errorf("%s was sent %s", r.URL, sent)
		}
		output := `{"type": "reasoning", "encrypted_content": "thought"}, {"type": "function_call", "call_id": "a", "name": "find", "arguments": "{}"}`
		if strings.Contains(sent, `"thought"`) {
			output = `{"type": "message", "content": [{"text": "It is locker 8."}]}`
		}
		_, _ = io.WriteString(w, `{"status": "completed", "output": [`+output+`]}`)
	}))
	defer server.Close()
	dir := withProfile(t, "{model: openai/m, api: responses, reasoning_effort: low, extra: {reasoning: {summary: auto}}}")
	recording := filepath.Join(t.TempDir(), "recording.json")
	report := harness.Run(t, dir, "OPENAI_BASE_URL="+server.URL, "gate", "desk", "--record", recording, "--json").Want(t, 0).Stdout
	kept, _ := os.ReadFile(recording)
	if strings.Contains(report, "thought") || strings.Contains(strings.ToLower(string(kept)), "provider") {
		t.Errorf("the reasoning was kept:\n%s\n%s", report, kept)
	}
	harness.Run(t, dir, "gate", "desk", "--replay", recording).Want(t, 0)
}

func TestAProfileCannotSetWhatShipyardDecides(t *testing.T) {
	t.Parallel()
	dir := withProfile(t, "{model: openai/m, api: response, reasoning_effort: hihg, "+
		"extra: {store: true, options: {num_predict: 9}, generationConfig: null}}\n  other: {model: openai/m, extra: fast}")
	harness.Run(t, dir, "validate").Want(t, 2, `unknown api "response"`, `unknown reasoning_effort "hihg"`,
		"extra cannot set store", "extra cannot set options.num_predict", "generationConfig must be a mapping", "extra is a mapping")
}
