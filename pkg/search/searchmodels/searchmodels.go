// Package searchmodels gives a search its models through the model router.
package searchmodels

import (
	"context"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A Router is the part of the model router that a search uses.
type Router interface {
	Chat(context.Context, *modelv1.ChatRequest, ...grpc.CallOption) (*modelv1.ChatResponse, error)
	Embed(context.Context, *modelv1.EmbedRequest, ...grpc.CallOption) (*modelv1.EmbedResponse, error)
}

// Models implements search.Models.
type Models struct {
	Router                    Router
	Embedding, Chat           string
	EmbeddingPrice, ChatPrice *modelv1.Price
}

// Embed returns a vector for each text.
func (m Models) Embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	response, err := m.Router.Embed(ctx, &modelv1.EmbedRequest{Model: m.Embedding, Price: m.EmbeddingPrice, Texts: texts})
	for _, vector := range response.GetVectors() {
		vectors = append(vectors, vector.GetValues())
	}
	return vectors, err
}

// Ask returns the chat model's reply.
func (m Models) Ask(ctx context.Context, system, user string) (string, error) {
	response, err := m.Router.Chat(ctx, &modelv1.ChatRequest{Model: m.Chat, Price: m.ChatPrice, Messages: []*modelv1.Message{
		{Role: modelv1.Role_ROLE_SYSTEM, Text: system}, {Role: modelv1.Role_ROLE_USER, Text: user},
	}})
	return response.GetMessage().GetText(), err
}
