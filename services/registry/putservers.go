package registry

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// PutServer validates a server and adds it to a project.
func (r *Registry) PutServer(ctx context.Context, put *registryv1.PutServerRequest) (*registryv1.PutServerResponse, error) {
	request, err := r.complete(ctx, &gatev1.GateRequest{Project: put.GetProject(), Name: put.GetName()})
	if err != nil {
		return nil, err
	}
	token := access.From(ctx)
	item, err := newItem(request.GetProject(), serverItem, put.GetName(), put.GetYaml())
	if err == nil {
		err = r.refuseAutoRun(item.Project, item.Name)
	}
	if err == nil {
		err = r.refuseFolders(ctx, item)
	}
	if err == nil {
		err = r.refuseOthersNames(ctx, item.Project, item.Name)
	}
	if err != nil {
		return nil, err
	}
	before, err := r.describe(ctx, request.GetSourceDigest())
	if err == nil {
		request.SourceDigest, err = r.withItems(ctx, request.GetSourceDigest(), item)
	}
	if err != nil {
		return nil, err
	}
	after, err := r.describe(ctx, request.GetSourceDigest())
	old, target := targetIn(before, item.Name), targetIn(after, item.Name)
	switch item.Team = target.GetTeam(); {
	case err != nil:
		return nil, err
	case !access.Sees(token, item.Project, item.Team):
		return nil, outOfScope(token)
	case target.GetAutoRun():
		return nil, status.Error(codes.InvalidArgument, "auto_run can be set only in the project's folder")
	}
	response := &registryv1.PutServerResponse{Project: item.Project}
	if response.Result, err = r.validate(ctx, request); err != nil {
		return nil, err
	}
	if shipping := response.GetResult().GetShipping(); old != nil && shipping != nil {
		shipping.Warnings = append(shipping.Warnings, "it replaces the stored server "+item.Name)
	}
	if len(response.GetResult().GetProblems()) > 0 || put.GetValidateOnly() {
		return response, nil
	}
	return response, r.commit(ctx, func(c *change) error {
		c.audit(token.GetName(), "server.put", item.Project, item.Team, item.Name, nil)
		return c.putItem(ctx, item)
	})
}
