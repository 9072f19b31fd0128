package signin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	longestName   = 254
	largestCaller = 8 << 10
)

// claims are what the provider says of a person.
type claims map[string]any

// get takes a claim's whole name, which may be a URL, or else a path such as realm_access.roles.
func (c claims) get(name string) any {
	// Anyone can type in another's address.
	if name == "email" && (c["email_verified"] == false || c["email_verified"] == "false") {
		return nil
	}
	if value, ok := c[name]; ok {
		return value
	}
	first, rest, _ := strings.Cut(name, ".")
	if inner, ok := c[first].(map[string]any); ok {
		return claims(inner).get(rest)
	}
	return nil
}

func (c claims) has(name, wanted string) bool {
	if values, ok := c.get(name).([]any); ok {
		return slices.Contains(values, any(wanted))
	}
	return c.get(name) == wanted
}

// tokenOf describes a person as a token. The project and the team narrow it, unless they are empty.
func (cfg Config) tokenOf(c claims, project, team string) (*registryv1.Token, error) {
	subject, _ := c["sub"].(string)
	name, _ := c.get(cfg.NameClaim).(string)
	if cfg.NameClaim == "email" {
		name = strings.ToLower(name)
	}
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if subject == "" || name == "" || name == "shipyard" || len(name) > longestName || strings.ContainsFunc(name, unprintable) {
		return nil, status.Errorf(codes.Unauthenticated,
			"the provider does not say who this is: it must send sub, and a verified %s", cfg.NameClaim)
	}
	id := sha256.Sum256([]byte(cfg.Issuer + "\n" + subject))
	token := &registryv1.Token{Name: name, Person: name, PersonId: "person-" + hex.EncodeToString(id[:12])}
	if cfg.grant(token, c, project, team); len(token.GetRoles()) == 0 {
		return nil, status.Errorf(codes.PermissionDenied,
			"%s is in no group that has a role here; the operator maps groups in SHIPYARD_OIDC_ROLES", name)
	}
	caller := map[string]any{}
	for field, claim := range cfg.Caller {
		if value := c.get(claim); value != nil {
			caller[field] = value
		}
	}
	if len(caller) > 0 {
		token.CallerJson = exact.Canonical(caller)
	}
	if len(token.GetCallerJson()) > largestCaller {
		return nil, status.Errorf(codes.PermissionDenied, "the claims of the caller are over %d KiB", largestCaller>>10)
	}
	return token, nil
}

// grant takes the scope from the first mapping that fits, and the roles from each one that covers all of that
// scope. So a role that was given in one project never reaches another.
func (cfg Config) grant(token *registryv1.Token, c claims, project, team string) {
	own := slices.DeleteFunc(slices.Clone(cfg.Mappings), func(m Mapping) bool { return !c.has(cfg.GroupsClaim, m.Group) })
	covers := func(m Mapping, project, team string) bool {
		return cmp.Or(m.Project, project) == project && cmp.Or(m.Team, team) == team
	}
	first := slices.IndexFunc(own, func(m Mapping) bool { return covers(m, cmp.Or(project, m.Project), cmp.Or(team, m.Team)) })
	if first < 0 {
		return
	}
	token.Project, token.Team = cmp.Or(project, own[first].Project), cmp.Or(team, own[first].Team)
	for _, m := range own {
		if covers(m, token.GetProject(), token.GetTeam()) {
			token.Roles = append(token.Roles, m.Roles...)
		}
	}
	token.Roles = slices.Compact(slices.Sorted(slices.Values(token.GetRoles())))
}
