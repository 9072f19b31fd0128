package dashboard

import (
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

func createToken(v *pageRequest) error {
	created, err := v.api.CreateToken(v.ctx, &registryv1.CreateTokenRequest{Token: &registryv1.Token{
		Name: v.get("name"), Roles: v.r.PostForm["roles"], Project: v.get("project"), Team: v.get("team"),
		CallerJson: v.get("caller"), SpeaksForCallers: v.get("speaks") != "",
	}})
	if err != nil {
		return err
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
