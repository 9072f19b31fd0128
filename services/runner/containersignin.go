package runner

import (
	"maps"
	"os"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/signin"
)

const (
	issuerVariable = "SHIPYARD_OIDC_ISSUER"
	rolesVariable  = "SHIPYARD_OIDC_ROLES"
)

// signInSettings leave out the platform's client, URL and audience, so that its tokens do not work in a container.
var signInSettings = []string{
	issuerVariable, rolesVariable, "SHIPYARD_OIDC_SCOPES", "SHIPYARD_OIDC_GROUPS_CLAIM", "SHIPYARD_OIDC_NAME_CLAIM",
	"SHIPYARD_OIDC_CALLER",
}

// planSignIn passes all of the settings if the issuer is granted, since a missing one could change who is let in.
func (c *Containers) planSignIn(p *plan) {
	if c.Grants.Lookup(p.spec.Project, issuerVariable) == "" {
		return
	}
	env := map[string]string{"SHIPYARD_PUBLIC_URL": strings.TrimSuffix(p.GetUrl(), "/mcp")}
	for _, name := range signInSettings {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	cfg, err := signin.ConfigFromEnv(func(name string) string { return env[name] })
	if err != nil {
		p.block("%v", err)
		return
	}
	// A bundle knows no projects or teams, so it gets the mappings that cover all of its project.
	var mappings []string
	for _, m := range cfg.Mappings {
		if m.Team == "" && (m.Project == "" || m.Project == p.spec.Project) {
			mappings = append(mappings, m.Group+"="+strings.Join(m.Roles, ","))
		}
	}
	if len(mappings) == 0 {
		p.note("it takes no access tokens, because no mapping in %s covers all of project %s", rolesVariable, p.spec.Project)
		return
	}
	env[rolesVariable] = strings.Join(mappings, ";")
	maps.Copy(p.spec.Env, env)
	p.note("it also takes access tokens from %s for %s", cfg.Issuer, p.GetUrl())
}
