package auth

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// TicketPrefix begins the secret of a run's token. The rest is sealed, so nothing is stored.
const TicketPrefix = "shipyard-run."

// authenticateRun narrows the token that opened the run, so revoking that one ends its runs.
func (s *Service) authenticateRun(ctx context.Context, secret string) (*registryv1.AuthenticateResponse, error) {
	ticket := &registryv1.RunTicket{}
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(secret, TicketPrefix))
	if err != nil || s.Sealer.Open(TicketPrefix, sealed, ticket) != nil || time.Now().Unix() > ticket.GetExpireUnix() {
		return nil, status.Error(codes.Unauthenticated, "the run's token has expired, or is not valid")
	}
	response, err := s.Authenticate(ctx, &registryv1.AuthenticateRequest{Secret: ticket.GetOpenerSecret()})
	if err != nil {
		return nil, err
	}
	opener := response.GetToken()
	return &registryv1.AuthenticateResponse{Token: &registryv1.Token{
		Id: opener.GetId() + "/" + ticket.GetRun().GetKey(), Name: opener.GetName(), Team: opener.GetTeam(),
		Roles:   []string{access.Caller},
		Project: ticket.GetProject(), CallerJson: ticket.GetCallerJson(), Run: ticket.GetRun(),
		Person: opener.GetPerson(), PersonId: opener.GetPersonId(),
	}}, nil
}
