package workbench

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A toolWork is a request about one tool, on the files that the server has.
type toolWork struct {
	*gatev1.GateRequest
	library *bundlerv1.Library
	items   []store.PutItem
}

// openTool refuses a team's token, since tools are shared by all teams.
func (s *Service) openTool(ctx context.Context, project, name string) (w toolWork, err error) {
	if err := scope.CheckName(name); err != nil {
		return w, err
	}
	if w.GateRequest, err = s.Projects.SharedFiles(ctx, project); err != nil {
		return w, err
	}
	w.Name, w.ToShip = name, true
	if w.library, err = s.Projects.Describe(ctx, w.GetSourceDigest()); err != nil {
		return w, err
	}
	if projects.TargetIn(w.library, name) != nil {
		return w, status.Errorf(codes.AlreadyExists, "%s is the name of an agent or a server; give the tool another", name)
	}
	w.items, err = s.Store.ListPutItems(ctx, w.GetProject())
	return w, err
}

// DraftTool checks a tool and stores it as a draft.
func (s *Service) DraftTool(ctx context.Context, request *registryv1.DraftToolRequest) (*registryv1.DraftToolResponse, error) {
	w, err := s.openTool(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	draft, err := projects.NewItem(w.GetProject(), projects.DraftItem, request.GetName(), request.GetYaml())
	if err == nil {
		err = s.Projects.RefuseFolders(ctx, draft)
	}
	if err == nil {
		w.SourceDigest, err = s.Projects.WithItems(ctx, w.GetSourceDigest(), draft)
	}
	if err != nil {
		return nil, err
	}
	result, err := s.Bundler.Check(ctx, &bundlerv1.CheckRequest{Request: w.GateRequest})
	if err != nil || len(result.GetProblems()) > 0 {
		return &registryv1.DraftToolResponse{Problems: result.GetProblems()}, err
	}
	return &registryv1.DraftToolResponse{}, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(access.From(ctx).GetName(), "tool.drafted", draft.Project, "", draft.Name, nil)
		return projects.PutItem(ctx, c, draft)
	})
}

func (s *Service) testDraft(ctx context.Context, w toolWork, draft store.PutItem) (problems []*gatev1.Problem, err error) {
	if w.SourceDigest, err = s.Projects.WithItems(ctx, w.GetSourceDigest(), draft); err != nil {
		return nil, err
	}
	return s.Gates.FailingTests(ctx, w.GateRequest)
}

// TestTool runs one tool's tests.
func (s *Service) TestTool(ctx context.Context, request *registryv1.TestToolRequest) (*registryv1.TestToolResponse, error) {
	w, err := s.openTool(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	if projects.ToolIn(w.library, w.GetName()) == nil {
		return nil, status.Errorf(codes.NotFound, "there is no tool %q", w.GetName())
	}
	response := &registryv1.TestToolResponse{}
	if draft, ok := projects.FindItem(w.items, projects.DraftItem, w.GetName()); ok {
		// The folder's own tool hides a draft.
		if err := s.Projects.RefuseFolders(ctx, draft); status.Code(err) != codes.AlreadyExists {
			if err == nil {
				response.Problems, err = s.testDraft(ctx, w, draft)
			}
			return response, err
		}
	}
	response.Problems, err = s.Gates.FailingTests(ctx, w.GateRequest)
	return response, err
}

// PublishTool runs the draft's tests itself, and publishes the text that they ran on.
func (s *Service) PublishTool(
	ctx context.Context,
	request *registryv1.PublishToolRequest,
) (*registryv1.PublishToolResponse, error) {
	w, err := s.openTool(ctx, request.GetProject(), request.GetName())
	if err == nil {
		err = s.Projects.RefuseFolders(ctx, store.PutItem{Project: w.GetProject(), Kind: projects.ToolItem, Name: w.GetName()})
	}
	if err != nil {
		return nil, err
	}
	draft, ok := projects.FindItem(w.items, projects.DraftItem, w.GetName())
	if !ok {
		return nil, status.Errorf(codes.NotFound, "there is no draft of a tool %q", w.GetName())
	}
	response := &registryv1.PublishToolResponse{
		Project: draft.Project,
		Yaml:    draft.Yaml,
		Digest:  blobs.Digest([]byte(draft.Yaml)),
		UsedBy:  projects.ToolIn(w.library, draft.Name).GetUsedBy(),
	}
	if _, response.Replaces = projects.FindItem(w.items, projects.ToolItem, draft.Name); request.GetDigest() != "" &&
		request.GetDigest() != response.GetDigest() {
		return nil, status.Error(codes.Aborted, "nothing was published: the draft has changed since it was shown")
	}
	if response.Problems, err = s.testDraft(ctx, w, draft); err != nil || len(response.GetProblems()) > 0 ||
		request.GetDryRun() {
		return response, err
	}
	published := draft
	published.Kind = projects.ToolItem
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(
			access.From(ctx).GetName(),
			"tool.published",
			draft.Project,
			"",
			draft.Name,
			map[string]any{"digest": response.GetDigest()},
		)
		return errors.Join(projects.PutItem(ctx, c, published), projects.DropItem(ctx, c, draft))
	})
}
