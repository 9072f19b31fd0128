package signin

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const metadataPath = "/.well-known/oauth-protected-resource"

// resourcePath matches the paths that a client can ask a token for. Its groups are a project and a live name.
var resourcePath = lazy.Regexp(`^(?:/|/mcp|/mcp/(?:([\w.-]+)/)?([\w.-]+))?$`)

// Reads reports whether a secret has the form of the provider's access tokens. A nil Provider reads none.
func (p *Provider) Reads(secret string) bool {
	return p != nil && strings.HasPrefix(secret, "ey") && strings.Count(secret, ".") == 2
}

// Accept describes the holder of an access token that the provider issued for this server.
func (p *Provider) Accept(ctx context.Context, secret string) (*registryv1.Token, error) {
	verified, err := p.verify(ctx, secret)
	if err != nil {
		return nil, err
	}
	project, agent, ours := p.resourceOf(verified.Audience)
	var said claims
	if !ours || verified.Claims(&said) != nil {
		return nil, status.Errorf(codes.Unauthenticated, "the access token's audience is not %s", p.PublicURL)
	}
	token, err := p.tokenOf(said, project, "")
	if err != nil {
		return nil, err
	}
	token.Id, token.ExpiresAt = token.GetPersonId(), timestamppb.New(verified.Expiry)
	if agent != "" {
		if !access.Has(token, access.Caller) {
			return nil, status.Errorf(codes.PermissionDenied, "this needs the caller role, which %s does not have", token.GetName())
		}
		token.Roles, token.OnlyAgent = []string{access.Caller}, agent
	}
	return token, nil
}

// resourceOf finds the widest audience that is this server's. The agent is empty if that is all of it.
func (cfg Config) resourceOf(audiences []string) (project, agent string, ours bool) {
	for _, audience := range audiences {
		if audience == cfg.Audience && audience != "" {
			return "", "", true
		}
		path, own := strings.CutPrefix(audience, cfg.PublicURL)
		if parts := resourcePath().FindStringSubmatch(path); own && parts != nil && (!ours || parts[2] == "") {
			project, agent, ours = parts[1], parts[2], true
		}
	}
	return project, agent, ours
}

// Advertise serves the protected-resource metadata of RFC 9728, and points to it from every 401.
func (cfg Config) Advertise(next http.Handler) http.Handler {
	if cfg.Issuer == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, wantsMetadata := strings.CutPrefix(r.URL.Path, metadataPath)
		switch isResource := resourcePath().MatchString(path); {
		case wantsMetadata && isResource:
			auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
				Resource: cfg.PublicURL + path, AuthorizationServers: []string{cfg.Issuer},
				ScopesSupported: cfg.Scopes, BearerMethodsSupported: []string{"header"},
			}).ServeHTTP(w, r)
			return
		case !isResource:
			path = ""
		}
		challenge := fmt.Sprintf("Bearer resource_metadata=%q", cfg.PublicURL+metadataPath+path)
		if r.Header.Get("Authorization") != "" {
			challenge += `, error="invalid_token"`
		}
		next.ServeHTTP(challenging{w, challenge}, r)
	})
}

type challenging struct {
	http.ResponseWriter
	challenge string
}

func (c challenging) WriteHeader(code int) {
	if code == http.StatusUnauthorized && strings.HasPrefix(c.Header().Get("WWW-Authenticate"), "Bearer") {
		c.Header().Set("WWW-Authenticate", c.challenge)
	}
	c.ResponseWriter.WriteHeader(code)
}

func (c challenging) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c challenging) Flush() { _ = http.NewResponseController(c.ResponseWriter).Flush() }
