package versions

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// The states of a version, as they are stored.
const (
	Gating     = int32(registryv1.VersionState_VERSION_STATE_GATING)
	Rejected   = int32(registryv1.VersionState_VERSION_STATE_REJECTED)
	Held       = int32(registryv1.VersionState_VERSION_STATE_HELD)
	Live       = int32(registryv1.VersionState_VERSION_STATE_LIVE)
	Superseded = int32(registryv1.VersionState_VERSION_STATE_SUPERSEDED)
	Refused    = int32(registryv1.VersionState_VERSION_STATE_REFUSED)
)

// Deploy makes a version and starts its gate.
func (s *Service) Deploy(ctx context.Context, deploy *registryv1.DeployRequest) (*registryv1.DeployResponse, error) {
	token, response := access.From(ctx), &registryv1.DeployResponse{}
	return response, s.Requests.Once(ctx, deploy, response, func() (func(*store.Change) error, error) {
		request, err := s.Projects.CompleteOwn(ctx, deploy.GetRequest())
		if err != nil {
			return nil, err
		}
		project, name, uploaded := request.GetProject(), request.GetName(), deploy.GetRequest().GetSourceDigest()
		if request.ToShip = true; project == "" {
			return nil, status.Error(codes.InvalidArgument, "the project has no name; shipyard validate shows why")
		}
		if err := errors.Join(scope.CheckName(name), s.Projects.CheckPulled(ctx, project, name, uploaded)); err != nil {
			return nil, err
		}
		if uploaded != "" {
			if err := s.Projects.RefuseClaims(ctx, request); err != nil {
				return nil, err
			}
		}
		return func(c *store.Change) error {
			agent, err := scope.LockAgent(ctx, c, token, project, name)
			if err != nil {
				return err
			}
			if response.GateId, err = s.Gates.Start(ctx, c, request); err != nil {
				return err
			}
			order, err := c.NextOrder(ctx)
			if err != nil {
				return err
			}
			v, err := c.AddVersion(ctx, store.AddVersionParams{
				Project: project, Name: name, RequestOrder: order, Hold: deploy.GetHold(), GateID: response.GetGateId(),
				SourceDigest: uploaded, OnlyTeam: token.GetTeam(), CreatedBy: token.GetName(),
			})
			response.Project, response.Version = project, v.Number
			c.Audit(
				token.GetName(),
				"deploy.requested",
				project,
				agent.Team,
				name,
				map[string]any{"version": v.Number, "hold": v.Hold, "gate": v.GateID},
			)
			return err
		}, nil
	})
}
