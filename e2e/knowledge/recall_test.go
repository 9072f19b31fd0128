package knowledge

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ollama/ollama/api"
	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/knowledge"
)

var recallPages = regexp.MustCompile(`^(tutorial|ddl|dml|queries|datatype|indexes|textsearch|mvcc|transaction-iso|` +
	`explicit-locking|backup|continuous-archiving|auth-|routine-|wal|role-|manage-ag-)`)

type recallModel struct {
	client *api.Client
	name   string
}

func (m recallModel) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	reply, err := m.client.Embed(ctx, &api.EmbedRequest{Model: m.name, Input: texts, Truncate: new(false)})
	if err != nil {
		return nil, err
	}
	return reply.Embeddings, nil
}

func (recallModel) Ask(context.Context, string, string) (string, error) {
	return "", errors.New("recall is measured without a chat model")
}

type recallStream struct {
	grpc.ServerStream
	ctx    context.Context
	result *knowledgev1.IngestResult
}

func (s *recallStream) Context() context.Context { return s.ctx }

func (s *recallStream) Send(response *knowledgev1.IngestResponse) error {
	s.result = response.GetResult()
	return nil
}

func recallIndex(t *testing.T, manual string, model recallModel) *search.Index {
	request := &knowledgev1.IngestRequest{
		Project: "recall", Pipeline: &knowledgev1.Pipeline{Name: "manual", Embedding: "ollama/" + model.name},
		Freeze: []*knowledgev1.Subset{{}},
	}
	entries, err := os.ReadDir(manual)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if recallPages.MatchString(entry.Name()) {
			content, err := os.ReadFile(filepath.Join(manual, entry.Name()))
			if err != nil {
				t.Fatal(err)
			}
			request.Documents = append(request.Documents, &knowledgev1.Document{Name: entry.Name(), Content: content})
		}
	}
	service, err := knowledge.New(knowledge.Config{
		Dir:    cmp.Or(os.Getenv("RECALL_CACHE"), t.TempDir()),
		Models: func(string, *knowledgev1.Pipeline) search.Models { return model },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer service.Close()
	stream := &recallStream{ctx: t.Context()}
	if err := service.Ingest(request, stream); err != nil {
		t.Fatal(err)
	}
	chunks := 0
	for _, document := range stream.result.GetDocuments() {
		if chunks += int(document.GetChunks()); document.GetError() != "" {
			t.Fatalf("%s: %s", document.GetName(), document.GetError())
		}
	}
	t.Logf("%d pages, %d chunks", len(request.Documents), chunks)
	index, err := search.Open(stream.result.GetFrozen()[0].GetFiles())
	if err != nil {
		t.Fatal(err)
	}
	return index
}

func recallAnswers(chunk search.Chunk, page, words string) bool {
	return chunk.Document == page &&
		strings.Contains(strings.ToLower(strings.Join(strings.Fields(chunk.Embeddable()), " ")), strings.ToLower(words))
}

// Run it through e2e/gate/models/embedding.sh, with POSTGRES_MANUAL set to the HTML folder of postgresql-doc-15.
func TestRecall(t *testing.T) {
	manual, name := os.Getenv("POSTGRES_MANUAL"), os.Getenv("EMBEDDING_MODEL")
	if manual == "" || name == "" || os.Getenv("OLLAMA_HOST") == "" {
		t.Skip("needs POSTGRES_MANUAL and a real embedding model; see docs/internals/measurements.md")
	}
	client, err := api.ClientFromEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	model := recallModel{client, name}
	index := recallIndex(t, manual, model)
	table, err := os.ReadFile("recall_questions.tsv")
	if err != nil {
		t.Fatal(err)
	}
	modes := []search.Mode{search.Keywords, search.Vectors, search.Hybrid, search.Default}
	for _, half := range []string{"tuning", "held-out"} {
		t.Run(half, func(t *testing.T) {
			var pages, passages [4]int
			asked := 0
			for line := range strings.Lines(string(table)) {
				fields := strings.Split(strings.TrimSpace(line), "\t")
				if fields[0] != half {
					continue
				}
				asked++
				page, question, words := fields[1], fields[2], fields[3]
				chunks, err := index.Chunks(page)
				if err != nil || !slices.ContainsFunc(chunks, func(c search.Chunk) bool { return recallAnswers(c, page, words) }) {
					t.Errorf("the label is wrong: no chunk of %s says %q (%v)", page, words, err)
				}
				for i, mode := range modes {
					hits, err := search.Pipeline{
						Embedded: true,
					}.Run(
						t.Context(),
						index,
						model,
						search.Query{Text: question, TopK: 5, Mode: mode},
					)
					if err != nil {
						t.Fatal(err)
					}
					if slices.ContainsFunc(hits, func(h search.Hit) bool { return h.Document == page }) {
						pages[i]++
					}
					if slices.ContainsFunc(hits, func(h search.Hit) bool { return recallAnswers(h.Chunk, page, words) }) {
						passages[i]++
					}
				}
			}
			for i, mode := range []string{"keywords", "vectors", "hybrid", "default"} {
				t.Logf("%-8s recall@5: page %d/%d, passage %d/%d", mode, pages[i], asked, passages[i], asked)
			}
			if asked < 50 || pages[3] < slices.Max(pages[:]) {
				t.Errorf("of %d questions, the default mode found %d pages and the best found %d", asked, pages[3], slices.Max(pages[:]))
			}
		})
	}
}
