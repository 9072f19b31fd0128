package auth_test

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/auth"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

type world struct {
	*auth.Service
	t *testing.T
}

func newWorld(t *testing.T) world {
	base := rt.New(t)
	w := world{&auth.Service{Store: base.Store, Sealer: base.Sealer}, t}
	rt.Must(t, w.AddAdmin(t.Context(), "root"))
	return w
}

func (w world) check(secret string) (*registryv1.Token, error) {
	response, err := w.Authenticate(w.t.Context(), &registryv1.AuthenticateRequest{Secret: secret})
	return response.GetToken(), err
}

// as gives the context of a request that was sent with a secret.
func (w world) as(secret string) context.Context {
	w.t.Helper()
	token, err := w.check(secret)
	rt.Must(w.t, err)
	return access.With(metadata.NewIncomingContext(w.t.Context(), metadata.Pairs("authorization", "Bearer "+secret)), token)
}

func (w world) create(by, name, team string) (secret string, err error) {
	token := &registryv1.Token{Name: name, Team: team, Roles: []string{access.Admin}}
	created, err := w.CreateToken(w.as(by), &registryv1.CreateTokenRequest{Token: token})
	return created.GetSecret(), err
}

func (w world) revoke(by, name string) error {
	_, err := w.RevokeToken(w.as(by), &registryv1.RevokeTokenRequest{Token: name})
	return err
}

func TestATeamsAdminCannotReachPastItsTeam(t *testing.T) {
	w := newWorld(t)
	red, err := w.create("root", "red-admin", "red")
	rt.Must(t, err)
	_, err = w.create(red, "spy", "blue")
	rt.WantCode(t, err, codes.PermissionDenied)
	unlimited, err := w.create(red, "helper", "")
	rt.Must(t, err)
	if team := access.From(w.as(unlimited)).GetTeam(); team != "red" {
		t.Errorf("its token is of team %q", team)
	}
	rt.WantCode(t, w.revoke(red, "admin"), codes.NotFound)
}

func TestTheLastAdminStaysAndARevokedOneDoesNotComeBack(t *testing.T) {
	w := newWorld(t)
	rt.WantCode(t, w.revoke("root", "admin"), codes.FailedPrecondition)
	second, err := w.create("root", "second", "")
	rt.Must(t, errors.Join(err, w.revoke(second, "admin"), w.AddAdmin(t.Context(), "root")))
	for _, secret := range []string{"root", "", "unknown", auth.TicketPrefix, auth.TicketPrefix + "AAAA"} {
		_, err := w.check(secret)
		rt.WantCode(t, err, codes.Unauthenticated)
	}
}

func TestACodeOpensOneSessionWhichEndsWithItsToken(t *testing.T) {
	w := newWorld(t)
	ann, err := w.create("root", "ann", "")
	rt.Must(t, err)
	code, err := w.CreateSignInCode(w.as(ann), &registryv1.CreateSignInCodeRequest{})
	rt.Must(t, err)
	first, second := w.as(code.GetCode()), w.as(code.GetCode())
	session, err := w.OpenSession(first, &registryv1.OpenSessionRequest{})
	rt.Must(t, err)
	_, err = w.OpenSession(second, &registryv1.OpenSessionRequest{})
	rt.WantCode(t, err, codes.Unauthenticated)
	_, err = w.OpenSession(w.as(session.GetSecret()), &registryv1.OpenSessionRequest{})
	rt.WantCode(t, err, codes.FailedPrecondition)
	rt.Must(t, w.revoke("root", "ann"))
	_, err = w.check(session.GetSecret())
	rt.WantCode(t, err, codes.Unauthenticated)
}

func TestARunsTokenIsOnlyACallerAndExpires(t *testing.T) {
	w := newWorld(t)
	ticket := func(life time.Duration) string {
		sealed, err := w.Sealer.Seal(auth.TicketPrefix, &registryv1.RunTicket{
			Run: &registryv1.RunGrant{Agent: rt.Teller}, OpenerSecret: "root", ExpireUnix: time.Now().Add(life).Unix(),
		})
		rt.Must(t, err)
		return auth.TicketPrefix + base64.RawURLEncoding.EncodeToString(sealed)
	}
	if token := access.From(w.as(ticket(time.Hour))); !slices.Equal(token.GetRoles(), []string{access.Caller}) {
		t.Errorf("a run that an admin opened has the roles %v", token.GetRoles())
	}
	_, err := w.check(ticket(-time.Minute))
	rt.WantCode(t, err, codes.Unauthenticated)
}

func TestATokenThatExpiresCannotMakeOneThatOutlivesIt(t *testing.T) {
	w := newWorld(t)
	create := func(by string, life time.Duration) (string, error) {
		token := &registryv1.Token{Name: "brief", Roles: []string{access.Admin}, ExpiresAt: timestamppb.New(time.Now().Add(life))}
		created, err := w.CreateToken(w.as(by), &registryv1.CreateTokenRequest{Token: token})
		return created.GetSecret(), err
	}
	brief, err := create("root", time.Hour)
	rt.Must(t, err)
	_, err = w.create(brief, "endless", "")
	rt.WantCode(t, err, codes.InvalidArgument)
	_, err = create(brief, 2*time.Hour)
	rt.WantCode(t, err, codes.InvalidArgument)
	_, err = create(brief, time.Minute)
	rt.Must(t, err)
}

func TestRevokingAPersonEndsTheTokensThatTheyMade(t *testing.T) {
	w := newWorld(t)
	ada := access.With(t.Context(), &registryv1.Token{
		Name: "ada@corp.test", Person: "ada@corp.test", PersonId: "person-1", SignedIn: true, ExpiresAt: timestamppb.Now(),
	})
	child, err := w.CreateToken(ada, &registryv1.CreateTokenRequest{
		Token: &registryv1.Token{Name: "child", Roles: []string{access.Admin}},
	})
	rt.Must(t, err)
	grandchild, err := w.create(child.GetSecret(), "grandchild", "")
	rt.Must(t, err)
	rt.WantCode(t, w.revoke("root", ""), codes.NotFound)
	rt.Must(t, w.revoke("root", "ada@corp.test"))
	for _, secret := range []string{child.GetSecret(), grandchild} {
		_, err := w.check(secret)
		rt.WantCode(t, err, codes.Unauthenticated)
	}
}
