// Package knowledge ingests, embeds, searches and freezes a project's documents.
// The project's files are the truth: all that is stored here can be made again from them.
package knowledge

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/cache"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/extract"
	"github.com/shipyard-dev/shipyard/services/knowledge/internal/store"
)

// Config is what the service needs.
type Config struct {
	// Dir holds the caches, and the embedded index. Processes may share it.
	Dir string
	// QdrantURL, such as http://localhost:6334, makes Qdrant the store.
	QdrantURL, QdrantKey string
	// Models returns a pipeline's models. Their errors may be gRPC statuses, as the model router's are.
	Models func(project string, pipeline *knowledgev1.Pipeline) search.Models
}

// Service implements shipyard.knowledge.v1.KnowledgeService.
type Service struct {
	knowledgev1.UnimplementedKnowledgeServiceServer
	cfg       Config
	store     store.Store
	extractor extract.Extractor
}

// New touches neither the disk nor the network.
func New(cfg Config) (*Service, error) {
	if cfg.Dir == "" || cfg.Models == nil {
		return nil, errors.New("the knowledge service needs a folder and models")
	}
	s := &Service{
		cfg:       cfg,
		store:     &store.Embedded{Dir: cfg.Dir},
		extractor: extract.Extractor{CacheDir: filepath.Join(cfg.Dir, "pdfium")},
	}
	if cfg.QdrantURL != "" {
		var err error
		if s.store, err = store.NewQdrant(cfg.QdrantURL, cfg.QdrantKey); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close is for after the last call has ended.
func (s *Service) Close() error { return errors.Join(s.store.Close(), s.extractor.Close()) }

// label describes a stored set.
type label struct {
	Pipeline *knowledgev1.Pipeline
	// Documents maps each name to a hash of its content and of the settings that shaped its chunks.
	Documents map[string]string
	// Index is a hash of the frozen files.
	Index string
}

func hash(parts ...string) string {
	key := cache.KeyOf(parts...)
	return hex.EncodeToString(key[:16])
}

func (s *Service) open(ctx context.Context, id string) (store.Snapshot, label, error) {
	var l label
	snapshot, err := s.store.Open(ctx, id)
	if err == nil && json.Unmarshal(snapshot.Label, &l) != nil {
		err = search.ErrDamaged
	}
	return snapshot, l, err
}

func stages(p *knowledgev1.Pipeline) search.Pipeline {
	return search.Pipeline{Embedded: p.GetEmbedding() != "", Stages: p.GetStages(), MinScore: p.GetMinScore()}
}

// Search answers from the pipeline's latest ingest.
func (s *Service) Search(ctx context.Context, req *knowledgev1.SearchRequest) (*knowledgev1.SearchResponse, error) {
	const tries = 5
	hits, err := s.search(ctx, req)
	for try := 1; errors.Is(err, store.ErrReplaced) && try < tries; try++ {
		hits, err = s.search(ctx, req)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, status.Errorf(
			codes.NotFound,
			"pipeline %q of project %q has not been ingested",
			req.GetPipeline(),
			req.GetProject(),
		)
	} else if err != nil {
		return nil, asStatus(ctx, err)
	}
	response := &knowledgev1.SearchResponse{}
	for _, h := range hits {
		response.Hits = append(response.Hits, &knowledgev1.Hit{
			Document: h.Document, Chunk: int32(h.Ordinal), Heading: h.Heading, Page: int32(h.Page), Text: h.Text, Score: h.Score,
		})
	}
	return response, nil
}

func (s *Service) search(ctx context.Context, req *knowledgev1.SearchRequest) ([]search.Hit, error) {
	snapshot, l, err := s.open(ctx, hash(req.GetProject(), req.GetPipeline()))
	if err == nil && req.GetState() != "" && req.GetState() != hash(string(snapshot.Label)) {
		err = store.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	return stages(l.Pipeline).Run(ctx, snapshot, s.cfg.Models(req.GetProject(), l.Pipeline), search.Query{
		Text: req.GetQuery(), TopK: int(req.GetTopK()), Documents: req.GetDocuments(), MinScore: req.GetMinScore(),
	})
}

func asStatus(ctx context.Context, err error) error {
	code := codes.Unavailable
	switch given := status.Code(err); {
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case errors.Is(err, search.ErrQuery):
		code = codes.InvalidArgument
	case errors.Is(err, search.ErrDimensions), errors.Is(err, search.ErrDamaged):
		return status.Errorf(codes.FailedPrecondition, "%v; ingest the pipeline again", err)
	case errors.Is(err, os.ErrPermission):
		code = codes.FailedPrecondition
	case given == codes.FailedPrecondition, given == codes.InvalidArgument, given == codes.OutOfRange:
		code = given
	}
	message := err.Error()
	var cause interface{ GRPCStatus() *status.Status }
	if errors.As(err, &cause) {
		message = strings.Replace(message, cause.GRPCStatus().String(), cause.GRPCStatus().Message(), 1)
	}
	return status.Error(code, message)
}
