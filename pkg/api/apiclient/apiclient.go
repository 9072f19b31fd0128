// Package apiclient is the client side of the public API, for the surfaces that are built on it.
package apiclient

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// An API is the whole public API, as one token sees it.
type API struct {
	registryv1.RegistryServiceClient
	registryv1.VersionServiceClient
	registryv1.RunServiceClient
	registryv1.AccessServiceClient
	runnerv1.ChatServiceClient
	registryv1.ShipServiceClient
	runnerv1.ToolServiceClient
	registryv1.DocumentServiceClient
	registryv1.DraftServiceClient
	registryv1.SessionServiceClient
	registryv1.InsightServiceClient
	registryv1.WorkbenchServiceClient
}

// New starts nothing.
func New(shared grpc.ClientConnInterface, token string) API {
	conn := bearer{shared, "Bearer " + token}
	return API{
		registryv1.NewRegistryServiceClient(conn), registryv1.NewVersionServiceClient(conn),
		registryv1.NewRunServiceClient(conn),
		registryv1.NewAccessServiceClient(conn), runnerv1.NewChatServiceClient(conn), registryv1.NewShipServiceClient(conn),
		runnerv1.NewToolServiceClient(conn), registryv1.NewDocumentServiceClient(conn),
		registryv1.NewDraftServiceClient(conn),
		registryv1.NewSessionServiceClient(conn), registryv1.NewInsightServiceClient(conn),
		registryv1.NewWorkbenchServiceClient(conn),
	}
}

type bearer struct {
	conn          grpc.ClientConnInterface
	authorization string
}

func (b bearer) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	return b.conn.Invoke(
		metadata.AppendToOutgoingContext(ctx, "authorization", b.authorization),
		method,
		request,
		response,
		options...)
}

func (b bearer) NewStream(
	ctx context.Context,
	desc *grpc.StreamDesc,
	method string,
	options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	return b.conn.NewStream(metadata.AppendToOutgoingContext(ctx, "authorization", b.authorization), desc, method, options...)
}
