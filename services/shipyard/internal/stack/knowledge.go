package stack

import (
	"path/filepath"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/pkg/searchmodels"
	"github.com/shipyard-dev/shipyard/services/bundler"
	"github.com/shipyard-dev/shipyard/services/knowledge"
)

// wireKnowledge serves the knowledge service, and the bundler's way to it.
func (s *Stack) wireKnowledge(cfg Config, internal *link, store *blobs.Store) (*bundler.Knowledge, error) {
	router := modelv1.NewModelRouterServiceClient(internal.conn)
	service, err := knowledge.New(knowledge.Config{
		Dir: filepath.Join(cfg.Home, "knowledge"), QdrantURL: cfg.QdrantURL, QdrantKey: cfg.QdrantKey,
		Models: func(_ string, p *knowledgev1.Pipeline) search.Models {
			return searchmodels.Models{Router: router, Embedding: p.GetEmbedding(), EmbeddingPrice: p.GetEmbeddingPrice(), Chat: p.GetChatModel(), ChatPrice: p.GetChatPrice()}
		},
	})
	if err != nil {
		return nil, err
	}
	s.onStop(func() { _ = service.Close() }) // All that it stores can be made again.
	pipelines := &bundler.Knowledge{Store: store, Service: knowledgev1.NewKnowledgeServiceClient(internal.conn), Router: router}
	if !cfg.Lasting {
		pipelines.Suffix = " (no server)"
	}
	knowledgev1.RegisterKnowledgeServiceServer(internal, service)
	bundlerv1.RegisterPipelineServiceServer(internal, pipelines)
	return pipelines, nil
}
