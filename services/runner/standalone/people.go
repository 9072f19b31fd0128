package standalone

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// admitClients lets in the server's own token, and the provider's access tokens of people with the caller role.
func (s *Server) admitClients(next http.Handler) http.Handler {
	provider, byOwnToken := signin.New(s.SignIn), requireBearer(next, [][]byte{s.TokenHash})
	byAccessToken := mcpserve.RequireToken(func(ctx context.Context, secret string, _ *http.Request) (*auth.TokenInfo, error) {
		person, err := provider.Accept(ctx, secret)
		switch {
		case err != nil:
			return nil, err
		case person.GetOnlyAgent() != "":
			return nil, status.Error(codes.Unauthenticated, "the access token is for another endpoint")
		case !access.Has(person, access.Caller):
			return nil, status.Errorf(codes.PermissionDenied, "this needs the caller role, which %s does not have", person.GetName())
		}
		return &auth.TokenInfo{UserID: person.GetId(), Extra: map[string]any{"person": person}}, nil
	}, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if provider.Reads(bearer(r)) && !matches(bearer(r), s.TokenHash) {
			byAccessToken.ServeHTTP(w, r)
		} else {
			byOwnToken.ServeHTTP(w, r)
		}
	})
}

// personOf is nil for a request with the server's own token.
func personOf(request *mcp.RequestExtra) *registryv1.Token {
	if request == nil || request.TokenInfo == nil {
		return nil
	}
	person, _ := request.TokenInfo.Extra["person"].(*registryv1.Token)
	return person
}
