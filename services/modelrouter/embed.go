package modelrouter

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Embed returns a vector for each text. It has no fallback: another model's vectors would not compare.
func (r *Router) Embed(ctx context.Context, req *modelv1.EmbedRequest) (*modelv1.EmbedResponse, error) {
	name := req.GetModel()
	call, err := r.prepareEmbedding(req)
	if err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "model %s: %v", name, err)
	}
	response := &modelv1.EmbedResponse{Usage: &modelv1.Usage{}}
	ctx, end := startSpan(ctx, "embeddings", name, response.GetUsage())
	reply, err := r.persist(ctx, call, response.GetUsage())
	end(err != nil)
	code := codes.FailedPrecondition
	switch {
	case err == nil:
		response.Vectors = reply.Vectors
		return response, nil
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	case failureOf(err).Kind == provider.Transient:
		code = codes.Unavailable
	case failureOf(err).Kind == provider.CutOff:
		code = codes.OutOfRange
	}
	return nil, status.Errorf(code, "model %s at %s: %s", name, call.backend.address, call.backend.describe(err))
}

func (r *Router) prepareEmbedding(req *modelv1.EmbedRequest) (*modelCall, error) {
	providerName, bareName, err := modelname.Parse(req.GetModel())
	if err != nil {
		return nil, err
	}
	if !modelname.Embeds(providerName) {
		return nil, fmt.Errorf("provider %s has no embedding models", providerName)
	}
	// As a chat with no reply, it is priced and limited like any other call.
	chat := &modelv1.ChatRequest{Sampling: &modelv1.Sampling{MaxTokens: new(int64(1))}}
	for _, text := range req.GetTexts() {
		chat.Messages = append(chat.Messages, &modelv1.Message{Role: modelv1.Role_ROLE_USER, Text: text})
	}
	call, err := r.prepare(providerName, req.GetModel(), req.GetPrice(), chat)
	if err != nil {
		return nil, err
	}
	call.ask = func(ctx context.Context) (*provider.Reply, error) {
		reply, err := call.backend.provider.(provider.Embedder).Embed(ctx, bareName, req.GetTexts())
		if err == nil && len(reply.Vectors) != len(req.GetTexts()) {
			return nil, provider.Fail(provider.Permanent, "it gave %d vectors for %d texts", len(reply.Vectors), len(req.GetTexts())).
				Using(reply.Usage)
		}
		return reply, err
	}
	return call, nil
}
