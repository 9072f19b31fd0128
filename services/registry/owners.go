package registry

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// owners has the team of each agent and server in the server's files, and else of whoever last ran a container of one of the names.
func (r *Registry) owners(ctx context.Context, project string, names []string) (map[string]string, error) {
	stored, err := r.library(ctx, project)
	if code := status.Code(err); err != nil && code != codes.NotFound &&
		code != codes.FailedPrecondition { // Those two mean that it has no files.
		return nil, err
	}
	ran, err := r.store.ListContainerTeams(ctx, project, names)
	owners := map[string]string{}
	for _, run := range ran {
		owners[run.Subject] = run.Team
	}
	for _, target := range stored.GetTargets() {
		owners[target.GetName()] = target.GetTeam()
	}
	return owners, err
}

// refuseOthersNames keeps a team's token from using a name that is another's. Storing files under it would make it theirs.
func (r *Registry) refuseOthersNames(ctx context.Context, project string, names ...string) error {
	token := access.From(ctx)
	if token.GetTeam() == "" {
		return nil
	}
	owners, err := r.owners(ctx, project, names)
	for _, name := range names {
		if team, known := owners[name]; known && team != token.GetTeam() {
			return outOfScope(token)
		}
	}
	return err
}

// completeOwn refuses another team's agent or server before it is built, since its problems and its tools would show.
func (r *Registry) completeOwn(ctx context.Context, given *gatev1.GateRequest) (*gatev1.GateRequest, error) {
	request, err := r.complete(ctx, given)
	if err == nil && request.GetProject() != "" {
		err = r.refuseOthersNames(ctx, request.GetProject(), request.GetName())
	}
	if err == nil && given.GetSourceDigest() == "" {
		err = r.refuseConflicts(ctx, request)
	}
	return request, err
}

// hideOthersProblems keeps the count of problems, so that hiding one cannot make a project valid.
func (r *Registry) hideOthersProblems(ctx context.Context, project string, problems []*gatev1.Problem) error {
	own := access.From(ctx).GetTeam()
	if own == "" || project == "" || len(problems) == 0 {
		return nil
	}
	owners, err := r.owners(ctx, project, nil)
	for i, problem := range problems {
		folder, rest, _ := strings.Cut(problem.GetLocation().GetPath(), "/")
		name, _, _ := strings.Cut(strings.TrimSuffix(rest, ".api.yaml"), "/")
		if team, known := owners[name]; known && team != own && (folder == "agents" || folder == "servers") {
			problems[i] = &gatev1.Problem{Message: "an agent or server that is not this team's has a problem"}
		}
	}
	return err
}

// refuseClaims checks what adoptSource would take from a team's folder for a new project: all that it calls its own.
func (r *Registry) refuseClaims(ctx context.Context, deploy *gatev1.GateRequest) error {
	team := access.From(ctx).GetTeam()
	if team == "" {
		return nil
	}
	if _, err := r.store.GetProjectSource(ctx, deploy.GetProject()); !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	folder, err := r.describe(ctx, deploy.GetSourceDigest())
	if err != nil {
		return err
	}
	var names []string
	for _, target := range folder.GetTargets() {
		if target.GetTeam() == team {
			names = append(names, target.GetName())
		}
	}
	return r.refuseOthersNames(ctx, deploy.GetProject(), names...)
}
