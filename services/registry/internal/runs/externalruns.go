package runs

import (
	"cmp"
	"context"
	"encoding/base64"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/auth"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	defaultRunSeconds = 900
	mostRunSeconds    = 3600
)

// OpenExternalRun makes a token for one conversation of an external agent whose code has passed.
func (s *Service) OpenExternalRun(
	ctx context.Context,
	request *registryv1.OpenExternalRunRequest,
) (*registryv1.OpenExternalRunResponse, error) {
	token, ttl := access.From(ctx), cmp.Or(request.GetTtlSeconds(), defaultRunSeconds)
	if ttl < 1 || ttl > mostRunSeconds {
		return nil, status.Errorf(codes.InvalidArgument, "ttl_seconds must be from 1 to %d", mostRunSeconds)
	}
	caller, err := scope.CallerOf(token, request.GetCallerJson())
	if err != nil {
		return nil, err
	}
	live, err := s.GetLive(ctx, &registryv1.GetLiveRequest{Token: token, Project: request.GetProject(), Name: request.GetAgent()})
	if err != nil {
		return nil, err
	}
	serving := live.GetServing()
	b, err := bundle.Load(ctx, s.Blobs, serving.GetBundleDigest())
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
	sealed, err := s.Sealer.Seal(auth.TicketPrefix, &registryv1.RunTicket{
		Run:     &registryv1.RunGrant{Agent: serving.GetName(), CodeDigest: request.GetCodeDigest(), Key: store.NewID()},
		Project: serving.GetProject(), CallerJson: caller, OpenerSecret: access.Secret(ctx),
		ExpireUnix: time.Now().Unix() + int64(ttl),
	})
	return &registryv1.OpenExternalRunResponse{
		McpPath: "/mcp/" + serving.GetProject() + "/" + serving.GetName(),
		Token:   auth.TicketPrefix + base64.RawURLEncoding.EncodeToString(sealed), TtlSeconds: ttl,
	}, err
}
