package registry

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// narrow combines a request's filters with its token's scope.
func narrow(token *registryv1.Token, project, team string) (string, string, error) {
	project, team = cmp.Or(project, token.GetProject()), cmp.Or(team, token.GetTeam())
	if !access.Sees(token, project, team) {
		return "", "", outOfScope(token)
	}
	return project, team, nil
}

func outOfScope(token *registryv1.Token) error {
	var limits []string
	if token.GetProject() != "" {
		limits = append(limits, "project "+token.GetProject())
	}
	if token.GetTeam() != "" {
		limits = append(limits, "team "+token.GetTeam())
	}
	return status.Errorf(codes.PermissionDenied, "token %q is limited to %s", token.GetName(), strings.Join(limits, " and "))
}

// findAgent does not say whether an agent exists outside the token's scope.
func findAgent(ctx context.Context, q *store.Queries, token *registryv1.Token, project, name string) (store.Agent, error) {
	project, team, err := narrow(token, project, "")
	if err != nil {
		return store.Agent{}, err
	}
	agents, err := q.FindAgents(ctx, name, project)
	agents = slices.DeleteFunc(agents, func(a store.Agent) bool { return !access.Sees(token, a.Project, a.Team) })
	switch {
	case err != nil:
		return store.Agent{}, err
	case len(agents) > 1:
		return store.Agent{}, status.Errorf(
			codes.InvalidArgument,
			"projects %s and %s both have %q; name the project",
			agents[0].Project,
			agents[1].Project,
			name,
		)
	case len(agents) == 0:
		names, _ := q.ListAgentNames(ctx, project, team) // Only for the hint.
		return store.Agent{}, status.Errorf(codes.NotFound, "no agent named %q has been deployed%s", name, suggest.Hint(name, names))
	}
	return agents[0], nil
}

func (r *Registry) visibleProjects(ctx context.Context) ([]string, error) {
	projects, err := r.store.ListProjects(ctx)
	return slices.DeleteFunc(projects, func(name string) bool { return !access.SeesProject(access.From(ctx), name) }), err
}

// findProject resolves the name of a project that the server has.
func (r *Registry) findProject(ctx context.Context, name string) (string, error) {
	name, _, err := narrow(access.From(ctx), name, "")
	if err != nil {
		return "", err
	}
	projects, err := r.visibleProjects(ctx)
	switch {
	case err != nil || slices.Contains(projects, name):
		return name, err
	case len(projects) == 0:
		return "", status.Error(codes.NotFound, "the server has no project yet; in a project's folder, run: shipyard push")
	case name != "":
		return "", status.Errorf(codes.NotFound, "there is no project %q%s", name, suggest.Hint(name, projects))
	case len(projects) > 1:
		return "", status.Errorf(codes.InvalidArgument, "name the project, which is one of: %s", strings.Join(projects, ", "))
	}
	return projects[0], nil
}
