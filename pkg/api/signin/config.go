// Package signin learns who a person is from the company's OpenID Connect provider, and gives them the
// roles that the operator mapped to their groups. Nobody has a role without a mapping.
package signin

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// Config has the settings of docs/reference/sign-in.md. There is no provider if Issuer is empty.
type Config struct {
	Issuer string
	// PublicURL is where people reach this server. It has no slash at its end.
	PublicURL string
	// With no ClientID, access tokens are accepted but nobody signs in here.
	ClientID, ClientSecret string
	// Audience stands for the whole server, as PublicURL does. It may be empty.
	Audience               string
	Scopes                 []string
	NameClaim, GroupsClaim string
	Mappings               []Mapping
	// Caller has the claim for each field of the caller.
	Caller map[string]string
}

// A Mapping gives roles to the members of a group, within a project and a team if those are set.
type Mapping struct {
	Group, Project, Team string
	Roles                []string
}

// ConfigFromEnv reports every bad setting. It leaves ClientSecret to the caller.
func ConfigFromEnv(getenv func(string) string) (Config, error) {
	get := func(name string) string { return strings.TrimSpace(getenv("SHIPYARD_OIDC_" + name)) }
	if get("ISSUER") == "" {
		if get("CLIENT_ID")+get("ROLES") != "" {
			return Config{}, errors.New("sign-in needs SHIPYARD_OIDC_ISSUER, the address of the provider")
		}
		return Config{}, nil
	}
	cfg := Config{
		Issuer: get("ISSUER"), ClientID: get("CLIENT_ID"), Audience: get("AUDIENCE"),
		PublicURL:   strings.TrimRight(strings.TrimSpace(getenv("SHIPYARD_PUBLIC_URL")), "/"),
		Scopes:      list(cmp.Or(get("SCOPES"), "openid email profile")),
		NameClaim:   cmp.Or(get("NAME_CLAIM"), "email"),
		GroupsClaim: cmp.Or(get("GROUPS_CLAIM"), "groups"),
		Caller:      map[string]string{},
	}
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	check(loopback.Private(cfg.Issuer), "SHIPYARD_OIDC_ISSUER must be an https address, or an http one on loopback")
	public, err := url.Parse(cfg.PublicURL)
	check(err == nil && loopback.Private(cfg.PublicURL) && public.Scheme+"://"+public.Host == cfg.PublicURL,
		"sign-in needs SHIPYARD_PUBLIC_URL: an https address with no path, or an http one on loopback")
	check(cfg.ClientID == "" || !slices.Contains([]string{cfg.Audience, cfg.PublicURL}, cfg.ClientID),
		"SHIPYARD_OIDC_CLIENT_ID must differ from the audience, or an ID token would pass for an access token")
	check(cfg.ClientID == "" || slices.Contains(cfg.Scopes, "openid"), "SHIPYARD_OIDC_SCOPES must include openid")
	for _, pair := range list(get("CALLER")) {
		field, claim, _ := strings.Cut(pair, "=")
		check(field != "" && claim != "", "SHIPYARD_OIDC_CALLER lists pairs such as id=customer_id, not %q", pair)
		cfg.Caller[field] = claim
	}
	cfg.Mappings, err = parseMappings(get("ROLES"))
	return cfg, errors.Join(append(problems, err)...)
}

func list(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// parseMappings reads lines of GROUP=ROLE,ROLE@PROJECT/TEAM. A group's own name may hold any of = , @ and /.
func parseMappings(text string) (mappings []Mapping, _ error) {
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ';' || r == '\n' }) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		equals := strings.LastIndex(line, "=")
		roles, limit, limited := strings.Cut(line[equals+1:], "@")
		project, team, hasTeam := strings.Cut(strings.TrimSpace(limit), "/")
		m := Mapping{Group: strings.TrimSpace(line[:max(equals, 0)]), Project: project, Team: team, Roles: list(roles)}
		if m.Group == "" || len(m.Roles) == 0 || limited && project == "" || hasTeam && team == "" ||
			strings.ContainsAny(project+team, "@/, ") {
			return nil, fmt.Errorf("SHIPYARD_OIDC_ROLES has mappings such as treasury=approver,caller@bank/payments, not %q", line)
		}
		for _, role := range m.Roles {
			if !slices.Contains(access.Roles, role) {
				return nil, fmt.Errorf("SHIPYARD_OIDC_ROLES has the unknown role %q%s", role, suggest.Hint(role, access.Roles))
			}
		}
		mappings = append(mappings, m)
	}
	if len(mappings) == 0 {
		return nil, errors.New("nobody could sign in: map a group to a role in SHIPYARD_OIDC_ROLES, as in platform=admin")
	}
	return mappings, nil
}
