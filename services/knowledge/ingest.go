package knowledge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/cache"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/extract"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/store"
)

// document is one file on its way in. It has chunks or an error, never both.
type document struct {
	*knowledgev1.DocumentInfo
	chunks   []search.Chunk
	embedded int
}

func (d *document) fail(cause string) {
	d.Error, d.Chunks, d.chunks = strings.ToValidUTF8(cause, "\uFFFD"), 0, nil
}

// ingest is one call. What it freezes comes from its own request, never from the store.
type ingest struct {
	*Service
	embedder
	req    *knowledgev1.IngestRequest
	stream knowledgev1.KnowledgeService_IngestServer
	before label
}

// Ingest makes the pipeline's store equal to the request's documents.
func (s *Service) Ingest(req *knowledgev1.IngestRequest, stream knowledgev1.KnowledgeService_IngestServer) error {
	if err := checkRequest(req); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	in := &ingest{Service: s, req: req, stream: stream}
	result, err := in.run(stream.Context())
	if err != nil {
		return asStatus(stream.Context(), err)
	}
	return stream.Send(&knowledgev1.IngestResponse{Event: &knowledgev1.IngestResponse_Result{Result: result}})
}

func (in *ingest) run(ctx context.Context) (*knowledgev1.IngestResult, error) {
	pipeline := in.req.GetPipeline()
	id := hash(in.req.GetProject(), pipeline.GetName())
	if err := os.MkdirAll(in.cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(in.cfg.Dir, id+".lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	work, err := cache.Open(filepath.Join(in.cfg.Dir, id+".cache"))
	if err != nil {
		return nil, err
	}
	defer work.Close()
	in.embedder = embedder{cache: work, pipeline: pipeline, models: in.cfg.Models(in.req.GetProject(), pipeline)}

	snapshot, before, err := in.open(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, search.ErrDamaged) {
		return nil, err
	}
	in.before = before
	documents, err := in.prepare(ctx)
	if err != nil {
		return nil, err
	}
	all, err := in.freeze(documents, nil)
	if errors.Is(err, search.ErrDimensions) {
		// Another model now answers to the same name, so the kept vectors are worthless.
		return nil, errors.Join(err, work.Clear())
	} else if err != nil {
		return nil, err
	}
	result, err := in.result(documents, all)
	if err != nil {
		return nil, err
	}
	after, err := in.label(documents, all)
	if err != nil {
		return nil, err
	}
	if err := work.Prune(); err != nil {
		return nil, err
	}
	if result.State = hash(string(after)); !bytes.Equal(after, snapshot.Label) {
		if err := in.store.Replace(ctx, id, store.Set{Label: after, Files: all}); err != nil {
			return nil, err
		}
	}
	return result, in.reportRemoved(documents)
}

// prepare reads and embeds the documents, in order of name. Small ones wait for each other, to fill a batch.
func (in *ingest) prepare(ctx context.Context) ([]*document, error) {
	files := slices.SortedFunc(slices.Values(in.req.GetDocuments()), func(a, b *knowledgev1.Document) int {
		return strings.Compare(a.GetName(), b.GetName())
	})
	var documents, waiting []*document
	total, queued := 0, 0
	for i, file := range files {
		d, err := in.read(ctx, file)
		if err != nil {
			return nil, err
		}
		if total += len(d.chunks); total > MaxChunks {
			return nil, status.Errorf(
				codes.InvalidArgument,
				"the documents make more than %d chunks, which is the limit; split the pipeline",
				MaxChunks,
			)
		}
		documents, waiting = append(documents, d), append(waiting, d)
		if queued += in.missing(d); queued > 0 && queued < embedBatch && i < len(files)-1 {
			continue
		}
		if err := in.embed(ctx, waiting); err != nil {
			return nil, err
		}
		for _, d := range waiting {
			if err := in.report(d); err != nil {
				return nil, err
			}
		}
		waiting, queued = nil, 0
	}
	return documents, nil
}

// read returns an error only for what is no fault of the file.
func (in *ingest) read(ctx context.Context, file *knowledgev1.Document) (*document, error) {
	sum := sha256.Sum256(file.GetContent())
	d := &document{DocumentInfo: &knowledgev1.DocumentInfo{Name: file.GetName(), Sha256: hex.EncodeToString(sum[:])}}
	key := cache.KeyOf("text", extract.Version, extract.Format(d.Name), d.Sha256)
	stored := in.cache.Get(key)
	if stored == nil {
		text, err := in.extractor.Extract(ctx, d.Name, file.GetContent())
		if ctx.Err() != nil || errors.Is(err, extract.ErrReader) {
			return nil, errors.Join(ctx.Err(), err)
		} else if err != nil {
			d.fail(err.Error())
			return d, nil
		}
		if stored, err = json.Marshal(text); err != nil {
			return nil, err
		}
		if err := in.cache.Put(key, stored); err != nil {
			return nil, err
		}
	}
	var text extract.Document
	if err := json.Unmarshal(stored, &text); err != nil {
		return nil, err
	}
	d.chunks = search.Split(d.Name, text.Sections, int(in.pipeline.GetChunkTokens()))
	d.Chunks, d.Pages, d.Warning = int32(len(d.chunks)), int32(text.Pages), text.Warning
	return d, nil
}

func (in *ingest) fingerprint(d *document) string {
	p := in.pipeline
	return hash(extract.Version, d.Sha256, p.GetEmbedding(), p.GetEmbeddingDigest(), fmt.Sprint(p.GetChunkTokens()))
}

func (in *ingest) report(d *document) error {
	progress := &knowledgev1.Progress{Document: d.Name, Error: d.Error, Chunks: d.Chunks, Embedded: int32(d.embedded)}
	progress.Warning = d.Warning
	switch {
	case d.Error != "":
		progress.State = knowledgev1.DocumentState_DOCUMENT_STATE_FAILED
	case d.embedded == 0 && in.before.Documents[d.Name] == in.fingerprint(d):
		progress.State = knowledgev1.DocumentState_DOCUMENT_STATE_UNCHANGED
	default:
		progress.State = knowledgev1.DocumentState_DOCUMENT_STATE_INGESTED
	}
	return in.send(progress)
}

func (in *ingest) reportRemoved(documents []*document) error {
	for _, d := range documents {
		delete(in.before.Documents, d.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(in.before.Documents)) {
		removed := &knowledgev1.Progress{Document: name, State: knowledgev1.DocumentState_DOCUMENT_STATE_REMOVED}
		if err := in.send(removed); err != nil {
			return err
		}
	}
	return nil
}

func (in *ingest) send(progress *knowledgev1.Progress) error {
	return in.stream.Send(&knowledgev1.IngestResponse{Event: &knowledgev1.IngestResponse_Progress{Progress: progress}})
}
