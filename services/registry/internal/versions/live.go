package versions

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// CheckLive notes how each live version fits its database now. One that cannot be checked stays as it was.
func (s *Service) CheckLive(ctx context.Context) error {
	rows, err := s.Store.ListLive(ctx, "")
	for _, row := range rows {
		if !row.Sandbox {
			err = errors.Join(err, s.recheck(ctx, row))
		}
	}
	return err
}

func (s *Service) recheck(ctx context.Context, row store.ListLiveRow) error {
	serving, v := &registryv1.Serving{}, &store.Version{Serving: row.Serving}
	refusal, err := s.check(ctx, v)
	if err := errors.Join(err, proto.Unmarshal(row.Serving, serving)); err != nil {
		return err
	}
	return s.Store.Commit(ctx, func(c *store.Change) error {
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
			c.Audit(store.System, "version.drift", serving.GetProject(), row.Team, serving.GetName(), map[string]any{
				"version": serving.GetVersion(), "drift": append([]string{}, v.Drift...), "refusal": refusal,
			})
		}
		return err
	})
}

// ResetSandbox resets the copy that each of a project's live versions serves from.
func (s *Service) ResetSandbox(
	ctx context.Context,
	request *registryv1.ResetSandboxRequest,
) (*registryv1.ResetSandboxResponse, error) {
	project, err := scope.FindProject(ctx, s.Store.Queries, request.GetProject())
	if err != nil {
		return nil, err
	}
	token := access.From(ctx)
	if !access.Sees(token, project, "") {
		return nil, scope.OutOfScope(token)
	}
	rows, err := s.Store.ListLive(ctx, project)
	var reset []*registryv1.Serving
	for _, row := range rows {
		serving := &registryv1.Serving{}
		if err = errors.Join(err, proto.Unmarshal(row.Serving, serving)); err != nil || !row.Sandbox ||
			slices.ContainsFunc(reset, func(s *registryv1.Serving) bool { return proto.Equal(s.GetDatabase(), serving.GetDatabase()) }) {
			continue
		}
		_, err = s.Runner.ResetSandbox(ctx, &runnerv1.ResetSandboxRequest{Serving: serving})
		reset = append(reset, serving)
	}
	if err != nil {
		return nil, err
	}
	if len(reset) == 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "no live version of project %s serves from a sandbox", project)
	}
	return &registryv1.ResetSandboxResponse{Project: project}, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(token.GetName(), "sandbox.reset", project, "", project, nil)
		return nil
	})
}
