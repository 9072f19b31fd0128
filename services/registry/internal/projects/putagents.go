package projects

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// PutAgent checks an agent and adds it to a project.
func (s *Service) PutAgent(ctx context.Context, request *registryv1.PutAgentRequest) (*registryv1.PutAgentResponse, error) {
	w, err := s.readAgent(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	if !request.GetValidateOnly() {
		library, err := s.Describe(ctx, w.source)
		if err != nil {
			return nil, err
		}
		if TargetIn(library, w.name) != nil {
			return nil, status.Errorf(
				codes.AlreadyExists,
				"%s is kept in the project's folder; change it there, or choose another name",
				w.name,
			)
		}
	}
	changes := []store.AgentEdit{
		w.edit(agentFile, request.GetAgentYaml()),
		w.edit("scenarios/scenarios.yaml", request.GetScenariosYaml()),
	}
	w.files = nil
	for i := range changes {
		changes[i].Removed = len(changes[i].Content) == 0 // An agent may have only packs.
		w.files = w.files.Put(changes[i])
	}
	return s.putAgent(ctx, w, request.GetValidateOnly(), func(c *store.Change) error {
		earlier, err := c.ListEdits(ctx, w.project, w.name)
		for _, edit := range earlier {
			err = errors.Join(err, c.DropEdit(ctx, w.project, edit.Path, edit.Content))
		}
		return errors.Join(err, putEdit(ctx, c, changes[0]), putEdit(ctx, c, changes[1]))
	})
}

// putAgent checks an agent among a project's stored files, and saves it if it is valid.
func (s *Service) putAgent(
	ctx context.Context,
	w workingCopy,
	validateOnly bool,
	save func(*store.Change) error,
) (*registryv1.PutAgentResponse, error) {
	project := w.project
	digest, err := s.EditSource(ctx, w.source, func(source *bundlerv1.Source) {
		source.Files = append(slices.DeleteFunc(source.GetFiles(), inFolderOf(w.name)), w.files...)
	})
	if err == nil {
		digest, err = s.overlayItems(ctx, project, digest)
	}
	if err != nil {
		return nil, err
	}
	result, err := s.Bundler.Check(
		ctx,
		&bundlerv1.CheckRequest{Request: &gatev1.GateRequest{Project: project, SourceDigest: digest, Name: w.name}},
	)
	response := &registryv1.PutAgentResponse{Project: project, Problems: result.GetProblems(), Scenarios: result.GetScenarios()}
	if err != nil || len(result.GetProblems()) > 0 || validateOnly {
		return response, err
	}
	library, err := s.Describe(ctx, digest)
	if err == nil {
		err = s.RefuseOthersNames(ctx, project, w.name)
	}
	if err != nil {
		return nil, err
	}
	token, team := access.From(ctx), TargetIn(library, w.name).GetTeam()
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		existing, err := c.LockAgent(ctx, project, w.name, team)
		if err != nil {
			return err
		}
		if !access.Sees(token, project, team) || !access.Sees(token, project, existing.Team) {
			return scope.OutOfScope(token)
		}
		c.Audit(token.GetName(), "agent.put", project, team, w.name, nil)
		return errors.Join(c.SetTeamUnlessLive(ctx, project, w.name, team), save(c))
	})
}

// TargetIn is nil if the library has no such agent or server.
func TargetIn(library *bundlerv1.Library, name string) *bundlerv1.LibraryTarget {
	for _, target := range library.GetTargets() {
		if target.GetName() == name {
			return target
		}
	}
	return nil
}
