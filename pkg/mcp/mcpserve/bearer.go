package mcpserve

import (
	"context"
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// RequireToken answers with the status of verify's gRPC error, where the SDK has only 401 and 500. A client
// that got 401 for a missing role would send its user to sign in again and again.
func RequireToken(verify auth.TokenVerifier, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var info *auth.TokenInfo
		err := status.Error(codes.Unauthenticated, "no bearer token")
		if fields := strings.Fields(r.Header.Get("Authorization")); len(fields) == 2 && strings.EqualFold(fields[0], "Bearer") {
			info, err = verify(r.Context(), fields[1], r)
		}
		if status.Code(err) == codes.Unauthenticated {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		if err != nil {
			http.Error(w, status.Convert(err).Message(), runtime.HTTPStatusFromCode(status.Code(err)))
			return
		}
		// Only the SDK's own middleware can give it the request's identity.
		verified := func(context.Context, string, *http.Request) (*auth.TokenInfo, error) { return info, nil }
		auth.RequireBearerToken(verified, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(next).ServeHTTP(w, r)
	})
}
