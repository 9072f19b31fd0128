package documents

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestKnowledgeOnAServer(t *testing.T) {
	t.Parallel()
	e := newEmbedder(t)
	server, dir := harness.Up(t, e.variables...),
		harness.Project(t, library, embedded("ollama/words"), "-- knowledge/Guide.txt --\nA loose note.\n")
	outside := harness.Project(t, "-- cards.md --\nA lost card is replaced by a giraffe.\n-- blank.txt --\n\n")
	run := func(code int, want string, args ...string) harness.Outcome {
		t.Helper()
		return server.Run(t, dir, args...).Want(t, code, want)
	}
	endpoint := func(path string) *sdk.ClientSession {
		client := &http.Client{Transport: bearer(server.Token(t, "operator", "--role", "admin"))}
		return connect(t, &sdk.StreamableClientTransport{Endpoint: server.URL + path, HTTPClient: client}, &sdk.ClientOptions{
			ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
				return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}, nil
			},
		})
	}
	run(0, "LIVE", "deploy", "desk")
	if listed := run(0, "docs/fees.md", "knowledge", "list").Stdout; strings.Contains(listed, "salaries") ||
		strings.Contains(listed, "logo") {
		t.Errorf("files that no pipeline wants were uploaded: %s", listed)
	}
	run(0, "tool_name: search_guide_2", "knowledge", "suggest")

	before := e.texts.Load()
	run(
		1,
		"failed     guide  knowledge/guide.added/blank.txt",
		"knowledge",
		"add",
		"guide",
		filepath.Join(outside, "cards.md"),
		filepath.Join(outside, "blank.txt"),
	)
	run(0, "3 documents, of which 0", "knowledge", "status")
	if embedded := e.texts.Load() - before; embedded != 1 {
		t.Errorf("%d texts were embedded for one new chunk", embedded)
	}
	run(0, "giraffe", "knowledge", "search", "guide", "lost card", "--document", "cards.md")
	run(2, `"cards.md"`, "knowledge", "search", "guide", "lost card", "--document", "cardz.md")
	asLoans := "SHIPYARD_TOKEN=" + server.Token(t, "loans", "--role", "viewer", "--project", "library", "--team", "loans")
	if listed := run(0, "docs/fees.md", asLoans, "knowledge", "list").Stdout; strings.Contains(listed, "desk") {
		t.Errorf("a team sees what is not its own: %s", listed)
	}
	harness.Write(t, outside, "-- cards.md --\n\n")
	run(1, "cannot be read", "knowledge", "add", "guide", filepath.Join(outside, "cards.md"))
	run(0, "giraffe", "knowledge", "search", "guide", "lost card")
	run(2, "project's folder", "knowledge", "remove", "fees.md")

	live := endpoint("/mcp/desk")
	if strings.Contains(call(t, live, "search_guide", `{"query":"lost card"}`), "giraffe") {
		t.Error("a live version changed without a gate")
	}
	run(0, "document knowledge/guide.added/cards.md", "agents", "--json")
	run(0, "LIVE", "deploy", "desk")
	call(t, live, "search_guide", `{"query":"lost card"}`, "giraffe")

	harness.Write(t, dir, "-- docs/fees.md --\nAll is free.\n", embedded("ollama/words")+"chunk_tokens: 100\n")
	if err := os.Remove(filepath.Join(dir, "docs/Opening Hours.html")); err != nil {
		t.Fatal(err)
	}
	run(0, "Pushed", "push")
	run(0, "", "agents", "--json").Want(t, 0, "document docs/fees.md", "document docs/Opening Hours.html", "pipeline guide")

	manage := endpoint("/mcp")
	call(
		t,
		manage,
		"shipyard_knowledge_add",
		`{"pipeline":"notes","name":"a.md","text":"Otters sleep holding hands."}`,
		"ingested",
	)
	call(t, manage, "shipyard_knowledge_add", `{"pipeline":"notes","name":"../a.md","text":"x"}`, "a document's name")
	call(t, manage, "shipyard_knowledge_search", `{"pipeline":"notes","query":"otter"}`, "holding hands")
	call(t, manage, "shipyard_knowledge_list", "", "knowledge/notes.added/a.md")
	call(t, manage, "shipyard_knowledge_status", `{"pipeline":"notes"}`, "unchanged")
	call(t, manage, "shipyard_knowledge_suggest", "", "search_notes")
	call(t, manage, "shipyard_knowledge_remove", `{"document":"a.md"}`, "knowledge/notes.added/a.md")
	run(2, "no pipeline", "knowledge", "search", "notes", "otter")

	run(0, "knowledge/guide.added/cards.md", "pull")
	harness.Run(t, dir, with(e.variables, "gate", "guide", "--json")...).Want(t, 0, "finds knowledge/guide.added/cards.md")
}
