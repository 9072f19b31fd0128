package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

var tokenName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.@+-]{0,99}$`)

// NewSecret makes a token's secret. It is random, so a plain hash of it gives nothing away.
func NewSecret() string { return "sy_" + strings.ToLower(rand.Text()) }

func hashOf(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func toToken(t store.Token) *registryv1.Token {
	return &registryv1.Token{
		Id: t.ID, Name: t.Name, Roles: t.Roles, Project: t.Project, Team: t.Team, CallerJson: t.Caller,
		SpeaksForCallers: t.SpeaksForCallers, CreatedAt: timestamppb.New(t.CreatedAt), RevokedAt: store.Timestamp(t.RevokedAt),
		ExpiresAt: store.Timestamp(t.ExpiresAt), Person: t.Person, PersonId: t.PersonID, SignedIn: t.SignedIn,
	}
}

// Authenticate asks the database every time, so that a revocation holds at once.
func (s *Service) Authenticate(
	ctx context.Context,
	request *registryv1.AuthenticateRequest,
) (*registryv1.AuthenticateResponse, error) {
	if request.GetSecret() == "" {
		return nil, status.Error(codes.Unauthenticated, "this needs a token, sent as Authorization: Bearer TOKEN")
	}
	if strings.HasPrefix(request.GetSecret(), TicketPrefix) {
		return s.authenticateRun(ctx, request.GetSecret())
	}
	if strings.HasPrefix(request.GetSecret(), sessionPrefix) {
		return s.authenticateSession(ctx, request.GetSecret())
	}
	token, err := s.Store.FindToken(ctx, hashOf(request.GetSecret()))
	if errors.Is(err, pgx.ErrNoRows) && s.Provider.Reads(request.GetSecret()) {
		person, err := s.Provider.Accept(ctx, request.GetSecret())
		return &registryv1.AuthenticateResponse{Token: person}, err
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, status.Error(codes.Unauthenticated, "the token is unknown, or has been revoked or has expired")
	}
	if err != nil {
		return nil, status.Error(codes.Unavailable, "the token could not be checked")
	}
	return &registryv1.AuthenticateResponse{Token: toToken(token)}, nil
}

// WhoAmI describes the request's token.
func (s *Service) WhoAmI(ctx context.Context, _ *registryv1.WhoAmIRequest) (*registryv1.WhoAmIResponse, error) {
	return &registryv1.WhoAmIResponse{Token: access.From(ctx)}, nil
}

// AddAdmin gives the operator's secret every right, unless it is known already. One that was revoked stays so.
func (s *Service) AddAdmin(ctx context.Context, secret string) error {
	_, err := s.addToken(
		ctx,
		store.System,
		secret,
		&registryv1.Token{Name: "admin", Roles: []string{access.Admin}, SpeaksForCallers: true},
	)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

// HasAdmin reports whether any token has every right.
func (s *Service) HasAdmin(ctx context.Context) (bool, error) {
	admins, err := s.Store.CountAdmins(ctx)
	return admins > 0, err
}

func outlives(token, maker *registryv1.Token) bool {
	end, limit := token.GetExpiresAt(), maker.GetExpiresAt()
	return limit != nil && (end == nil || end.AsTime().After(limit.AsTime()))
}

// CreateToken makes a token within the scope and the life of the one that asks. Only a sign-in makes tokens that
// outlast it, and those are revoked with their person.
func (s *Service) CreateToken(
	ctx context.Context,
	request *registryv1.CreateTokenRequest,
) (*registryv1.CreateTokenResponse, error) {
	token, admin := request.GetToken(), access.From(ctx)
	switch {
	case !tokenName().MatchString(token.GetName()) || token.GetName() == store.System:
		return nil, status.Errorf(
			codes.InvalidArgument,
			"a token's name has up to 100 letters, digits and _.@+- and is not %s, unlike %.100q",
			store.System,
			token.GetName(),
		)
	case len(token.GetRoles()) == 0:
		return nil, status.Errorf(
			codes.InvalidArgument,
			"a token needs one or more of the roles %s",
			strings.Join(access.Roles, ", "),
		)
	case token.GetCallerJson() != "" && token.GetSpeaksForCallers():
		return nil, status.Error(codes.InvalidArgument, "a token either has its own caller or speaks for callers")
	case token.GetExpiresAt() != nil && (!token.GetExpiresAt().IsValid() || token.GetExpiresAt().AsTime().Before(time.Now())):
		return nil, status.Error(codes.InvalidArgument, "a token's expiry must be in the future")
	case outlives(token, admin) && !admin.GetSignedIn():
		return nil, status.Errorf(codes.InvalidArgument, "this token expires at %s, so one that it creates must expire by then",
			admin.GetExpiresAt().AsTime().Format(time.RFC3339))
	}
	for _, role := range token.GetRoles() {
		if !slices.Contains(access.Roles, role) {
			return nil, status.Errorf(codes.InvalidArgument, "unknown role %q%s", role, suggest.Hint(role, access.Roles))
		}
	}
	var err error
	if token.GetCallerJson() != "" {
		if token.CallerJson, err = scope.ParseCaller(token.GetCallerJson()); err != nil {
			return nil, err
		}
	}
	if token.Project, token.Team, err = scope.Narrow(admin, token.GetProject(), token.GetTeam()); err != nil {
		return nil, err
	}
	// Otherwise a person could approve their own call with a token of another name.
	token.Person, token.PersonId, token.SignedIn = admin.GetPerson(), admin.GetPersonId(), false
	response := &registryv1.CreateTokenResponse{Secret: NewSecret()}
	response.Token, err = s.addToken(ctx, admin.GetName(), response.GetSecret(), token)
	return response, err
}

func (s *Service) addToken(ctx context.Context, actor, secret string, token *registryv1.Token) (*registryv1.Token, error) {
	var added store.Token
	var expiry *time.Time
	if token.GetExpiresAt() != nil {
		expiry = new(token.GetExpiresAt().AsTime())
	}
	action := "token.created"
	if token.GetSignedIn() {
		action = "person.signed_in"
	}
	err := s.Store.Commit(ctx, func(c *store.Change) (err error) {
		added, err = c.AddToken(ctx, store.AddTokenParams{
			ID: store.NewID(), Hash: hashOf(secret), Name: token.GetName(), Roles: token.GetRoles(), Project: token.GetProject(),
			Team:   token.GetTeam(),
			Caller: token.GetCallerJson(), SpeaksForCallers: token.GetSpeaksForCallers(),
			ExpiresAt: expiry, Person: token.GetPerson(), PersonID: token.GetPersonId(), SignedIn: token.GetSignedIn(),
		})
		detail := map[string]any{"id": added.ID, "roles": added.Roles, "speaks_for_callers": added.SpeaksForCallers}
		if expiry != nil {
			detail["expires_at"] = expiry.Format(time.RFC3339)
		}
		if added.Person != "" {
			detail["person"] = added.Person
		}
		c.Audit(actor, action, added.Project, added.Team, added.Name, detail)
		return err
	})
	return toToken(added), err
}

// ListTokens lists those within the token's scope, revoked ones too.
func (s *Service) ListTokens(
	ctx context.Context,
	request *registryv1.ListTokensRequest,
) (*registryv1.ListTokensResponse, error) {
	after, err := paging.Cursor(request, 0)
	if err != nil {
		return nil, err
	}
	admin, response := access.From(ctx), &registryv1.ListTokensResponse{}
	rows, err := s.Store.ListTokens(
		ctx,
		store.ListTokensParams{Project: admin.GetProject(), Team: admin.GetTeam(), After: after, PageSize: paging.Size(request) + 1},
	)
	response.Tokens, response.NextPageToken = paging.Of(
		request,
		rows,
		func(t store.Token) (*registryv1.Token, string) { return toToken(t), paging.Token(t.Place) },
	)
	return response, err
}

// RevokeToken never leaves the server without an admin.
func (s *Service) RevokeToken(
	ctx context.Context,
	request *registryv1.RevokeTokenRequest,
) (*registryv1.RevokeTokenResponse, error) {
	response := &registryv1.RevokeTokenResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) (err error) {
		if err := c.LockName(ctx, "tokens"); err != nil {
			return err
		}
		if response.Tokens, err = revoke(ctx, c, request.GetToken()); err != nil {
			return err
		}
		if len(response.GetTokens()) == 0 {
			return status.Error(codes.NotFound, "no token in use has that id or name")
		}
		admins, err := c.CountAdmins(ctx)
		if admins == 0 && err == nil {
			return status.Error(codes.FailedPrecondition, "that would leave no admin; create another admin token first, with no expiry")
		}
		return err
	})
}

func revoke(ctx context.Context, c *store.Change, idOrName string) (revoked []*registryv1.Token, _ error) {
	actor := access.From(ctx)
	rows, err := c.RevokeTokens(ctx, idOrName, actor.GetProject(), actor.GetTeam())
	for _, token := range rows {
		revoked = append(revoked, toToken(token))
		c.Audit(actor.GetName(), "token.revoked", token.Project, token.Team, token.Name, map[string]any{"id": token.ID})
	}
	return revoked, err
}
