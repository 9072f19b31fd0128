package knowledge_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/knowledge"
)

func TestOnlyChangesAreEmbedded(t *testing.T) {
	eachStore(t, func(r *rig) {
		documents := files{"a.md": "# Late\nfee 25\n# Wire\ncosts 10", "b.txt": "open at nine"}
		first := r.expect(documents, "a.md INGESTED, b.txt INGESTED", 3)
		again := r.expect(documents, "a.md UNCHANGED, b.txt UNCHANGED", 0)
		if r.model.calls.Load() != 1 || first.Dimensions != 16 ||
			!reflect.DeepEqual(first.Frozen[0].Files, again.Frozen[0].Files) {
			r.Fatal("want one batch, 16 dimensions and the same freeze twice")
		}
		documents = files{"a.md": "# Late\nfee 30\n# Wire\ncosts 10", "c.txt": "open at nine"}
		r.expect(documents, "a.md INGESTED, c.txt INGESTED, b.txt REMOVED", 1)
		if got := r.best("fee 25"); got != "fee 30" {
			r.Fatalf("found %q", got)
		}
		r.pipeline.EmbeddingDigest = "new"
		r.expect(documents, "a.md INGESTED, c.txt INGESTED", 3)
		r.expect(nil, "a.md REMOVED, c.txt REMOVED", 0)
		if got := r.best("fee"); got != "" {
			r.Fatalf("found %q in nothing", got)
		}
	})
}

func TestFailuresAreNamed(t *testing.T) {
	eachStore(t, func(r *rig) {
		if _, err := r.search(&knowledgev1.SearchRequest{Query: "fee"}); status.Code(err) != codes.NotFound {
			r.Fatalf("before any ingest: %v", err)
		}
		o := r.expect(
			files{"a.txt": "fee 25", "b.txt": "", "c.xls": "x", "d.txt": "LONG"},
			"a.txt INGESTED, b.txt FAILED, c.xls FAILED, d.txt FAILED",
			1,
		)
		for i, cause := range []string{"empty", `".xls"`, "chunk_tokens"} {
			if d := o.Documents[i+1]; !strings.Contains(d.Error, cause) || d.Chunks != 0 {
				r.Errorf("got %v, want %s", d, cause)
			}
		}
		_, err := r.ingest(files{"a.txt": "fee 30", "b.txt": "OUTAGE"})
		if s := status.Convert(err); s.Code() != codes.Unavailable || s.Message() != "embedding: the model is down" ||
			r.best("fee") != "fee 25" {
			r.Fatalf("an outage gave %v and left %q", err, r.best("fee"))
		}
		for query, want := range map[string]codes.Code{"fee OUTAGE": codes.Unavailable, " ": codes.InvalidArgument} {
			if _, err := r.search(&knowledgev1.SearchRequest{Query: query}); status.Code(err) != want {
				r.Errorf("%q gave %v", query, err)
			}
		}
		if _, err := r.ingest(files{"a.txt": "x"}, "missing.txt"); status.Code(err) != codes.InvalidArgument {
			r.Errorf("freezing a missing document gave %v", err)
		}
		r.model.extraDimensions.Store(1)
		documents := files{"a.txt": "fee 25", "b.txt": "new"}
		if _, err := r.ingest(documents); status.Code(err) != codes.FailedPrecondition {
			r.Fatalf("mixed dimensions gave %v", err)
		}
		r.expect(documents, "a.txt INGESTED, b.txt INGESTED", 2)
	})
}

func TestStoresScoreAsTheBundleDoes(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields("fee fees late branch hours loan the ?")), 1, 25),
		func(words []string) string { return strings.Join(words, " ") })
	eachStore(t, func(r *rig) {
		rapid.Check(r.T, func(t *rapid.T) {
			r.pipeline.Embedding, r.pipeline.ChunkTokens = rapid.SampledFrom([]string{"", "test/hash"}).Draw(t, "model"), 16
			o, err := r.ingest(rapid.MapOf(rapid.SampledFrom([]string{"a.md", "b.txt", "c/d.md", "c/e.md"}), text).Draw(t, "files"))
			check(t, err)
			index, err := search.Open(o.Frozen[0].Files)
			check(t, err)
			q := search.Query{
				Text: text.Draw(t, "query"), TopK: rapid.IntRange(1, 12).Draw(t, "k"),
				MinScore:  rapid.SampledFrom([]float64{0, 0.317}).Draw(t, "floor"),
				Documents: rapid.SampledFrom([][]string{nil, {"c/*", "a.md"}, {"none"}}).Draw(t, "filter"),
			}
			want, err := search.Pipeline{Embedded: r.pipeline.Embedding != ""}.Run(r.Context(), index, r.model, q)
			check(t, err)
			got, err := r.search(
				&knowledgev1.SearchRequest{Query: q.Text, TopK: int32(q.TopK), MinScore: q.MinScore, Documents: q.Documents},
			)
			check(t, err)
			if !slices.EqualFunc(got, want, func(g *knowledgev1.Hit, w search.Hit) bool {
				chunks, _ := index.Chunks(g.Document)
				return math.Abs(g.Score-w.Score) < 1e-5 && chunks[g.Chunk].Text == g.Text && q.Admits(g.Document)
			}) {
				t.Fatalf("got %v, want %v", got, want)
			}
		})
	})
}

func TestIngestsAtOnceKeepToTheirOwnDocuments(t *testing.T) {
	eachStore(t, func(r *rig) {
		r.expect(files{"a.txt": "fee", "b.txt": "fee"}, "a.txt INGESTED, b.txt INGESTED", 1)
		var group errgroup.Group
		for i := range 4 {
			group.Go(func() error {
				text := fmt.Sprint("fee ", i)
				o, err := r.ingest(files{"a.txt": text, "b.txt": text}, "b.txt")
				if want := `{"document":"b.txt","chunk":0,"text":"` + text + "\"}\n"; err != nil ||
					string(o.Frozen[0].Files["chunks.jsonl"]) != want {
					return fmt.Errorf("froze %v, want %s: %w", o.IngestResult, want, err)
				}
				hits, err := r.search(&knowledgev1.SearchRequest{Query: "fee"})
				if err != nil || len(hits) != 2 || hits[0].Text != hits[1].Text {
					return fmt.Errorf("found %v, want one ingest's two documents: %w", hits, err)
				}
				return nil
			})
		}
		check(r, group.Wait())
	})
}

func TestARunningServiceSeesAnothersIngest(t *testing.T) {
	eachStore(t, func(r *rig) {
		service, err := knowledge.New(r.cfg)
		check(r, err)
		defer service.Close()
		for _, text := range []string{"fee 1", "fee 2"} {
			r.expect(files{"a.txt": text}, "a.txt INGESTED", 1)
			found, err := service.Search(r.Context(), &knowledgev1.SearchRequest{Project: r.project, Pipeline: "p", Query: "fee"})
			if err != nil || found.Hits[0].Text != text {
				r.Fatalf("found %v, %v", found, err)
			}
		}
	})
}

func TestDamagedFilesAreMadeAgain(t *testing.T) {
	r := newRig(t, "", "")
	r.expect(files{"a.txt": "fee"}, "a.txt INGESTED", 1)
	stored, _ := filepath.Glob(filepath.Join(r.cfg.Dir, "*"))
	for _, path := range stored {
		if content, _ := os.ReadFile(path); len(content) > 0 {
			content[len(content)-1]++
			check(t, os.WriteFile(path, content, 0o600))
		}
	}
	if _, err := r.search(&knowledgev1.SearchRequest{Query: "fee"}); status.Code(err) != codes.FailedPrecondition {
		t.Fatalf("a damaged index gave %v", err)
	}
	r.expect(files{"a.txt": "fee"}, "a.txt INGESTED", 1)
	r.expect(files{"a.txt": "fee"}, "a.txt UNCHANGED", 0)
}

func TestAnUnfinishedQdrantWriteChangesNothing(t *testing.T) {
	server, url := startStandIn(t)
	r := newRig(t, url, standInKey)
	r.expect(files{"a.txt": "fee 1"}, "a.txt INGESTED", 1)
	r.expect(files{"a.txt": "fee 2"}, "a.txt INGESTED", 1)
	server.slowWrites = true
	if _, err := r.ingest(files{"a.txt": "fee 3"}); status.Code(err) != codes.Unavailable || r.best("fee") != "fee 2" ||
		len(server.collections) != 1 {
		t.Fatalf("got %v, %q and %d collections", err, r.best("fee"), len(server.collections))
	}
}
