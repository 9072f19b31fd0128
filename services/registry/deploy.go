package registry

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// The states of a version, as they are stored.
const (
	gating     = int32(registryv1.VersionState_VERSION_STATE_GATING)
	rejected   = int32(registryv1.VersionState_VERSION_STATE_REJECTED)
	held       = int32(registryv1.VersionState_VERSION_STATE_HELD)
	live       = int32(registryv1.VersionState_VERSION_STATE_LIVE)
	superseded = int32(registryv1.VersionState_VERSION_STATE_SUPERSEDED)
	refused    = int32(registryv1.VersionState_VERSION_STATE_REFUSED)
)

// Deploy makes a version and starts its gate.
func (r *Registry) Deploy(ctx context.Context, deploy *registryv1.DeployRequest) (*registryv1.DeployResponse, error) {
	token, response := access.From(ctx), &registryv1.DeployResponse{}
	return response, r.once(ctx, deploy, response, func() (func(*change) error, error) {
		request, err := r.completeOwn(ctx, deploy.GetRequest())
		if err != nil {
			return nil, err
		}
		project, name, uploaded := request.GetProject(), request.GetName(), deploy.GetRequest().GetSourceDigest()
		if request.ToShip = true; project == "" {
			return nil, status.Error(codes.InvalidArgument, "the project has no name; shipyard validate shows why")
		}
		if err := errors.Join(checkName(name), r.checkPulled(ctx, project, name, uploaded)); err != nil {
			return nil, err
		}
		if uploaded != "" {
			if err := r.refuseClaims(ctx, request); err != nil {
				return nil, err
			}
		}
		return func(c *change) error {
			agent, err := lockAgent(ctx, c, token, project, name)
			if err != nil {
				return err
			}
			if response.GateId, err = r.startGate(ctx, c, request); err != nil {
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
			c.audit(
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

// lockAgent serialises changes to an agent's versions, and makes the agent if it is new.
func lockAgent(ctx context.Context, c *change, token *registryv1.Token, project, name string) (store.Agent, error) {
	agent, err := c.LockAgent(ctx, project, name, token.GetTeam())
	if err == nil && !access.Sees(token, project, agent.Team) {
		err = outOfScope(token)
	}
	return agent, err
}
