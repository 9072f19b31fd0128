package runner

import (
	"context"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// A tokenRouter passes a model's tokens on to the chat's client, who is sent the whole text anyway. They are
// never stored, and the agent gets only the whole message, so a reply that is cut off runs no call.
type tokenRouter struct {
	router modelv1.ModelRouterServiceClient
	client runnerv1.ChatService_ChatServer
}

func (t tokenRouter) Chat(
	ctx context.Context,
	request *modelv1.ChatRequest,
	_ ...grpc.CallOption,
) (*modelv1.ChatResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.router.StreamChat(ctx, &modelv1.StreamChatRequest{Request: request})
	for err == nil {
		var event *modelv1.StreamChatResponse
		if event, err = stream.Recv(); event.GetResponse() != nil {
			return event.GetResponse(), nil
		}
		if token := event.GetToken(); token != nil {
			// A client that has gone away does not stop the turn.
			_ = t.client.Send(&runnerv1.ChatResponse{Event: &runnerv1.ChatResponse_Token{Token: token}})
		}
	}
	return nil, err
}
