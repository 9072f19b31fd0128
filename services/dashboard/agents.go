package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

// filesOf is nil for a project that came only as bundles.
func (v *pageRequest) filesOf(project string) (*bundlerv1.Library, error) {
	response, err := v.api.GetLibrary(v.ctx, &registryv1.GetLibraryRequest{Project: project})
	if status.Code(err) == codes.FailedPrecondition {
		err = nil
	}
	return response.GetLibrary(), err
}

// agentsOf has those that were deployed, and those that are only in a project's files.
func (v *pageRequest) agentsOf(projects []string) (agents []*registryv1.Agent, _ error) {
	for _, project := range projects {
		deployed, listErr := apiclient.Pages(v.ctx, v.api.ListAgents, &registryv1.ListAgentsRequest{Project: project}, 0)
		library, err := v.filesOf(project)
		if err := cmp.Or(listErr, err); err != nil {
			return nil, err
		}
		agents = append(agents, deployed.GetAgents()...)
		for _, target := range library.GetTargets() {
			if !target.GetServer() && view.Find(deployed.GetAgents(), target.GetName()) == nil {
				agents = append(agents, &registryv1.Agent{Project: project, Name: target.GetName(), Team: target.GetTeam()})
			}
		}
	}
	return agents, nil
}

func byTeam(agents []*registryv1.Agent) (teams []view.Team) {
	slices.SortFunc(agents, func(a, b *registryv1.Agent) int {
		return cmp.Or(
			cmp.Compare(a.GetProject(), b.GetProject()),
			cmp.Compare(a.GetTeam(), b.GetTeam()),
			cmp.Compare(a.GetName(), b.GetName()),
		)
	})
	for i, agent := range agents {
		if i == 0 || agent.GetProject() != agents[i-1].GetProject() || agent.GetTeam() != agents[i-1].GetTeam() {
			teams = append(teams, view.Team{Project: agent.GetProject(), Name: agent.GetTeam()})
		}
		teams[len(teams)-1].Agents = append(teams[len(teams)-1].Agents, agent)
	}
	return teams
}

// listAgents takes a name that is no project's for an agent's.
func listAgents(v *pageRequest) error {
	known, err := v.api.ListProjects(v.ctx, &registryv1.ListProjectsRequest{})
	if err != nil {
		return err
	}
	projects := view.Projects{Current: v.get("project"), All: known.GetProjects()}
	listed, isProject := projects.All, slices.Contains(projects.All, projects.Current)
	if isProject {
		listed = []string{projects.Current}
	}
	agents, err := v.agentsOf(listed)
	if err != nil {
		return err
	}
	if name := projects.Current; name != "" && !isProject {
		switch agents = slices.DeleteFunc(agents, func(a *registryv1.Agent) bool { return a.GetName() != name }); len(agents) {
		case 0:
			return notFound("project or agent", name)
		case 1:
			return v.goTo(view.Path("agents", agents[0].GetProject(), name))
		}
		return v.goTo("/agents")
	}
	activity, err := v.api.GetActivity(v.ctx, &registryv1.GetActivityRequest{Project: projects.Current})
	if err != nil {
		return err
	}
	return v.show("agents", "Agents", view.Agents(projects, byTeam(agents), activity))
}

// agent has NotFound beside a usable agent if neither the versions nor the files know the name.
func (v *pageRequest) agent(versions int32) (view.Agent, *registryv1.ListVersionsResponse, error) {
	project, name := v.get("project"), v.get("name")
	library, err := v.filesOf(project)
	if err != nil {
		return view.Agent{}, nil, err
	}
	agent := view.Agent{Agent: &registryv1.Agent{Project: project, Name: name}, Target: view.Find(library.GetTargets(), name)}
	response, err := v.api.ListVersions(
		v.ctx,
		&registryv1.ListVersionsRequest{Project: project, Name: name, PageSize: versions, PageToken: v.get("page")},
	)
	if agent.Agent = cmp.Or(response.GetAgent(), agent.Agent); status.Code(err) == codes.NotFound && agent.Target != nil {
		err = nil
	}
	if agent.Target != nil && !agent.Target.GetServer() {
		file, _ := v.file(agentFile) // Without it, Deploy is offered, and says why it is refused.
		agent.InConflict = len(file.GetConflicts()) > 0
	}
	return agent, response, err
}

func (v *pageRequest) agentPath(more ...any) string {
	return view.Path(append([]any{"agents", v.get("project"), v.get("name")}, more...)...)
}

func showAgent(v *pageRequest) error {
	agent, versions, err := v.agent(20)
	if err != nil {
		return err
	}
	activity, err := v.api.GetActivity(v.ctx, &registryv1.GetActivityRequest{Project: agent.GetProject(), Agent: agent.GetName()})
	if err != nil {
		return err
	}
	return v.show(
		"agents",
		agent.GetName(),
		agent.Overview(versions.GetVersions(), v.pager(versions.GetNextPageToken()), activity),
	)
}

func showDiff(v *pageRequest) error {
	from, fromErr := v.number("from")
	to, toErr := v.number("to")
	agent, _, err := v.agent(1)
	if err := cmp.Or(fromErr, toErr, err); err != nil {
		return err
	}
	diff, err := v.api.DiffVersions(
		v.ctx,
		&registryv1.DiffVersionsRequest{Project: agent.GetProject(), Name: agent.GetName(), FromVersion: from, ToVersion: to},
	)
	if strings.HasSuffix(status.Convert(err).Message(), fmt.Sprint("version ", from)) {
		return inField("from", err)
	} else if err != nil {
		return inField("to", err)
	}
	return v.show("agents", "Versions of "+agent.GetName(), agent.Diff(from, to, diff.GetDifferences()))
}

// checkModel spares a misspelt model a version and a gate.
func (v *pageRequest) checkModel() error {
	if _, _, err := modelname.Parse(v.get("model")); err != nil && v.get("model") != "" {
		return mistakeIn("model", "%v", err)
	}
	return nil
}

func deploy(v *pageRequest) error {
	if err := v.checkModel(); err != nil {
		return err
	}
	started, err := v.api.Deploy(v.ctx, &registryv1.DeployRequest{
		Request: &gatev1.GateRequest{Project: v.get("project"), Name: v.get("name"), Model: v.get("model")},
		Hold:    v.get("hold") != "", IdempotencyKey: v.get("key"),
	})
	return v.then(view.Path("gates", started.GetGateId()), err)
}

func promote(v *pageRequest) error {
	number, err := v.number("version")
	if err == nil {
		_, err = v.api.Promote(
			v.ctx,
			&registryv1.PromoteRequest{Project: v.get("project"), Name: v.get("name"), Version: number, IdempotencyKey: v.get("key")},
		)
	}
	return v.then(v.agentPath(), err)
}

func rollBack(v *pageRequest) error {
	number, err := v.number("version")
	if err == nil {
		_, err = v.api.Rollback(
			v.ctx,
			&registryv1.RollbackRequest{Project: v.get("project"), Name: v.get("name"), Version: number, IdempotencyKey: v.get("key")},
		)
	}
	return v.then(v.agentPath(), err)
}
