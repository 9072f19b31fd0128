package projects

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/edits"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func (s *Service) folder(ctx context.Context, digest string) (edits.Folder, error) {
	source := &bundlerv1.Source{}
	err := s.Blobs.GetMessage(ctx, digest, source)
	return source.GetFiles(), err
}

// overlayEdits lays a project's edits over its files. An uploaded folder's own agents stay as they are, so that a pulled one can be edited there.
func (s *Service) overlayEdits(ctx context.Context, project, digest string, uploaded bool) (string, error) {
	all, err := s.Store.ListEdits(ctx, project, "")
	if err != nil || len(all) == 0 {
		return digest, err
	}
	return s.editOnce(ctx, digest, []any{all, uploaded}, func(source *bundlerv1.Source) {
		folder := edits.Folder(source.GetFiles())
		source.Files = folder.With(
			slices.DeleteFunc(all, func(edit store.AgentEdit) bool { return uploaded && folder.HasAgent(edit.Agent) }),
		)
	})
}

// refuseConflicts keeps an agent, or a server that holds it, from being gated on one side of a conflict.
func (s *Service) refuseConflicts(ctx context.Context, request *gatev1.GateRequest) error {
	all, err := s.Store.ListEdits(ctx, request.GetProject(), "")
	if err != nil || len(all) == 0 {
		return err
	}
	digest, err := s.Store.GetProjectSource(ctx, request.GetProject())
	if err != nil {
		return err
	}
	folder, folderErr := s.folder(ctx, digest)
	library, err := s.Describe(ctx, request.GetSourceDigest())
	if err := errors.Join(folderErr, err); err != nil {
		return err
	}
	held := TargetIn(library, request.GetName()).GetSources()
	for _, edit := range all {
		if (edit.Agent == request.GetName() || held["agent "+edit.Agent] != "") && folder.State(edit) == edits.Conflicts {
			return status.Errorf(
				codes.FailedPrecondition,
				"%s was changed both on the server and in the project's folder; open it in the dashboard's editor, and choose which text to keep",
				edit.Path,
			)
		}
	}
	return nil
}

// CheckPulled refuses to deploy a folder's agent over edits that were never pulled.
func (s *Service) CheckPulled(ctx context.Context, project, name, uploaded string) error {
	own, err := s.Store.ListEdits(ctx, project, name)
	if err != nil || uploaded == "" || len(own) == 0 {
		return err
	}
	folder, err := s.folder(ctx, uploaded)
	if folder.HasAgent(name) &&
		slices.ContainsFunc(own, func(edit store.AgentEdit) bool { return !edit.Pulled && !folder.Has(edit) }) {
		return status.Errorf(
			codes.FailedPrecondition,
			"%s was changed through the API, and this folder would replace that; first run: shipyard pull",
			name,
		)
	}
	return err
}

// handOverEdits forgets the edits that are the folder's now, of one agent or else of all.
func (s *Service) handOverEdits(ctx context.Context, c *store.Change, project, agent, digest string) error {
	all, err := c.ListEdits(ctx, project, agent)
	if err != nil || len(all) == 0 {
		return err
	}
	folder, err := s.folder(ctx, digest)
	for _, edit := range all {
		if folder.HasAgent(edit.Agent) && (edit.Pulled || folder.Has(edit)) {
			err = errors.Join(err, c.DropEdit(ctx, project, edit.Path, edit.Content))
		}
	}
	return err
}

func putEdit(ctx context.Context, c *store.Change, edit store.AgentEdit) error {
	return c.PutEdit(
		ctx,
		store.PutEditParams{
			Project: edit.Project,
			Agent:   edit.Agent,
			Path:    edit.Path,
			Content: edit.Content,
			Removed: edit.Removed,
			Bases:   edit.Bases,
		},
	)
}

// PullAgents returns the files that were saved through the API, and no other.
func (s *Service) PullAgents(
	ctx context.Context,
	request *registryv1.PullAgentsRequest,
) (*registryv1.PullAgentsResponse, error) {
	project, err := scope.FindProject(ctx, s.Store.Queries, request.GetProject())
	if err != nil {
		return nil, err
	}
	response := &registryv1.PullAgentsResponse{}
	if response.Files, err = s.pullItems(ctx, project, request.GetWritten()); err != nil {
		return nil, err
	}
	all, err := s.Store.ListEditsOfTeam(ctx, project, access.From(ctx).GetTeam())
	// An edit with no base may be only an old copy of the folder's file, which must not go back there.
	all = slices.DeleteFunc(all, func(edit store.AgentEdit) bool {
		if len(edit.Bases) == 0 && !edit.Pulled {
			response.Withheld = append(response.Withheld, edit.Path)
		}
		return len(edit.Bases) == 0
	})
	unwritten := map[string]bool{}
	for _, edit := range all {
		for _, base := range edit.Bases {
			if base != "" {
				response.Bases = append(response.Bases, &registryv1.FileBase{Path: edit.Path, Digest: base})
			}
		}
		if edit.Removed {
			response.Removed = append(response.Removed, edit.Path)
			continue
		}
		file := &bundlerv1.SourceFile{Path: edit.Path, Content: edit.Content}
		response.Files = append(response.Files, file)
		if !slices.ContainsFunc(
			request.GetWritten(),
			func(written *bundlerv1.SourceFile) bool { return proto.Equal(written, file) },
		) {
			unwritten[edit.Agent] = true
		}
	}
	for _, edit := range all {
		if !unwritten[edit.Agent] && len(request.GetWritten()) > 0 {
			err = errors.Join(err, s.Store.MarkEditPulled(ctx, project, edit.Path, edit.Content))
		}
	}
	return response, err
}
