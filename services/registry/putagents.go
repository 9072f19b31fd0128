package registry

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func checkName(name string) error {
	if !bundle.IsName(name) {
		return status.Errorf(codes.InvalidArgument, "a name has %s, unlike %.100q", bundle.NameRule, name)
	}
	return nil
}

// PutAgent checks an agent and adds it to a project.
func (r *Registry) PutAgent(ctx context.Context, request *registryv1.PutAgentRequest) (*registryv1.PutAgentResponse, error) {
	w, err := r.readAgent(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	if !request.GetValidateOnly() {
		library, err := r.describe(ctx, w.source)
		if err != nil {
			return nil, err
		}
		if targetIn(library, w.name) != nil {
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
	return r.putAgent(ctx, w, request.GetValidateOnly(), func(c *change) error {
		earlier, err := c.ListEdits(ctx, w.project, w.name)
		for _, edit := range earlier {
			err = errors.Join(err, c.DropEdit(ctx, w.project, edit.Path, edit.Content))
		}
		return errors.Join(err, c.putEdit(ctx, changes[0]), c.putEdit(ctx, changes[1]))
	})
}

// putAgent checks an agent among a project's stored files, and saves it if it is valid.
func (r *Registry) putAgent(
	ctx context.Context,
	w workingCopy,
	validateOnly bool,
	save func(*change) error,
) (*registryv1.PutAgentResponse, error) {
	project := w.project
	digest, err := r.edit(ctx, w.source, func(source *bundlerv1.Source) {
		source.Files = append(slices.DeleteFunc(source.GetFiles(), inFolderOf(w.name)), w.files...)
	})
	if err == nil {
		digest, err = r.overlayItems(ctx, project, digest)
	}
	if err != nil {
		return nil, err
	}
	result, err := r.Bundler.Check(
		ctx,
		&bundlerv1.CheckRequest{Request: &gatev1.GateRequest{Project: project, SourceDigest: digest, Name: w.name}},
	)
	response := &registryv1.PutAgentResponse{Project: project, Problems: result.GetProblems(), Scenarios: result.GetScenarios()}
	if err != nil || len(result.GetProblems()) > 0 || validateOnly {
		return response, err
	}
	library, err := r.describe(ctx, digest)
	if err == nil {
		err = r.refuseOthersNames(ctx, project, w.name)
	}
	if err != nil {
		return nil, err
	}
	token, team := access.From(ctx), targetIn(library, w.name).GetTeam()
	return response, r.commit(ctx, func(c *change) error {
		existing, err := c.LockAgent(ctx, project, w.name, team)
		if err != nil {
			return err
		}
		if !access.Sees(token, project, team) || !access.Sees(token, project, existing.Team) {
			return outOfScope(token)
		}
		c.audit(token.GetName(), "agent.put", project, team, w.name, nil)
		return errors.Join(c.SetTeamUnlessLive(ctx, project, w.name, team), save(c))
	})
}

func targetIn(library *bundlerv1.Library, name string) *bundlerv1.LibraryTarget {
	for _, target := range library.GetTargets() {
		if target.GetName() == name {
			return target
		}
	}
	return nil
}
