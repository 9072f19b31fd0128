package registry

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// owners has the team of each agent and server in the server's files, and else of whoever last ran a container of one of the names.
func (r *Registry) owners(ctx context.Context, project string, names []string) (map[string]string, error) {
	stored, err := r.library(ctx, project)
	if code := status.Code(err); err != nil && code != codes.NotFound && code != codes.FailedPrecondition { // Those two mean that it has no files.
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

// refuseOthersNames keeps a team's token from storing files under a name that is another's, and so coming to own it.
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

// refuseClaims checks what adoptSource would take from a team's folder: one name, or for a new project all that it calls its own.
func (r *Registry) refuseClaims(ctx context.Context, deploy *gatev1.GateRequest) error {
	team, names := access.From(ctx).GetTeam(), []string{deploy.GetName()}
	if team == "" {
		return nil
	}
	if _, err := r.store.GetProjectSource(ctx, deploy.GetProject()); errors.Is(err, pgx.ErrNoRows) {
		folder, err := r.describe(ctx, deploy.GetSourceDigest())
		if err != nil {
			return err
		}
		for _, target := range folder.GetTargets() {
			if target.GetTeam() == team {
				names = append(names, target.GetName())
			}
		}
	} else if err != nil {
		return err
	}
	return r.refuseOthersNames(ctx, deploy.GetProject(), names...)
}
