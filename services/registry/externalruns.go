package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	// ticketPrefix begins the secret of a run's token. The rest is sealed, so nothing is stored.
	ticketPrefix      = "shipyard-run."
	defaultRunSeconds = 900
	mostRunSeconds    = 3600
)

// OpenExternalRun makes a token for one conversation of an external agent whose code has passed.
func (r *Registry) OpenExternalRun(
	ctx context.Context,
	request *registryv1.OpenExternalRunRequest,
) (*registryv1.OpenExternalRunResponse, error) {
	token, ttl := access.From(ctx), cmp.Or(request.GetTtlSeconds(), defaultRunSeconds)
	if ttl < 1 || ttl > mostRunSeconds {
		return nil, status.Errorf(codes.InvalidArgument, "ttl_seconds must be from 1 to %d", mostRunSeconds)
	}
	caller, err := callerOf(token, request.GetCallerJson())
	if err != nil {
		return nil, err
	}
	live, err := r.GetLive(ctx, &registryv1.GetLiveRequest{Token: token, Project: request.GetProject(), Name: request.GetAgent()})
	if err != nil {
		return nil, err
	}
	serving := live.GetServing()
	b, err := bundle.Load(ctx, r.Blobs, serving.GetBundleDigest())
	if err != nil {
		return nil, err
	}
	switch agent := b.ExternalAgent(); {
	case agent == nil:
		return nil, status.Errorf(codes.FailedPrecondition, "%s is not an external agent", serving.GetName())
	case agent.External.CodeDigest != request.GetCodeDigest() || modelname.IsDummy(agent.Models[0].Name):
		return nil, status.Errorf(
			codes.FailedPrecondition,
			"code %.80q did not pass the gate of %s v%d, which is live; deploy it first",
			request.GetCodeDigest(),
			agent.Name,
			serving.GetVersion(),
		)
	}
	sealed, err := r.sealer.Seal(ticketPrefix, &registryv1.RunTicket{
		Run:     &registryv1.RunGrant{Agent: serving.GetName(), CodeDigest: request.GetCodeDigest(), Key: newID()},
		Project: serving.GetProject(), CallerJson: caller, OpenerSecret: access.Secret(ctx),
		ExpireUnix: time.Now().Unix() + int64(ttl),
	})
	return &registryv1.OpenExternalRunResponse{
		McpPath: "/mcp/" + serving.GetProject() + "/" + serving.GetName(),
		Token:   ticketPrefix + base64.RawURLEncoding.EncodeToString(sealed), TtlSeconds: ttl,
	}, err
}

// authenticateRun narrows the token that opened the run, so revoking that one ends its runs.
func (r *Registry) authenticateRun(ctx context.Context, secret string) (*registryv1.AuthenticateResponse, error) {
	ticket := &registryv1.RunTicket{}
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(secret, ticketPrefix))
	if err != nil || r.sealer.Open(ticketPrefix, sealed, ticket) != nil || time.Now().Unix() > ticket.GetExpireUnix() {
		return nil, status.Error(codes.Unauthenticated, "the run's token has expired, or is not valid")
	}
	response, err := r.Authenticate(ctx, &registryv1.AuthenticateRequest{Secret: ticket.GetOpenerSecret()})
	if err != nil {
		return nil, err
	}
	opener := response.GetToken()
	return &registryv1.AuthenticateResponse{Token: &registryv1.Token{
		Id: opener.GetId() + "/" + ticket.GetRun().GetKey(), Name: opener.GetName(), Team: opener.GetTeam(),
		Roles:   []string{access.Caller},
		Project: ticket.GetProject(), CallerJson: ticket.GetCallerJson(), Run: ticket.GetRun(),
	}}, nil
}
