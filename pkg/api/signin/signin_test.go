package signin

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func configure(variables ...string) (Config, error) {
	all := map[string]string{
		"SHIPYARD_OIDC_ISSUER": "https://id.test", "SHIPYARD_PUBLIC_URL": "https://yard.test/", "SHIPYARD_OIDC_ROLES": "g=viewer",
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		all["SHIPYARD_"+name] = value
	}
	return ConfigFromEnv(func(name string) string { return all[name] })
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	for variable, want := range map[string]string{
		"OIDC_ISSUER=http://id.test":       "https",
		"OIDC_ISSUER=":                     "needs SHIPYARD_OIDC_ISSUER",
		"PUBLIC_URL=":                      "needs SHIPYARD_PUBLIC_URL",
		"OIDC_ROLES=":                      "nobody could sign in",
		"OIDC_ROLES=admin":                 "mappings such as",
		"OIDC_ROLES=g=admin@":              "mappings such as",
		"OIDC_ROLES=g=admin@bank/":         "mappings such as",
		"OIDC_ROLES=g=admin@bank,viewer":   "mappings such as",
		"OIDC_ROLES=g=aprover":             `did you mean "approver"`,
		"OIDC_CLIENT_ID=https://yard.test": "ID token",
	} {
		if _, err := configure(variable); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", variable, err, want)
		}
	}
}

func TestClaimsBecomeAToken(t *testing.T) {
	cfg, err := configure(
		"OIDC_ROLES=cn=a,ou=b=caller@bank/retail",
		"OIDC_GROUPS_CLAIM=realm.roles",
		"OIDC_CALLER=id=https://x.test/n",
	)
	if err != nil {
		t.Fatal(err)
	}
	const member = `"sub": "1", "realm": {"roles": ["cn=a,ou=b"]}`
	token, err := cfg.tokenOf(exact.Object(`{"email": "A@x.test", "https://x.test/n": 9007199254740993, `+member+`}`), "", "")
	if err != nil || token.GetName() != "a@x.test" || token.GetTeam() != "retail" ||
		token.GetCallerJson() != `{"id":9007199254740993}` {
		t.Errorf("got %v, %v", token, err)
	}
	for _, refused := range []string{
		`{` + member + `}`, `{"email": "a@x.test", "email_verified": false, ` + member + `}`,
		`{"email": "a@x.test", "sub": "1", "realm": {"roles": [{}, ["cn=a,ou=b"], "cn=a"]}}`, `{"email": "a@x.test", "sub": "1"}`,
	} {
		if token, err := cfg.tokenOf(exact.Object(refused), "", ""); err == nil {
			t.Errorf("%s became %v", refused, token)
		}
	}
}

func TestOnlyThisServersAudiencesAreAccepted(t *testing.T) {
	cfg, _ := configure("OIDC_AUDIENCE=api://yard")
	for audience, want := range map[string]bool{
		"https://yard.test": true, "https://yard.test/": true, "https://yard.test/mcp/bank/desk": true, "api://yard": true,
		"": false, "/mcp": false, "https://yard.test.other.test": false, "https://yard.test:8443": false, "https://yard.test/app": false,
	} {
		if _, _, ours := cfg.resourceOf([]string{audience}); ours != want {
			t.Errorf("%q is accepted: %v", audience, ours)
		}
	}
}

func TestNoRoleReachesBeyondItsMapping(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"", "a", "b"})
		cfg := Config{NameClaim: "sub", GroupsClaim: "groups", Mappings: rapid.SliceOf(rapid.Custom(func(t *rapid.T) Mapping {
			role := rapid.SampledFrom(access.Roles).Draw(t, "role")
			return Mapping{name.Draw(t, "group"), name.Draw(t, "project"), name.Draw(t, "team"), []string{role}}
		})).Draw(t, "mappings")}
		token, _ := cfg.tokenOf(claims{"sub": "1", "groups": []any{"a"}}, name.Draw(t, "project"), name.Draw(t, "team"))
		project, team := name.Draw(t, "seen project"), name.Draw(t, "seen team")
		for _, role := range token.GetRoles() {
			if access.Sees(token, project, team) && !slices.ContainsFunc(cfg.Mappings, func(m Mapping) bool {
				return m.Group == "a" && m.Roles[0] == role && (m.Project == "" || m.Project == project) && (m.Team == "" || m.Team == team)
			}) {
				t.Fatalf("%v is %s in %q/%q", token, role, project, team)
			}
		}
	})
}
