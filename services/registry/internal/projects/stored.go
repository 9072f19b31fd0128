package projects

import (
	"context"
	"path"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// namesake is another document of the same pipeline and file name as an added one, or empty. A search would
// find both, and they are likely two versions of one text.
func namesake(library *bundlerv1.Library, added string) string {
	name, _ := docpath.AddedTo(added)
	for _, pipeline := range library.GetPipelines() {
		for _, other := range pipeline.GetDocuments() {
			if pipeline.GetName() == name && other != added && strings.EqualFold(path.Base(other), path.Base(added)) {
				return other
			}
		}
	}
	return ""
}

// newProblems lists the problems that a project's files have after a change, and did not have before it.
// What is broken already must not stand in the way of mending it.
func (s *Service) newProblems(ctx context.Context, project, before, after string) ([]*gatev1.Problem, error) {
	check := func(digest string) ([]*gatev1.Problem, error) {
		result, err := s.Bundler.Check(
			ctx,
			&bundlerv1.CheckRequest{Request: &gatev1.GateRequest{Project: project, SourceDigest: digest}},
		)
		return result.GetProblems(), err
	}
	problems, err := check(after)
	if err != nil || len(problems) == 0 {
		return nil, err
	}
	old, err := check(before)
	return slices.DeleteFunc(problems, func(p *gatev1.Problem) bool {
		return slices.ContainsFunc(old, func(o *gatev1.Problem) bool {
			return o.GetMessage() == p.GetMessage() && o.GetLocation().GetPath() == p.GetLocation().GetPath()
		})
	}), err
}

// changeDocuments stores a change to a project's documents, unless that would make the project invalid.
func (s *Service) changeDocuments(
	ctx context.Context,
	project string,
	apply func(digest string) (string, error),
	save func(*store.Change) error,
) error {
	s.changingDocuments.Lock()
	defer s.changingDocuments.Unlock()
	files, err := s.SharedFiles(ctx, project)
	if err != nil {
		return err
	}
	after, err := apply(files.GetSourceDigest())
	if err != nil {
		return err
	}
	problems, err := s.newProblems(ctx, project, files.GetSourceDigest(), after)
	if err != nil {
		return err
	}
	if len(problems) > 0 {
		const refusal = "nothing was changed, since the project would not be valid: %s"
		return status.Errorf(codes.InvalidArgument, refusal, problems[0].GetMessage())
	}
	return s.Store.Commit(ctx, save)
}

// problemsWithDocuments checks a valid folder together with the added documents, which every deploy would have.
func (s *Service) problemsWithDocuments(ctx context.Context, project, digest string) ([]*gatev1.Problem, error) {
	items, err := s.storedItems(ctx, project, digest)
	items = slices.DeleteFunc(items, func(item store.PutItem) bool { return item.Kind != DocumentItem })
	if err != nil || len(items) == 0 {
		return nil, err
	}
	with, err := s.WithItems(ctx, digest, items...)
	if err != nil {
		return nil, err
	}
	return s.newProblems(ctx, project, digest, with)
}

// markStored names the servers and documents of a library that are not its folder's.
func (s *Service) markStored(ctx context.Context, project string, library *bundlerv1.Library) error {
	project, digest, err := s.storedSource(ctx, project)
	if err != nil {
		return err
	}
	items, err := s.storedItems(ctx, project, digest)
	for _, item := range items {
		if item.Kind == DocumentItem {
			library.StoredDocuments = append(library.StoredDocuments, item.Name)
		} else if item.Kind == ServerItem && TargetIn(library, item.Name) != nil {
			library.StoredServers = append(library.StoredServers, item.Name)
		}
	}
	return err
}
