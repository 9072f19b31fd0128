package standalone

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// verifyKnowledge adds the models of the search tools. Their indexes were opened with the toolbox.
func (s *Server) verifyKnowledge() error {
	embeddings := map[string]*dependency{}
	for _, frozen := range s.bundle.Tools {
		spec, t := frozen.Search, s.tools[frozen.Name]
		if len(spec.Models()) == 0 {
			continue
		}
		if err := s.openRouter(); err != nil {
			return err
		}
		if spec.Chat != nil {
			t.dependencies = append(t.dependencies, s.dependOnModel(*spec.Chat))
		}
		if model := spec.Embedding; model != nil {
			if embeddings[model.Name] == nil {
				embeddings[model.Name] = s.dependOn("model", model.Name, s.embeddingProbe(*model, spec.Dimensions))
			}
			t.dependencies = append(t.dependencies, embeddings[model.Name])
		}
	}
	return nil
}

// embeddingProbe embeds a word whenever the model has come back, since that alone shows its dimensions.
func (s *Server) embeddingProbe(model bundle.Model, dimensions int) func(context.Context) finding {
	var measured atomic.Bool
	return func(ctx context.Context) finding {
		found := s.probeModel(ctx, model)
		if found.down == nil && !measured.Load() {
			response, err := s.router.Embed(
				ctx,
				&modelv1.EmbedRequest{Model: model.Name, Price: model.Request(bundle.Sampling{}).GetPrice(), Texts: []string{"ready"}},
			)
			if err != nil {
				found.down = errors.New(status.Convert(err).Message())
			} else if got := len(response.GetVectors()[0].GetValues()); got != dimensions {
				found.refuses, found.down = true,
					fmt.Errorf("model %s gives %d dimensions here, and the bundle's vectors have %d", model.Name, got, dimensions)
			}
		}
		measured.Store(found.down == nil)
		return found
	}
}

// searchRouter lets a search call the router as it would over gRPC.
type searchRouter struct{ router Router }

func (r searchRouter) Chat(
	ctx context.Context,
	request *modelv1.ChatRequest,
	_ ...grpc.CallOption,
) (*modelv1.ChatResponse, error) {
	return r.router.Chat(ctx, request)
}

func (r searchRouter) Embed(
	ctx context.Context,
	request *modelv1.EmbedRequest,
	_ ...grpc.CallOption,
) (*modelv1.EmbedResponse, error) {
	return r.router.Embed(ctx, request)
}
