package bundler

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/compile"
)

// mostDocumentBytes bounds one pipeline, whose documents go to the knowledge service together.
const mostDocumentBytes = 1 << 30

// Knowledge hands a project's documents to the knowledge service.
type Knowledge struct {
	bundlerv1.UnimplementedPipelineServiceServer
	Store   *blobs.Store
	Service knowledgev1.KnowledgeServiceClient
	Router  modelv1.ModelRouterServiceClient
	// Suffix keeps this process's pipelines apart from a server's, in a store that they share.
	Suffix string

	held sync.Map
}

// A holding is what the service was last given of a pipeline. Another bundler may have replaced it since.
type holding struct {
	sync.RWMutex
	sourceDigest, model, modelDigest, state string
}

func (k *Knowledge) holding(project, pipeline string) *holding {
	h, _ := k.held.LoadOrStore([2]string{project, pipeline}, &holding{})
	return h.(*holding)
}

func (k *Knowledge) pin(ctx context.Context, pipeline *knowledgev1.Pipeline) error {
	if pipeline.GetEmbedding() == "" {
		return nil
	}
	probed, err := k.Router.Probe(ctx, &modelv1.ProbeRequest{Model: pipeline.GetEmbedding()})
	if pipeline.EmbeddingDigest = probed.GetDigest(); status.Code(err) == codes.NotFound {
		return status.Error(codes.FailedPrecondition, status.Convert(err).Message())
	}
	return err
}

// ingest needs the pipeline's lock.
func (k *Knowledge) ingest(
	ctx context.Context,
	request *knowledgev1.IngestRequest,
	documents []*bundlerv1.Document,
	tell func(*knowledgev1.Progress) error,
) (*knowledgev1.IngestResult, error) {
	size := 0
	for _, document := range documents {
		content, err := k.Store.Get(ctx, document.GetDigest())
		if err != nil {
			return nil, status.Errorf(codes.Unavailable, "read %s: %v", document.GetPath(), err)
		}
		if size += len(content); size > mostDocumentBytes {
			return nil, status.Errorf(
				codes.InvalidArgument,
				"the pipeline's documents are past the limit of %d MiB; split it",
				mostDocumentBytes>>20,
			)
		}
		request.Documents = append(request.Documents, &knowledgev1.Document{Name: document.GetPath(), Content: content})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request.Project += k.Suffix
	stream, err := k.Service.Ingest(ctx, request)
	var event *knowledgev1.IngestResponse
	for err == nil && event.GetResult() == nil {
		if event, err = stream.Recv(); event.GetProgress() != nil && tell != nil {
			err = tell(event.GetProgress())
		}
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the knowledge service gave no result")
	}
	return event.GetResult(), err
}

// freezer is for a gate or, without models and apart from the pipeline's own store, for a check.
func (k *Knowledge) freezer(project string, check bool) compile.Freezer {
	return func(ctx context.Context, pipeline *knowledgev1.Pipeline, documents []*bundlerv1.Document, subset []string) (*knowledgev1.IngestResult, error) {
		if pipeline.GetName() == "" {
			pipeline.Name = "(one document)"
		}
		if check {
			pipeline = &knowledgev1.Pipeline{Name: pipeline.GetName() + " (check)", ChunkTokens: pipeline.GetChunkTokens()}
		}
		if err := k.pin(ctx, pipeline); err != nil {
			return nil, err
		}
		h := k.holding(project, pipeline.GetName())
		h.Lock()
		defer h.Unlock()
		h.sourceDigest = ""
		return k.ingest(
			ctx,
			&knowledgev1.IngestRequest{Project: project, Pipeline: pipeline, Freeze: []*knowledgev1.Subset{{Documents: subset}}},
			documents,
			nil,
		)
	}
}

func (k *Knowledge) resolve(
	ctx context.Context,
	at *bundlerv1.PipelineAt,
) (*knowledgev1.Pipeline, []*bundlerv1.Document, error) {
	source := &bundlerv1.Source{}
	if err := k.Store.GetMessage(ctx, at.GetSourceDigest(), source); err != nil {
		return nil, nil, status.Error(codes.Unavailable, err.Error())
	}
	pipeline, documents, err := compile.ResolvePipeline(source, at.GetName())
	if err == nil {
		err = k.pin(ctx, pipeline)
	}
	return pipeline, documents, err
}

// update makes the service hold a pipeline as some files have it, and calls then while it does.
func (k *Knowledge) update(
	ctx context.Context,
	at *bundlerv1.PipelineAt,
	tell func(*knowledgev1.Progress) error,
	then func() error,
) error {
	pipeline, documents, err := k.resolve(ctx, at)
	if err != nil {
		return err
	}
	h := k.holding(at.GetProject(), at.GetName())
	h.Lock()
	defer h.Unlock()
	h.sourceDigest = ""
	result, err := k.ingest(ctx, &knowledgev1.IngestRequest{Project: at.GetProject(), Pipeline: pipeline}, documents, tell)
	if err != nil {
		return err
	}
	h.sourceDigest, h.model, h.modelDigest, h.state = at.GetSourceDigest(), pipeline.GetEmbedding(),
		pipeline.GetEmbeddingDigest(), result.GetState()
	return then()
}

// Index brings the store up to date with a pipeline.
func (k *Knowledge) Index(request *bundlerv1.IndexRequest, stream bundlerv1.PipelineService_IndexServer) error {
	tell := func(progress *knowledgev1.Progress) error {
		return stream.Send(&bundlerv1.IndexResponse{Progress: progress})
	}
	return k.update(stream.Context(), request.GetPipeline(), tell, func() error { return nil })
}

// Search indexes first, unless the store already has these files under this model.
func (k *Knowledge) Search(ctx context.Context, request *bundlerv1.SearchRequest) (*bundlerv1.SearchResponse, error) {
	at, query, response := request.GetPipeline(), request.GetSearch(), &bundlerv1.SearchResponse{}
	query.Project, query.Pipeline = at.GetProject()+k.Suffix, at.GetName()
	h := k.holding(at.GetProject(), at.GetName())
	search := func() error {
		query.State = h.state
		found, err := k.Service.Search(ctx, query)
		response.Hits = found.GetHits()
		return err
	}
	h.RLock()
	if now := (&knowledgev1.Pipeline{Embedding: h.model}); h.sourceDigest == at.GetSourceDigest() &&
		k.pin(ctx, now) == nil && now.GetEmbeddingDigest() == h.modelDigest {
		if err := search(); status.Code(err) != codes.NotFound {
			h.RUnlock()
			return response, err
		}
	}
	h.RUnlock()
	return response, k.update(ctx, at, nil, search)
}
