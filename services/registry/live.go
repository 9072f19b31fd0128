package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// checkLive notes how each live version fits its database now. One that cannot be checked stays as it was.
func (r *Registry) checkLive(ctx context.Context) error {
	rows, err := r.store.ListLive(ctx, "")
	for _, row := range rows {
		if !row.Sandbox {
			err = errors.Join(err, r.recheck(ctx, row))
		}
	}
	return err
}

func (r *Registry) recheck(ctx context.Context, row store.ListLiveRow) error {
	serving, v := &registryv1.Serving{}, &store.Version{Serving: row.Serving}
	refusal, err := r.check(ctx, v)
	if err := errors.Join(err, proto.Unmarshal(row.Serving, serving)); err != nil {
		return err
	}
	return r.commit(ctx, func(c *change) error {
		changed, err := c.SetDrift(
			ctx,
			store.SetDriftParams{
				Project:     serving.GetProject(),
				Name:        serving.GetName(),
				LiveVersion: serving.GetVersion(),
				Drift:       v.Drift,
				Refusal:     refusal,
			},
		)
		if changed > 0 {
			c.audit(system, "version.drift", serving.GetProject(), row.Team, serving.GetName(), map[string]any{
				"version": serving.GetVersion(), "drift": append([]string{}, v.Drift...), "refusal": refusal,
			})
		}
		return err
	})
}

// ResetSandbox resets the copy that each of a project's live versions serves from.
func (r *Registry) ResetSandbox(
	ctx context.Context,
	request *registryv1.ResetSandboxRequest,
) (*registryv1.ResetSandboxResponse, error) {
	project, err := r.findProject(ctx, request.GetProject())
	if err != nil {
		return nil, err
	}
	token := access.From(ctx)
	if !access.Sees(token, project, "") {
		return nil, outOfScope(token)
	}
	rows, err := r.store.ListLive(ctx, project)
	var reset []*registryv1.Serving
	for _, row := range rows {
		serving := &registryv1.Serving{}
		if err = errors.Join(err, proto.Unmarshal(row.Serving, serving)); err != nil || !row.Sandbox ||
			slices.ContainsFunc(reset, func(s *registryv1.Serving) bool { return proto.Equal(s.GetDatabase(), serving.GetDatabase()) }) {
			continue
		}
		_, err = r.Runner.ResetSandbox(ctx, &runnerv1.ResetSandboxRequest{Serving: serving})
		reset = append(reset, serving)
	}
	if err != nil {
		return nil, err
	}
	if len(reset) == 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "no live version of project %s serves from a sandbox", project)
	}
	return &registryv1.ResetSandboxResponse{Project: project}, r.commit(ctx, func(c *change) error {
		c.audit(token.GetName(), "sandbox.reset", project, "", project, nil)
		return nil
	})
}

// findLive finds what a token would be served. With no token it is for the runner's own work, which
// goes on for a version that is refused.
func findLive(
	ctx context.Context,
	q *store.Queries,
	token *registryv1.Token,
	project, name string,
) (store.Agent, store.GetServingRow, error) {
	target, err := findAgent(ctx, q, cmp.Or(token, &registryv1.Token{}), project, name)
	if err != nil {
		return target, store.GetServingRow{}, err
	}
	current, err := q.GetServing(ctx, target.Project, target.Name, target.LiveVersion)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = status.Errorf(codes.FailedPrecondition, "%s has no live version", target.Name)
	case err == nil && token != nil && target.Refusal != "":
		err = status.Errorf(
			codes.FailedPrecondition,
			"%s v%d is not being served: %s",
			target.Name,
			target.LiveVersion,
			target.Refusal,
		)
	}
	return target, current, err
}

// GetLive finds the version that a token would be served.
func (r *Registry) GetLive(ctx context.Context, request *registryv1.GetLiveRequest) (*registryv1.GetLiveResponse, error) {
	_, current, err := findLive(ctx, r.store.Queries, request.GetToken(), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	response := &registryv1.GetLiveResponse{Serving: &registryv1.Serving{}}
	return response, proto.Unmarshal(current.Serving, response.GetServing())
}
