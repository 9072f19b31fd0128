package front

import (
	"context"
	_ "embed"
	"errors"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	registryrest "github.com/shipyard-dev/shipyard/services/front/internal/gen/registryv1"
	runnerrest "github.com/shipyard-dev/shipyard/services/front/internal/gen/runnerv1"
)

const openAPIPath = "/v1/openapi.json"

//go:embed internal/gen/shipyard.swagger.json
var openAPI []byte

// restJSON spells fields as the protobuf files do, and refuses those that it does not know.
type restJSON struct{ runtime.JSONPb }

func (*restJSON) StreamContentType(any) string { return "application/x-ndjson" }

// rest serves the routes of proto/http.yaml, and the file that describes them.
func rest(ctx context.Context, shared grpc.ClientConnInterface) (http.Handler, error) {
	codec := &restJSON{runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}}}
	noHeaders := func(string) (string, bool) { return "", false } // Authorization passes regardless.
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, codec), runtime.WithRoutingErrorHandler(noRoute),
		runtime.WithIncomingHeaderMatcher(noHeaders), runtime.WithOutgoingHeaderMatcher(noHeaders),
		runtime.WithDisablePathLengthFallback(), runtime.WithDisableHTTPMethodOverride(),
	)
	conn, tokens := restConn{shared}, registryv1.NewAccessServiceClient(shared)
	err := errors.Join(
		registryrest.RegisterRegistryServiceHandlerClient(ctx, mux, registryv1.NewRegistryServiceClient(conn)),
		registryrest.RegisterVersionServiceHandlerClient(ctx, mux, registryv1.NewVersionServiceClient(conn)),
		registryrest.RegisterRunServiceHandlerClient(ctx, mux, registryv1.NewRunServiceClient(conn)),
		registryrest.RegisterAccessServiceHandlerClient(ctx, mux, registryv1.NewAccessServiceClient(conn)),
		registryrest.RegisterShipServiceHandlerClient(ctx, mux, registryv1.NewShipServiceClient(conn)),
		registryrest.RegisterDocumentServiceHandlerClient(ctx, mux, registryv1.NewDocumentServiceClient(conn)),
		registryrest.RegisterDraftServiceHandlerClient(ctx, mux, registryv1.NewDraftServiceClient(conn)),
		registryrest.RegisterWorkbenchServiceHandlerClient(ctx, mux, registryv1.NewWorkbenchServiceClient(conn)),
		registryrest.RegisterInsightServiceHandlerClient(ctx, mux, registryv1.NewInsightServiceClient(conn)),
		registryrest.RegisterSessionServiceHandlerClient(ctx, mux, registryv1.NewSessionServiceClient(conn)),
		runnerrest.RegisterChatServiceHandlerClient(ctx, mux, runnerv1.NewChatServiceClient(conn)),
		runnerrest.RegisterToolServiceHandlerClient(ctx, mux, runnerv1.NewToolServiceClient(conn)),
		mux.HandlePath(http.MethodGet, openAPIPath, func(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(openAPI)
		}),
	)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		// The token comes first, so that no stranger's body is parsed. The method itself checks the role.
		asking := metadata.AppendToOutgoingContext(r.Context(), "authorization", r.Header.Get("Authorization"))
		if _, err := tokens.WhoAmI(asking, &registryv1.WhoAmIRequest{}); err != nil {
			if status.Code(err) == codes.Internal { // gRPC would not send the header.
				err = status.Error(codes.Unauthenticated, "the Authorization header must be printable ASCII")
			}
			runtime.HTTPError(r.Context(), mux, codec, challenging{w}, r, err)
			return
		}
		mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)))
	}), err
}

// challenging names the scheme in a 401, where the gateway would put the error's text.
type challenging struct{ http.ResponseWriter }

func (c challenging) WriteHeader(code int) {
	if code == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", "Bearer")
	}
	c.ResponseWriter.WriteHeader(code)
}

func noRoute(
	ctx context.Context,
	mux *runtime.ServeMux,
	codec runtime.Marshaler,
	w http.ResponseWriter,
	r *http.Request,
	code int,
) {
	runtime.HTTPError(ctx, mux, codec, w, r, &runtime.HTTPStatusError{
		HTTPStatus: code,
		Err:        status.Errorf(codes.NotFound, "there is no route %s %.200q; %s lists them", r.Method, r.URL.Path, openAPIPath),
	})
}
