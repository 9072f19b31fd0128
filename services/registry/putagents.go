package registry

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/access"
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

func scenariosPath(agent store.PutAgent) string {
	return "agents/" + agent.Name + "/scenarios/scenarios.yaml"
}

func filesOf(agent store.PutAgent) []*bundlerv1.SourceFile {
	if edited := (&bundlerv1.Source{}); agent.Files != nil && proto.Unmarshal(agent.Files, edited) == nil {
		return edited.GetFiles()
	}
	return slices.DeleteFunc([]*bundlerv1.SourceFile{
		{Path: "agents/" + agent.Name + "/agent.yaml", Content: []byte(agent.AgentYaml)},
		{Path: scenariosPath(agent), Content: []byte(agent.ScenariosYaml)},
	}, func(file *bundlerv1.SourceFile) bool { return len(file.GetContent()) == 0 }) // An agent may have only packs.
}

// overlay adds agents to a project's files. One that is there already stays unless it is to be replaced.
func (r *Registry) overlay(ctx context.Context, digest string, agents []store.PutAgent, replace bool) (string, error) {
	if len(agents) == 0 {
		return digest, nil
	}
	return r.editOnce(ctx, digest, []any{agents, replace}, func(source *bundlerv1.Source) {
		for _, agent := range agents {
			if replace || !slices.ContainsFunc(source.GetFiles(), inFolderOf(agent.Name)) {
				source.Files = append(slices.DeleteFunc(source.GetFiles(), inFolderOf(agent.Name)), filesOf(agent)...)
			}
		}
	})
}

// PutAgent checks an agent and adds it to a project.
func (r *Registry) PutAgent(ctx context.Context, request *registryv1.PutAgentRequest) (*registryv1.PutAgentResponse, error) {
	if err := checkName(request.GetName()); err != nil {
		return nil, err
	}
	project, digest, err := r.storedSource(ctx, request.GetProject())
	if err != nil {
		return nil, err
	}
	agent := store.PutAgent{Project: project, Name: request.GetName(), AgentYaml: request.GetAgentYaml(), ScenariosYaml: request.GetScenariosYaml()}
	if !request.GetValidateOnly() {
		if err := r.checkReplaceable(ctx, digest, agent); err != nil {
			return nil, err
		}
	}
	return r.putAgent(ctx, digest, agent, request.GetValidateOnly(), func(*change) error { return nil })
}

// putAgent checks an agent among a project's stored files, and keeps it unless that is refused.
func (r *Registry) putAgent(ctx context.Context, digest string, agent store.PutAgent, validateOnly bool, refuse func(*change) error) (*registryv1.PutAgentResponse, error) {
	project := agent.Project
	digest, err := r.overlay(ctx, digest, []store.PutAgent{agent}, true)
	if err == nil {
		digest, err = r.overlayItems(ctx, project, digest)
	}
	if err != nil {
		return nil, err
	}
	result, err := r.Bundler.Check(ctx, &bundlerv1.CheckRequest{Request: &gatev1.GateRequest{Project: project, SourceDigest: digest, Name: agent.Name}})
	response := &registryv1.PutAgentResponse{Project: project, Problems: result.GetProblems(), Scenarios: result.GetScenarios()}
	if err != nil || len(result.GetProblems()) > 0 || validateOnly {
		return response, err
	}
	library, err := r.describe(ctx, digest)
	if err == nil {
		err = r.refuseOthersNames(ctx, project, agent.Name)
	}
	if err != nil {
		return nil, err
	}
	token, team := access.From(ctx), targetIn(library, agent.Name).GetTeam()
	return response, r.commit(ctx, func(c *change) error {
		existing, err := c.LockAgent(ctx, project, agent.Name, team)
		if err != nil {
			return err
		}
		if !access.Sees(token, project, team) || !access.Sees(token, project, existing.Team) {
			return outOfScope(token)
		}
		if err := refuse(c); err != nil {
			return err
		}
		c.audit(token.GetName(), "agent.put", project, team, agent.Name, nil)
		return errors.Join(
			c.SetTeamUnlessLive(ctx, project, agent.Name, team),
			c.PutAgent(ctx, store.PutAgentParams{Project: project, Name: agent.Name, AgentYaml: agent.AgentYaml, ScenariosYaml: agent.ScenariosYaml, Files: agent.Files}),
		)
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

func (r *Registry) checkReplaceable(ctx context.Context, digest string, agent store.PutAgent) error {
	put, err := r.store.ListPutAgents(ctx, agent.Project)
	if err != nil || slices.ContainsFunc(put, func(p store.PutAgent) bool { return p.Name == agent.Name && p.Files == nil }) {
		return err
	}
	library, err := r.describe(ctx, digest)
	if targetIn(library, agent.Name) != nil {
		return status.Errorf(codes.AlreadyExists, "%s is kept in the project's folder; change it there, or choose another name", agent.Name)
	}
	return err
}

// checkPulled refuses to deploy a folder's agent over one that was put and never pulled.
func (r *Registry) checkPulled(ctx context.Context, project, name, uploaded string) error {
	put, err := r.store.ListPutAgents(ctx, project)
	if err != nil || uploaded == "" || !slices.ContainsFunc(put, func(p store.PutAgent) bool { return p.Name == name && !p.Pulled }) {
		return err
	}
	source := &bundlerv1.Source{}
	if err := r.Blobs.GetMessage(ctx, uploaded, source); err != nil || !slices.ContainsFunc(source.GetFiles(), inFolderOf(name)) {
		return err
	}
	return status.Errorf(codes.FailedPrecondition, "%s was changed through the API, and this folder would replace that; first run: shipyard pull", name)
}

// PullAgents returns the files of the agents, servers and tools that were put.
func (r *Registry) PullAgents(ctx context.Context, request *registryv1.PullAgentsRequest) (*registryv1.PullAgentsResponse, error) {
	project, err := r.findProject(ctx, request.GetProject())
	if err != nil {
		return nil, err
	}
	response := &registryv1.PullAgentsResponse{}
	if response.Files, err = r.pullItems(ctx, project, request.GetWritten()); err != nil {
		return nil, err
	}
	agents, err := r.store.ListPutAgentsOfTeam(ctx, project, access.From(ctx).GetTeam())
	missing := func(file *bundlerv1.SourceFile) bool {
		return !slices.ContainsFunc(request.GetWritten(), func(written *bundlerv1.SourceFile) bool { return proto.Equal(written, file) })
	}
	for _, agent := range agents {
		if agent.Files == nil && agent.ScenariosYaml == "" {
			response.Removed = append(response.Removed, scenariosPath(agent))
		}
		if response.Files = append(response.Files, filesOf(agent)...); !slices.ContainsFunc(filesOf(agent), missing) {
			err = errors.Join(err, r.store.MarkPulled(ctx, store.MarkPulledParams{Project: project, Name: agent.Name, AgentYaml: agent.AgentYaml, ScenariosYaml: agent.ScenariosYaml, Files: agent.Files}))
		}
	}
	return response, err
}
