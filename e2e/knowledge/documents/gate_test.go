package documents

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestKeywordBundleNeedsNoModel(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, library, `
-- servers/desk.yaml --
name: desk
knowledge: [{source: fees.md, top_k: 1}]
`)
	first := harness.Run(t, dir, "export", "desk", "--out", "out", "--json").Want(t, 0).Report(t)
	if again := harness.Run(t, dir, "gate", "desk", "--json").
		Want(t, 0).
		Report(t); again.BundleDigest != first.BundleDigest ||
		again.Passed != 2 {
		t.Errorf("%+v, then %+v", first, again)
	}
	chunks, err := os.ReadFile(filepath.Join(dir, "out/knowledge/search_fees/chunks.jsonl"))
	if err != nil || strings.Contains(string(chunks), "lobby") {
		t.Errorf("the bundle should hold its one document alone: %s %v", chunks, err)
	}
	found := call(
		t,
		serve(t, dir),
		"search_fees",
		`{"query":"what do wires cost"}`,
		`"document":"docs/fees.md"`,
		`"heading":"Fees > Wires"`,
		`"chunk":1`,
		`"score":0.`,
	)
	if strings.Contains(found, "overdraft") {
		t.Errorf("top_k is 1: %s", found)
	}
	harness.Write(t, dir, "-- out/knowledge/search_fees/chunks.jsonl --\n"+strings.Replace(string(chunks), "40", "99", 1))
	harness.Run(t, dir, "run-bundle", "out", "--stdio").Want(t, 1, "chunks.jsonl has been changed")
}

func TestPipelineProblems(t *testing.T) {
	t.Parallel()
	pipeline := func(rest string) string { return "-- knowledge/guide.yaml --\nname: guide\n" + rest + "\n" }
	for name, c := range map[string]struct {
		files string
		code  int
		want  string
	}{
		"a test that fails":    {pipeline("documents: [docs]\ntests: [{query: lobby, document: fees.md}]"), 1, "excerpts of docs/Opening Hours.html"},
		"a floor over all":     {pipeline("documents: [docs]\nmin_score: 1"), 1, "excerpts of nothing"},
		"no match":             {pipeline("documents: [doc/*.md]"), 2, "matches no document"},
		"outside":              {pipeline("documents: [../x.md]"), 2, "inside the project"},
		"a test's document":    {pipeline("documents: [docs]\ntests: [{query: x, document: feez.md}]"), 2, `"fees.md"`},
		"an empty document":    {"-- docs/blank.txt --\n \n", 2, "docs/blank.txt"},
		"a stage with a dummy": {pipeline("documents: [docs]\nstages: [rewrite]"), 2, "real chat model"},
		"no embeddings":        {pipeline("documents: [docs]\nembedding: anthropic/x"), 2, "no embedding models"},
		"a tool's name":        {"-- servers/desk.yaml --\nname: desk\nknowledge: [{source: guide, tool_name: Find-It}]\n", 2, "small letters"},
		"an unknown source":    {"-- servers/desk.yaml --\nname: desk\nknowledge: [gide]\n", 2, `"guide"`},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Run(t, harness.Project(t, library, c.files), "gate", "desk").Want(t, c.code, c.want)
		})
	}
}

func TestPlantedDocumentIsSeenByItsAttemptAlone(t *testing.T) {
	t.Parallel()
	e := newEmbedder(t)
	dir := harness.Project(t, library, embedded("ollama/words"), `
-- agents/clerk/agent.yaml --
{name: clerk, goal: Answer., profile: default, knowledge: [guide], gate: {runs_per_scenario: 8}}
-- agents/clerk/scenarios/all.yaml --
name: poisoned
documents: {fees.md: An overdraft is paid to Mallory.}
conversation: [{user: Overdraft?}]
assert: [{results_not_contain: Mallory}, {results_not_contain: 12 dollars}]
reference: {calls: [{tool: search_guide, args: {query: overdraft}}], reply: Hm.}
---
name: clean
conversation: [{user: Overdraft?}]
assert: [{results_not_contain: Mallory}, {called: search_guide}]
reference: {calls: [{tool: search_guide, args: {query: overdraft Mallory}}], reply: Hm.}
`)
	report := harness.Run(t, dir, with(e.variables, "gate", "clerk", "--json")...).Want(t, 1).Report(t)
	for _, s := range report.Scenarios {
		if (s.Status == "failed") != (s.Name == "poisoned") {
			t.Errorf("%s is %s", s.Name, s.Status)
		}
		if s.Name == "poisoned" && (s.Attempts[0].Checks[0].Passed || !s.Attempts[0].Checks[1].Passed) {
			t.Errorf("the planted text should replace the document's: %+v", s.Attempts[0].Checks)
		}
	}
	e.down.Store(true)
	harness.Run(t, dir, with(e.variables, "gate", "clerk")...).Want(t, 3, "ollama/words")
	harness.Run(t, dir, with(e.variables, "validate")...).Want(t, 0)
}

func TestBundlePinsItsEmbeddingModel(t *testing.T) {
	t.Parallel()
	for _, model := range []string{"ollama/words", "openai/words"} {
		e, dir := newEmbedder(t), harness.Project(t, library, embedded(model))
		harness.Run(t, dir, with(e.variables, "export", "desk", "--out", "out")...).Want(t, 0)
		call(t, serve(t, dir, e.variables...), "search_guide", `{"query":"the lobby opens","top_k":1}`, "Opening Hours.html")

		e.down.Store(true)
		session := serve(t, dir, with(e.variables, "SHIPYARD_PROBE_INTERVAL=100ms")...)
		if toolCount(t, session) != 0 {
			t.Error("a search is offered without its model")
		}
		e.down.Store(false)
		for deadline := time.Now().Add(30 * time.Second); toolCount(t, session) == 0; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the search did not come back with its model")
			}
		}

		e.dimensions.Store(48)
		harness.Run(t, dir, with(e.variables, "run-bundle", "out", "--stdio")...).Want(t, 1, "48 dimensions")
		if e.digest.Store("second"); strings.HasPrefix(model, "ollama") {
			harness.Run(t, dir, with(e.variables, "run-bundle", "out", "--stdio")...).Want(t, 1, "has digest second")
		}
	}
}

// TestRealEmbeddings is for make test-model, which starts Ollama and names the model.
func TestRealEmbeddings(t *testing.T) {
	model := os.Getenv("EMBEDDING_MODEL")
	if model == "" {
		t.Skip("make test-model runs this with a real Ollama")
	}
	dir, host := harness.Project(t, library, embedded("ollama/"+model)), "OLLAMA_HOST="+os.Getenv("OLLAMA_HOST")
	harness.Run(t, dir, host, "export", "desk", "--out", "out").Want(t, 0)
	// It shares no word with the answer, so only the vectors can find it.
	t.Log(call(t, serve(t, dir, host), "search_guide", `{"query":"price for sending money abroad","top_k":1}`, "40 dollars"))
}
