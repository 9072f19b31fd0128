package access

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestEachRoleHasItsOwnRightsAndNoMore(t *testing.T) {
	for held, want := range map[string][]string{
		Viewer:   {Viewer},
		Caller:   {Caller},
		Deployer: {Viewer, Deployer},
		Approver: {Viewer, Approver},
		Admin:    Roles,
		"":       nil,
	} {
		for _, role := range Roles {
			if got := Has(&registryv1.Token{Roles: []string{held}}, role); got != slices.Contains(want, role) {
				t.Errorf("whether a %q has the role %s is %t", held, role, got)
			}
			if Has(&registryv1.Token{Roles: []string{held}, SignInCode: true}, role) {
				t.Errorf("the sign-in code of a %q has the role %s", held, role)
			}
		}
	}
}

func TestScope(t *testing.T) {
	viewer := []string{Viewer}
	for name, tc := range map[string]struct {
		token            *registryv1.Token
		own, shared, all bool
	}{
		"no token sees nothing":                   {},
		"a token with no limit sees all":          {&registryv1.Token{Roles: viewer}, true, true, true},
		"a project's token sees its teams":        {&registryv1.Token{Roles: viewer, Project: "shop"}, true, true, false},
		"another project's token sees nothing":    {token: &registryv1.Token{Roles: viewer, Project: "bank"}},
		"a team's token does not see shared ones": {token: &registryv1.Token{Roles: viewer, Team: "red"}, own: true},
		"another team's token sees nothing":       {token: &registryv1.Token{Roles: viewer, Team: "blue"}},
		"a caller may not view the installation":  {&registryv1.Token{Roles: []string{Caller}}, true, true, false},
	} {
		own, shared, all := Sees(tc.token, "shop", "red"), Sees(tc.token, "shop", ""), SeesAll(tc.token)
		if own != tc.own || shared != tc.shared || all != tc.all {
			t.Errorf("%s: it sees the team's: %t, the shared: %t, all: %t", name, own, shared, all)
		}
	}
}

// admits lists the methods that a request with an Authorization header may call, where "secret" is the token's.
func admits(t *testing.T, header string, token *registryv1.Token) (methods []string) {
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", header))
	authenticate := func(_ context.Context, secret string) (*registryv1.Token, error) {
		if secret != "secret" {
			return nil, status.Error(codes.Unauthenticated, "unknown")
		}
		return token, nil
	}
	internal := registryv1.RecordService_Authenticate_FullMethodName
	for _, method := range append(slices.Sorted(maps.Keys(Rules)), internal, "/no.Such/Method") {
		admitted, err := admit(ctx, method, authenticate)
		if err != nil || Rules[method] == Anyone {
			continue
		}
		if From(admitted) != token {
			t.Errorf("%s does not run as the token", method)
		}
		methods = append(methods, path.Base(method))
	}
	return methods
}

func TestOnlyABearerTokenGetsIn(t *testing.T) {
	for header, want := range map[string]bool{
		"Bearer secret": true, "bearer  secret ": true,
		"": false, "secret": false, "Basic secret": false, "Bearer": false, "Bearer other": false,
	} {
		if got := admits(t, header, &registryv1.Token{Roles: []string{Admin}}); (len(got) > 0) != want {
			t.Errorf("%q gets %d methods", header, len(got))
		}
	}
}

func TestWhatEachKindOfTokenMayCall(t *testing.T) {
	with := func(roles ...string) *registryv1.Token { return &registryv1.Token{Roles: roles} }
	for name, tc := range map[string]struct {
		token       *registryv1.Token
		may, mayNot string
	}{
		"a viewer changes nothing":    {with(Viewer), "ListAgents GetRun", "Deploy CallTool DecideApproval CreateToken"},
		"a caller reads no records":   {with(Caller), "CallTool Chat", "ListRuns GetRun ListAudit DecideApproval"},
		"a deployer approves nothing": {with(Deployer), "Deploy Promote", "DecideApproval SettleCall SetFailuresAside"},
		"an approver deploys nothing": {with(Approver), "DecideApproval", "Deploy Rollback CallTool"},
		"an admin needs a rule too":   {with(Admin), "CreateToken", "Authenticate Method"},
	} {
		got := admits(t, "Bearer secret", tc.token)
		for _, method := range strings.Fields(tc.may + " " + tc.mayNot) {
			if admitted := slices.Contains(got, method); admitted != slices.Contains(strings.Fields(tc.may), method) {
				t.Errorf("%s: whether it may call %s is %t", name, method, admitted)
			}
		}
	}
}

func TestCodesAndRunsKeepToTheirMethodsWhateverTheirRoles(t *testing.T) {
	for want, token := range map[string]*registryv1.Token{
		"OpenSession":               {Roles: Roles, SignInCode: true},
		"WhoAmI CallTool ListTools": {Roles: Roles, Run: &registryv1.RunGrant{}},
	} {
		if got := strings.Join(admits(t, "Bearer secret", token), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
