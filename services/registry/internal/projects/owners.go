package projects

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
)

// Owners has the team of each agent and server in the server's files, and else of whoever last ran a container of one of the names.
func (s *Service) Owners(ctx context.Context, project string, names []string) (map[string]string, error) {
	stored, err := s.Library(ctx, project)
	if code := status.Code(err); err != nil && code != codes.NotFound &&
		code != codes.FailedPrecondition { // Those two mean that it has no files.
		return nil, err
	}
	ran, err := s.Store.ListContainerTeams(ctx, project, names)
	owners := map[string]string{}
	for _, run := range ran {
		owners[run.Subject] = run.Team
	}
	for _, target := range stored.GetTargets() {
		owners[target.GetName()] = target.GetTeam()
	}
	return owners, err
}

// RefuseOthersNames keeps a team's token from using a name that is another's. Storing files under it would make it theirs.
func (s *Service) RefuseOthersNames(ctx context.Context, project string, names ...string) error {
	token := access.From(ctx)
	if token.GetTeam() == "" {
		return nil
	}
	owners, err := s.Owners(ctx, project, names)
	for _, name := range names {
		if team, known := owners[name]; known && team != token.GetTeam() {
			return scope.OutOfScope(token)
		}
	}
	return err
}

// CompleteOwn refuses another team's agent or server before it is built, since its problems and its tools would show.
func (s *Service) CompleteOwn(ctx context.Context, given *gatev1.GateRequest) (*gatev1.GateRequest, error) {
	request, err := s.Complete(ctx, given)
	if err == nil && request.GetProject() != "" {
		err = s.RefuseOthersNames(ctx, request.GetProject(), request.GetName())
	}
	if err == nil && given.GetSourceDigest() == "" {
		err = s.refuseConflicts(ctx, request)
	}
	return request, err
}

// HideOthersProblems keeps the count of problems, so that hiding one cannot make a project valid.
func (s *Service) HideOthersProblems(ctx context.Context, project string, problems []*gatev1.Problem) error {
	own := access.From(ctx).GetTeam()
	if own == "" || project == "" || len(problems) == 0 {
		return nil
	}
	owners, err := s.Owners(ctx, project, nil)
	for i, problem := range problems {
		folder, rest, _ := strings.Cut(problem.GetLocation().GetPath(), "/")
		name, _, _ := strings.Cut(strings.TrimSuffix(rest, ".api.yaml"), "/")
		if team, known := owners[name]; known && team != own && (folder == "agents" || folder == "servers") {
			problems[i] = &gatev1.Problem{Message: "an agent or server that is not this team's has a problem"}
		}
	}
	return err
}

// RefuseClaims checks what AdoptSource would take from a team's folder for a new project: all that it calls its own.
func (s *Service) RefuseClaims(ctx context.Context, deploy *gatev1.GateRequest) error {
	team := access.From(ctx).GetTeam()
	if team == "" {
		return nil
	}
	if _, err := s.Store.GetProjectSource(ctx, deploy.GetProject()); !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	folder, err := s.Describe(ctx, deploy.GetSourceDigest())
	if err != nil {
		return err
	}
	var names []string
	for _, target := range folder.GetTargets() {
		if target.GetTeam() == team {
			names = append(names, target.GetName())
		}
	}
	return s.RefuseOthersNames(ctx, deploy.GetProject(), names...)
}
