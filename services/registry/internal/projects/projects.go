package projects

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// ListProjects lists those within the token's scope.
func (s *Service) ListProjects(
	ctx context.Context,
	_ *registryv1.ListProjectsRequest,
) (*registryv1.ListProjectsResponse, error) {
	projects, err := scope.VisibleProjects(ctx, s.Store.Queries)
	return &registryv1.ListProjectsResponse{Projects: projects}, err
}

// Complete resolves a request's project and files, and lays what was put over them.
func (s *Service) Complete(ctx context.Context, given *gatev1.GateRequest) (*gatev1.GateRequest, error) {
	if given == nil {
		return nil, status.Error(codes.InvalidArgument, "the request is missing")
	}
	request := proto.CloneOf(given)
	var err error
	if request.GetSourceDigest() == "" {
		request.Project, request.SourceDigest, err = s.storedSource(ctx, request.GetProject())
	} else if request.Project, _, err = scope.Narrow(access.From(ctx), request.GetProject(), ""); err == nil {
		var has bool
		if has, err = s.Blobs.Has(ctx, request.GetSourceDigest()); !has && err == nil {
			err = status.Error(codes.InvalidArgument, "the project's files have not been uploaded")
		}
	}
	if err != nil {
		return nil, err
	}
	request.SourceDigest, err = s.overlayEdits(ctx, request.GetProject(), request.GetSourceDigest(), given.GetSourceDigest() != "")
	if err == nil {
		request.SourceDigest, err = s.overlayItems(ctx, request.GetProject(), request.GetSourceDigest())
	}
	return request, err
}

func (s *Service) storedSource(ctx context.Context, name string) (project, digest string, err error) {
	if project, err = scope.FindProject(ctx, s.Store.Queries, name); err != nil {
		return "", "", err
	}
	if digest, err = s.Store.GetProjectSource(ctx, project); errors.Is(err, pgx.ErrNoRows) {
		err = status.Errorf(
			codes.FailedPrecondition,
			"the server does not have the files of project %s; in its folder, run: shipyard push",
			project,
		)
	}
	return project, digest, err
}

func inFolderOf(agent string) func(*bundlerv1.SourceFile) bool {
	return func(file *bundlerv1.SourceFile) bool { return strings.HasPrefix(file.GetPath(), "agents/"+agent+"/") }
}

// PushProject makes uploaded files the project's, if they are valid.
func (s *Service) PushProject(
	ctx context.Context,
	request *registryv1.PushProjectRequest,
) (*registryv1.PushProjectResponse, error) {
	token := access.From(ctx)
	if !access.Sees(token, request.GetProject(), "") {
		return nil, scope.OutOfScope(token)
	}
	if request.GetProject() == "" || request.GetSourceDigest() == "" {
		return nil, status.Error(codes.InvalidArgument, "a push needs the project's name, from shipyard.yaml, and its files")
	}
	order, err := s.Store.NextOrder(ctx)
	if err != nil {
		return nil, err
	}
	// Without the agents that were put, so that one of those cannot stop a change to a shared file.
	result, err := s.Bundler.Check(
		ctx,
		&bundlerv1.CheckRequest{Request: &gatev1.GateRequest{Project: request.GetProject(), SourceDigest: request.GetSourceDigest()}},
	)
	problems := result.GetProblems()
	if err == nil && len(problems) == 0 {
		problems, err = s.problemsWithDocuments(ctx, request.GetProject(), request.GetSourceDigest())
	}
	if err != nil || len(problems) > 0 {
		return &registryv1.PushProjectResponse{Problems: problems}, err
	}
	return &registryv1.PushProjectResponse{}, s.Store.Commit(ctx, func(c *store.Change) error {
		c.Audit(token.GetName(), "project.pushed", request.GetProject(), "", request.GetProject(), nil)
		return errors.Join(
			c.SetProjectSource(ctx, request.GetProject(), request.GetSourceDigest(), order),
			s.handOverItems(ctx, c, request.GetProject()),
			s.handOverEdits(ctx, c, request.GetProject(), "", request.GetSourceDigest()),
		)
	})
}

// AdoptSource makes a deployed folder the project's files. One that did not pass does so only for a
// new project, and a team's token changes only its own agent.
func (s *Service) AdoptSource(ctx context.Context, c *store.Change, v *store.Version, passed bool) error {
	if v.SourceDigest == "" {
		return nil
	}
	if err := c.LockName(ctx, "files of "+v.Project); err != nil {
		return err
	}
	digest, uploaded := v.SourceDigest, &bundlerv1.Source{}
	if err := s.Blobs.GetMessage(ctx, digest, uploaded); err != nil {
		return err
	}
	own := slices.DeleteFunc(uploaded.GetFiles(), func(f *bundlerv1.SourceFile) bool { return !inFolderOf(v.Name)(f) })
	stored, err := c.GetProjectSource(ctx, v.Project)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = nil
	case err != nil || !passed:
		return err
	case v.OnlyTeam != "":
		digest, err = s.EditSource(ctx, stored, func(s *bundlerv1.Source) {
			s.Files = append(slices.DeleteFunc(s.GetFiles(), inFolderOf(v.Name)), own...)
		})
	}
	if err == nil && len(own) > 0 {
		err = s.handOverEdits(ctx, c, v.Project, v.Name, digest)
	}
	return errors.Join(err, c.SetProjectSource(ctx, v.Project, digest, v.RequestOrder), s.handOverItems(ctx, c, v.Project))
}

// GetLibrary lists what a project holds.
func (s *Service) GetLibrary(
	ctx context.Context,
	request *registryv1.GetLibraryRequest,
) (*registryv1.GetLibraryResponse, error) {
	library, err := s.Library(ctx, request.GetProject())
	if err != nil {
		return nil, err
	}
	library = proto.CloneOf(library)
	library.Targets = slices.DeleteFunc(library.GetTargets(), func(t *bundlerv1.LibraryTarget) bool {
		return !access.Sees(access.From(ctx), library.GetProject(), t.GetTeam())
	})
	visible := map[string]bool{}
	for _, target := range library.GetTargets() {
		visible[target.GetName()] = true
	}
	hide := func(users []string) (shown []string, others int32) {
		shown = slices.DeleteFunc(users, func(name string) bool { return !visible[name] })
		return shown, int32(len(users) - len(shown))
	}
	for _, item := range slices.Concat(library.GetTools(), library.GetPolicies(), library.GetBlocks(), library.GetProfiles()) {
		item.UsedBy, item.UsedByOthers = hide(item.GetUsedBy())
	}
	for _, pack := range library.GetPacks() {
		pack.UsedBy, pack.UsedByOthers = hide(pack.GetUsedBy())
	}
	for _, pipeline := range library.GetPipelines() {
		pipeline.UsedBy, pipeline.UsedByOthers = hide(pipeline.GetUsedBy())
	}
	return &registryv1.GetLibraryResponse{Library: library}, s.markStored(ctx, request.GetProject(), library)
}

// Library describes a project's stored files, with what was put laid over them.
func (s *Service) Library(ctx context.Context, project string) (*bundlerv1.Library, error) {
	request, err := s.Complete(ctx, &gatev1.GateRequest{Project: project})
	if err != nil {
		return nil, err
	}
	return s.Describe(ctx, request.GetSourceDigest())
}

// SharedFiles finds a project for a token that may change what all its teams share.
func (s *Service) SharedFiles(ctx context.Context, project string) (*gatev1.GateRequest, error) {
	files, err := s.Complete(ctx, &gatev1.GateRequest{Project: project})
	if err == nil && !access.Sees(access.From(ctx), files.GetProject(), "") {
		err = scope.OutOfScope(access.From(ctx))
	}
	return files, err
}
