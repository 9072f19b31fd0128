package runner

import (
	"maps"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/runner/internal/container"
)

func TestAContainerGetsItsOwnAudienceAndOnlyItsProjectsMappings(t *testing.T) {
	for name, value := range map[string]string{
		issuerVariable: "https://id.test", "SHIPYARD_OIDC_CALLER": "id=customer",
		rolesVariable:         "all=caller; own=viewer,caller@bank; other=caller@shop; team=caller@bank/tills",
		"SHIPYARD_PUBLIC_URL": "https://yard.test", "SHIPYARD_OIDC_AUDIENCE": "yard", "SHIPYARD_OIDC_CLIENT_SECRET": "secret",
	} {
		t.Setenv(name, value)
	}
	passed := func(grants Grants) map[string]string {
		p := &plan{
			RunPlan: &registryv1.RunPlan{Url: container.URL("8000")},
			spec:    container.Spec{Project: "bank", Env: map[string]string{}},
		}
		(&Containers{Grants: grants}).planSignIn(p)
		return p.spec.Env
	}
	if env := passed(Grants{{"*", "*"}, {"shop", issuerVariable}}); len(env) > 0 {
		t.Errorf("with no grant it gets %v", env)
	}
	if env := passed(OwnEnvironment()); !maps.Equal(env, map[string]string{
		issuerVariable: "https://id.test", "SHIPYARD_OIDC_CALLER": "id=customer",
		rolesVariable: "all=caller;own=viewer,caller", "SHIPYARD_PUBLIC_URL": "http://127.0.0.1:8000",
	}) {
		t.Errorf("it gets %v", env)
	}
}
