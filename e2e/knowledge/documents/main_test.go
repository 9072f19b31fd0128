// Package documents tests knowledge through the real binary: gates, bundles, commands and MCP tools.
package documents

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const library = `
-- shipyard.yaml --
name: library
profiles: {default: dummy/reference}
-- docs/fees.md --
# Fees
## Overdraft
An overdraft costs 12 dollars a day.
## Wires
A wire to another country costs 40 dollars.
-- docs/Opening Hours.html --
<html><body><h1>Hours</h1><p>The lobby opens at nine on weekdays.</p></body></html>
-- docs/logo.png --
not a document
-- private/salaries.md --
The manager earns a zebra.
-- knowledge/guide.yaml --
name: guide
documents: [docs]
tests: [{query: cost of an overdraft, document: fees.md, top_k: 1}]
-- servers/desk.yaml --
name: desk
description: Answers from the guide.
knowledge: [guide]
`

func embedded(model string) string {
	return "-- knowledge/guide.yaml --\nname: guide\ndocuments: [docs]\nembedding: " + model + "\n"
}

// An embedder stands in for Ollama and OpenAI. Its vectors count words.
type embedder struct {
	variables         []string
	texts, dimensions atomic.Int64
	digest            atomic.Value
	down              atomic.Bool
}

func newEmbedder(t *testing.T) *embedder {
	e := &embedder{}
	e.dimensions.Store(32)
	e.digest.Store("first")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e.down.Load() {
			w.Header().Set("Retry-After", "0")
			http.Error(w, `{"error":"down"}`, http.StatusServiceUnavailable)
			return
		}
		if strings.Contains(r.URL.Path, "pull") {
			t.Error("a model was pulled")
		}
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		e.texts.Add(int64(len(request.Input)))
		var vectors, data []any
		for i, text := range request.Input {
			vector := make([]float32, e.dimensions.Load())
			for word := range strings.FieldsSeq(strings.ToLower(text)) {
				sum := fnv.New32a()
				sum.Write([]byte(word))
				vector[int(sum.Sum32())%len(vector)]++
			}
			vectors, data = append(vectors, vector), append([]any{map[string]any{"index": i, "embedding": vector}}, data...)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).
			Encode(map[string]any{"embeddings": vectors, "data": data, "models": []any{map[string]any{"name": "words:latest", "digest": e.digest.Load()}}})
	}))
	t.Cleanup(server.Close)
	e.variables = []string{"OLLAMA_HOST=" + server.URL, "OPENAI_BASE_URL=" + server.URL}
	return e
}

func with(variables []string, args ...string) []string {
	return append(variables[:len(variables):len(variables)], args...)
}

func connect(t *testing.T, transport sdk.Transport, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// serve runs the bundle that a project exported to out/.
func serve(t *testing.T, dir string, variables ...string) *sdk.ClientSession {
	return connect(
		t,
		&sdk.CommandTransport{Command: harness.Command(dir, with(variables, "run-bundle", "out", "--stdio")...)},
		nil,
	)
}

func call(t *testing.T, session *sdk.ClientSession, tool, arguments string, texts ...string) string {
	t.Helper()
	result, err := session.CallTool(
		t.Context(),
		&sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(cmp.Or(arguments, "{}"))},
	)
	if err != nil {
		t.Fatal(err)
	}
	text := result.Content[0].(*sdk.TextContent).Text
	for _, want := range texts {
		if !strings.Contains(text, want) {
			t.Fatalf("%s: no %q in %s", tool, want, text)
		}
	}
	return text
}

func toolCount(t *testing.T, session *sdk.ClientSession) int {
	list, err := session.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return len(list.Tools)
}
