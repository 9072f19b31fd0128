package dashboard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

const tokensPerPage = 200

func listTokens(v *pageRequest) error {
	response, err := v.api.ListTokens(v.ctx, &registryv1.ListTokensRequest{PageSize: tokensPerPage, PageToken: v.get("page")})
	if err != nil {
		return err
	}
	return v.show("tokens", "Tokens", view.Tokens(response.GetTokens(), v.pager(response.GetNextPageToken())))
}

// checkScope refuses a project or team that does not exist, since its token would see nothing. The API takes
// one, for a project that is yet to be pushed.
func (v *pageRequest) checkScope(project, team string) error {
	if project+team == "" {
		return nil
	}
	known, err := v.api.ListProjects(v.ctx, &registryv1.ListProjectsRequest{})
	projects := known.GetProjects()
	if err == nil && project != "" {
		if !slices.Contains(projects, project) {
			return inField("project", notFound("project", project, projects...))
		}
		projects = []string{project}
	}
	if err != nil || team == "" {
		return err
	}
	teams, err := v.teamsOf(projects)
	if err == nil && !slices.Contains(teams, team) {
		return inField("team", notFound("team", team, teams...))
	}
	return err
}

func (v *pageRequest) teamsOf(projects []string) (teams []string, _ error) {
	agents, err := v.agentsOf(projects)
	for _, agent := range agents {
		teams = append(teams, agent.GetTeam())
	}
	for _, project := range projects {
		library, filesErr := v.filesOf(project)
		err = cmp.Or(err, filesErr)
		for _, target := range library.GetTargets() {
			teams = append(teams, target.GetTeam())
		}
	}
	return teams, err
}

// tokenField is the field that the API's refusal of a new token is about.
func tokenField(refusal error) string {
	switch message := status.Convert(refusal).Message(); {
	case strings.HasPrefix(message, "a token's name"):
		return "name"
	case strings.Contains(message, "role"):
		return "roles"
	case strings.Contains(message, "expir"):
		return "days"
	}
	return "caller"
}

func createToken(v *pageRequest) error {
	if err := v.checkScope(v.get("project"), v.get("team")); err != nil {
		return err
	}
	days, err := v.number("days")
	if err != nil {
		return err
	}
	var expiry *timestamppb.Timestamp
	if v.get("days") != "" {
		expiry = timestamppb.New(time.Now().AddDate(0, 0, int(days)))
	}
	created, err := v.api.CreateToken(v.ctx, &registryv1.CreateTokenRequest{Token: &registryv1.Token{
		Name: v.get("name"), Roles: v.r.PostForm["roles"], Project: v.get("project"), Team: v.get("team"),
		CallerJson: v.get("caller"), SpeaksForCallers: v.get("speaks") != "", ExpiresAt: expiry,
	}})
	if err != nil {
		return inField(tokenField(err), err)
	}
	all, _ := v.api.ListTokens(
		v.ctx,
		&registryv1.ListTokensRequest{PageSize: tokensPerPage},
	) // The secret has to be shown regardless.
	return v.part(view.CreatedToken(created, all.GetTokens()))
}

func revokeToken(v *pageRequest) error {
	_, err := v.api.RevokeToken(v.ctx, &registryv1.RevokeTokenRequest{Token: v.get("id")})
	return v.then("/tokens", err)
}

func listServices(v *pageRequest) error {
	response, err := v.api.ListServices(v.ctx, &registryv1.ListServicesRequest{})
	if err != nil {
		return err
	}
	return v.show("services", "Services", view.Services(response))
}
