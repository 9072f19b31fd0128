package runner

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// liveVersion also returns the run that the request's token would start for a caller.
func (r *Runner) liveVersion(ctx context.Context, project, name, caller string) (*version, *registryv1.Run, error) {
	token := access.From(ctx)
	if token == nil {
		return nil, nil, status.Error(codes.Unauthenticated, "this needs a token")
	}
	live, err := r.Records.GetLive(ctx, &registryv1.GetLiveRequest{Token: token, Project: project, Name: name, CallerJson: caller})
	if err != nil {
		return nil, nil, err
	}
	v, err := r.open(ctx, live.GetServing())
	if err != nil {
		return nil, nil, err
	}
	return v, live.GetRun(), v.admit(token)
}

// ListTools describes what is live under a name.
func (r *Runner) ListTools(ctx context.Context, request *runnerv1.ListToolsRequest) (*runnerv1.ListToolsResponse, error) {
	v, _, err := r.liveVersion(ctx, request.GetProject(), request.GetName(), "")
	if err != nil {
		return nil, err
	}
	response := &runnerv1.ListToolsResponse{
		Project: v.serving.GetProject(), Version: v.serving.GetVersion(), Description: v.Bundle.Server.Description,
		Sandbox: v.database.sandbox, Server: v.serving.GetServer(),
	}
	if agent := v.Bundle.ExternalAgent(); agent != nil {
		response.Tools, err = r.externalTools(v, agent)
		return response, err
	}
	for _, offer := range v.Bundle.Offers() {
		definition, err := mcpserve.Define(v.Bundle, v.Toolbox, offer)
		if err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "tool %s: %v", offer.Name, err)
		}
		tool := &runnerv1.OfferedTool{Name: offer.Name, DefinitionJson: exact.String(definition)}
		if offer.Kind == bundle.KindAgent {
			tool.Agent = strings.TrimPrefix(offer.Name, bundle.AskPrefix)
			tool.Available = r.agentAvailable(v, v.Bundle.Agent(tool.GetAgent()))
		} else {
			tool.Available = r.toolAvailable(v, offer.Name)
		}
		response.Tools = append(response.Tools, tool)
	}
	return response, nil
}
