package knowledge_test

import (
	"context"
	"crypto/rand"
	"flag"
	"hash/crc32"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/knowledge"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func check(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// model embeds by hashing words. It is down for a text that says OUTAGE, and refuses one that says LONG.
type model struct{ texts, calls, extraDimensions atomic.Int64 }

func (m *model) Embed(_ context.Context, texts []string) (vectors [][]float32, err error) {
	for _, text := range texts {
		if strings.Contains(text, "OUTAGE") {
			return nil, status.Error(codes.Unavailable, "the model is down")
		} else if strings.Contains(text, "LONG") {
			return nil, status.Error(codes.OutOfRange, "too long")
		}
		vector := make([]float32, 16+m.extraDimensions.Load())
		for _, word := range strings.Fields(text) {
			vector[crc32.ChecksumIEEE([]byte(word))%16]++
		}
		vectors = append(vectors, vector)
	}
	m.texts.Add(int64(len(texts)))
	m.calls.Add(1)
	return vectors, nil
}

func (*model) Ask(context.Context, string, string) (string, error) { return "fee", nil }

type rig struct {
	*testing.T
	cfg      knowledge.Config
	model    *model
	project  string
	pipeline *knowledgev1.Pipeline
}

func newRig(t *testing.T, url, key string) *rig {
	r := &rig{T: t, model: &model{}, project: rand.Text(), pipeline: &knowledgev1.Pipeline{Name: "p", Embedding: "test/hash"}}
	r.cfg = knowledge.Config{
		Dir:       t.TempDir(),
		QdrantURL: url,
		QdrantKey: key,
		Models:    func(string, *knowledgev1.Pipeline) search.Models { return r.model },
	}
	return r
}

// eachStore is what makes a test part of the stores' conformance suite.
func eachStore(t *testing.T, test func(*rig)) {
	t.Run("embedded", func(t *testing.T) { test(newRig(t, "", "")) })
	if url := os.Getenv("QDRANT_URL"); url != "" {
		t.Run("qdrant", func(t *testing.T) { test(newRig(t, url, os.Getenv("QDRANT_API_KEY"))) })
		return
	}
	t.Run("qdrant-stand-in", func(t *testing.T) {
		_, url := startStandIn(t)
		test(newRig(t, url, standInKey))
	})
}

type outcome struct {
	grpc.ServerStream
	ctx    context.Context
	states []string
	*knowledgev1.IngestResult
}

func (o *outcome) Context() context.Context { return o.ctx }

func (o *outcome) Send(response *knowledgev1.IngestResponse) error {
	if p := response.GetProgress(); p != nil {
		o.states = append(o.states, p.Document+" "+strings.TrimPrefix(p.State.String(), "DOCUMENT_STATE_"))
	}
	o.IngestResult = response.GetResult()
	return nil
}

type files map[string]string

// ingest and search each start a service of their own, so all that they share is on disk or in Qdrant.
func (r *rig) ingest(documents files, subset ...string) (*outcome, error) {
	service, err := knowledge.New(r.cfg)
	if err != nil {
		return nil, err
	}
	defer service.Close()
	req := &knowledgev1.IngestRequest{Project: r.project, Pipeline: r.pipeline, Freeze: []*knowledgev1.Subset{{Documents: subset}}}
	for name, content := range documents {
		req.Documents = append(req.Documents, &knowledgev1.Document{Name: name, Content: []byte(content)})
	}
	o := &outcome{ctx: r.Context()}
	return o, service.Ingest(req, o)
}

func (r *rig) expect(documents files, states string, embedded int64) *outcome {
	r.Helper()
	r.model.texts.Store(0)
	o, err := r.ingest(documents)
	check(r, err)
	if got := strings.Join(o.states, ", "); got != states || r.model.texts.Load() != embedded {
		r.Fatalf("got %q with %d texts embedded, want %q with %d", got, r.model.texts.Load(), states, embedded)
	}
	return o
}

func (r *rig) search(req *knowledgev1.SearchRequest) ([]*knowledgev1.Hit, error) {
	service, err := knowledge.New(r.cfg)
	if err != nil {
		return nil, err
	}
	defer service.Close()
	req.Project, req.Pipeline = r.project, r.pipeline.Name
	response, err := service.Search(r.Context(), req)
	return response.GetHits(), err
}

func (r *rig) best(query string) string {
	r.Helper()
	hits, err := r.search(&knowledgev1.SearchRequest{Query: query})
	check(r, err)
	if len(hits) == 0 {
		return ""
	}
	return hits[0].Text
}
