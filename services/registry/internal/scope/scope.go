// Package scope finds the project, agent or caller that a request names, within what its token may see.
package scope

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Narrow combines a request's filters with its token's scope.
func Narrow(token *registryv1.Token, project, team string) (string, string, error) {
	project, team = cmp.Or(project, token.GetProject()), cmp.Or(team, token.GetTeam())
	if !access.Sees(token, project, team) {
		return "", "", OutOfScope(token)
	}
	return project, team, nil
}

// OutOfScope is the refusal that names a token's limits.
func OutOfScope(token *registryv1.Token) error {
	var limits []string
	if token.GetProject() != "" {
		limits = append(limits, "project "+token.GetProject())
	}
	if token.GetTeam() != "" {
		limits = append(limits, "team "+token.GetTeam())
	}
	return status.Errorf(codes.PermissionDenied, "token %q is limited to %s", token.GetName(), strings.Join(limits, " and "))
}

// FindAgent does not say whether an agent exists outside the token's scope.
func FindAgent(ctx context.Context, q *store.Queries, token *registryv1.Token, project, name string) (store.Agent, error) {
	found, err := findWithLive(ctx, q, token, project, name)
	return found.Agent, err
}

func findWithLive(
	ctx context.Context,
	q *store.Queries,
	token *registryv1.Token,
	project, name string,
) (none store.FindLiveRow, err error) {
	project, team, err := Narrow(token, project, "")
	if err != nil {
		return none, err
	}
	if only := token.GetOnlyAgent(); only != "" && only != name {
		return none, status.Errorf(codes.PermissionDenied, "the access token was issued for %s alone", only)
	}
	agents, err := q.FindLive(ctx, name, project)
	agents = slices.DeleteFunc(
		agents,
		func(a store.FindLiveRow) bool { return !access.Sees(token, a.Agent.Project, a.Agent.Team) },
	)
	switch {
	case err != nil:
		return none, err
	case len(agents) > 1:
		return none, status.Errorf(
			codes.InvalidArgument,
			"projects %s and %s both have %q; name the project",
			agents[0].Agent.Project,
			agents[1].Agent.Project,
			name,
		)
	case len(agents) == 0:
		names, _ := q.ListAgentNames(ctx, project, team) // Only for the hint.
		return none, status.Errorf(codes.NotFound, "no agent named %q has been deployed%s", name, suggest.Hint(name, names))
	}
	return agents[0], nil
}

// VisibleProjects lists those that the request's token can see.
func VisibleProjects(ctx context.Context, q *store.Queries) ([]string, error) {
	projects, err := q.ListProjects(ctx)
	return slices.DeleteFunc(projects, func(name string) bool { return !access.SeesProject(access.From(ctx), name) }), err
}

// FindProject resolves the name of a project that the server has.
func FindProject(ctx context.Context, q *store.Queries, name string) (string, error) {
	name, _, err := Narrow(access.From(ctx), name, "")
	if err != nil {
		return "", err
	}
	projects, err := VisibleProjects(ctx, q)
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

// FindLive finds what a token would be served. With no token it is for the runner's own work, which
// goes on for a version that is refused.
func FindLive(
	ctx context.Context,
	q *store.Queries,
	token *registryv1.Token,
	project, name string,
) (store.Agent, store.GetServingRow, error) {
	found, err := findWithLive(ctx, q, cmp.Or(token, &registryv1.Token{}), project, name)
	target, current := found.Agent, store.GetServingRow{Serving: found.Serving, Sandbox: found.Sandbox.Bool}
	switch {
	case err != nil:
	case !found.Sandbox.Valid:
		err = status.Errorf(codes.FailedPrecondition, "%s has no live version", target.Name)
	case token != nil && target.Refusal != "":
		err = status.Errorf(
			codes.FailedPrecondition,
			"%s v%d is not being served: %s",
			target.Name,
			target.LiveVersion,
			target.Refusal,
		)
	}
	return target, current, err
}

// CheckName refuses what cannot be the name of an agent, a server, a tool or a pipeline.
func CheckName(name string) error {
	if !bundle.IsName(name) {
		return status.Errorf(codes.InvalidArgument, "a name has %s, unlike %.100q", bundle.NameRule, name)
	}
	return nil
}

// LockAgent serialises changes to an agent's versions, and makes the agent if it is new.
func LockAgent(ctx context.Context, c *store.Change, token *registryv1.Token, project, name string) (store.Agent, error) {
	agent, err := c.LockAgent(ctx, project, name, token.GetTeam())
	if err == nil && !access.Sees(token, project, agent.Team) {
		err = OutOfScope(token)
	}
	return agent, err
}
