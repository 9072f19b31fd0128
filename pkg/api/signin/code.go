package signin

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// CallbackPath is where the provider sends a browser back to, for the dashboard and for shipyard login.
const CallbackPath = "/signin/callback"

// CommandState is the state of a sign-in that is to end at a command, which listens on a loopback port.
func CommandState(port int, challenge string) string { return strconv.Itoa(port) + "." + challenge }

// CommandPort reads such a state.
func CommandPort(state string) (port uint64, ok bool) {
	text, _, found := strings.Cut(state, ".")
	port, err := strconv.ParseUint(text, 10, 16)
	return port, found && err == nil
}

func (p *Provider) oauth(found *discovery) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(),
		RedirectURL: p.PublicURL + CallbackPath, Scopes: p.Scopes,
	}
}

// SignInURL is the provider's page. The PKCE challenge is the nonce too, so that a code is of no use without
// the verifier even at a provider that ignores PKCE.
func (p *Provider) SignInURL(state, challenge string) (string, error) {
	found, err := p.discover()
	if err != nil {
		return "", err
	}
	return p.oauth(found).AuthCodeURL(
		state,
		oidc.Nonce(challenge),
		oauth2.SetAuthURLParam("code_challenge", challenge),
		oauth2.SetAuthURLParam("code_challenge_method", "S256"),
	), nil
}

// Redeem describes the person whom a code was issued to. The provider's own tokens are not kept.
func (p *Provider) Redeem(ctx context.Context, request *registryv1.FinishSignInRequest) (*registryv1.Token, error) {
	found, err := p.discover()
	if err != nil {
		return nil, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	issued, err := p.oauth(found).Exchange(ctx, request.GetCode(), oauth2.VerifierOption(request.GetVerifier()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode != "" {
		return nil, status.Errorf(codes.Unauthenticated, "the provider refused the sign-in with %.50q", refusal.ErrorCode)
	} else if err != nil {
		slog.Error("the sign-in provider did not take a code", "issuer", p.Issuer, "error", err)
		return nil, errProviderDown
	}
	raw, _ := issued.Extra("id_token").(string)
	id, err := p.verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	var said claims
	if !slices.Contains(id.Audience, p.ClientID) || id.Nonce != oauth2.S256ChallengeFromVerifier(request.GetVerifier()) ||
		id.Claims(&said) != nil {
		return nil, status.Error(codes.Unauthenticated, "the provider's answer is for another sign-in")
	}
	// Many providers keep the ID token short, and say the rest only when they are asked.
	needed := append(slices.Collect(maps.Values(p.Caller)), p.NameClaim, p.GroupsClaim)
	if found.UserInfoEndpoint() != "" && slices.ContainsFunc(needed, func(name string) bool { return said.get(name) == nil }) {
		var more claims
		info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(issued))
		if err != nil || info.Subject != id.Subject || info.Claims(&more) != nil {
			slog.Error("the sign-in provider did not describe a person", "issuer", p.Issuer, "error", err)
			return nil, errProviderDown
		}
		maps.Copy(more, said)
		said = more
	}
	return p.tokenOf(said, request.GetProject(), request.GetTeam())
}
