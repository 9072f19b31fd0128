package servers

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// PutServer validates a server and adds it to a project.
func (s *Service) PutServer(ctx context.Context, put *registryv1.PutServerRequest) (*registryv1.PutServerResponse, error) {
	request, err := s.Projects.Complete(ctx, &gatev1.GateRequest{Project: put.GetProject(), Name: put.GetName()})
	if err != nil {
		return nil, err
	}
	token := access.From(ctx)
	item, err := projects.NewItem(request.GetProject(), projects.ServerItem, put.GetName(), put.GetYaml())
	if err == nil {
		err = s.refuseAutoRun(item.Project, item.Name)
	}
	if err == nil {
		err = s.Projects.RefuseFolders(ctx, item)
	}
	if err == nil {
		err = s.Projects.RefuseOthersNames(ctx, item.Project, item.Name)
	}
	if err != nil {
		return nil, err
	}
	before, err := s.Projects.Describe(ctx, request.GetSourceDigest())
	if err == nil {
		request.SourceDigest, err = s.Projects.WithItems(ctx, request.GetSourceDigest(), item)
	}
	if err != nil {
		return nil, err
	}
	after, err := s.Projects.Describe(ctx, request.GetSourceDigest())
	old, target := projects.TargetIn(before, item.Name), projects.TargetIn(after, item.Name)
	switch item.Team = target.GetTeam(); {
	case err != nil:
		return nil, err
	case !access.Sees(token, item.Project, item.Team):
		return nil, scope.OutOfScope(token)
	case target.GetAutoRun():
		return nil, status.Error(codes.InvalidArgument, "auto_run can be set only in the project's folder")
	}
	response := &registryv1.PutServerResponse{Project: item.Project}
	if response.Result, err = s.Gates.CheckToShip(ctx, request); err != nil {
		return nil, err
	}
	if shipping := response.GetResult().GetShipping(); old != nil && shipping != nil {
		shipping.Warnings = append(shipping.Warnings, "it replaces the stored server "+item.Name)
	}
	if len(response.GetResult().GetProblems()) > 0 || put.GetValidateOnly() {
		return response, nil
	}
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(token.GetName(), "server.put", item.Project, item.Team, item.Name, nil)
		return projects.PutItem(ctx, c, item)
	})
}
