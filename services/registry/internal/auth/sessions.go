package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	// sessionPrefix begins the secret of a session, or of a sign-in code.
	sessionPrefix = "shipyard-session."
	codeLife      = 15 * time.Minute
	sessionLife   = 8 * time.Hour
)

var errSessionOver = status.Error(codes.Unauthenticated, "the session has ended, or the sign-in link has expired or been used")

func (s *Service) authenticateSession(ctx context.Context, secret string) (*registryv1.AuthenticateResponse, error) {
	found, err := s.Store.FindSession(ctx, hashOf(secret))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errSessionOver
	}
	if err != nil {
		return nil, status.Error(codes.Unavailable, "the session could not be checked")
	}
	token := toToken(found.Token)
	token.Session, token.SignInCode = !found.IsCode, found.IsCode
	return &registryv1.AuthenticateResponse{Token: token}, nil
}

func addSession(
	ctx context.Context, c *store.Change,
	isCode bool,
	life time.Duration,
) (secret string, expiry *timestamppb.Timestamp, err error) {
	token := access.From(ctx)
	if token.GetSession() {
		return "", nil, status.Error(codes.FailedPrecondition, "a session cannot prolong itself; use its token")
	}
	if token.GetId() == token.GetPersonId() && token.GetId() != "" {
		return "", nil, status.Error(codes.FailedPrecondition, "the provider's access token opens no session; sign in instead")
	}
	if end := token.GetExpiresAt(); end != nil {
		life = min(life, time.Until(end.AsTime()))
	}
	secret = sessionPrefix + strings.ToLower(rand.Text())
	expires, err := c.AddSession(
		ctx,
		store.AddSessionParams{Hash: hashOf(secret), TokenID: token.GetId(), IsCode: isCode, Seconds: life.Seconds()},
	)
	return secret, timestamppb.New(expires), err
}

// CreateSignInCode makes a secret that opens one session.
func (s *Service) CreateSignInCode(
	ctx context.Context,
	_ *registryv1.CreateSignInCodeRequest,
) (*registryv1.CreateSignInCodeResponse, error) {
	response := &registryv1.CreateSignInCodeResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) (err error) {
		response.Code, response.ExpiresAt, err = addSession(ctx, c, true, codeLife)
		return err
	})
}

// OpenSession uses up the code that it is called with.
func (s *Service) OpenSession(ctx context.Context, _ *registryv1.OpenSessionRequest) (*registryv1.OpenSessionResponse, error) {
	token, response := access.From(ctx), &registryv1.OpenSessionResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) (err error) {
		if token.GetSignInCode() {
			if dropped, err := c.DropSession(ctx, hashOf(access.Secret(ctx))); err != nil {
				return err
			} else if dropped == 0 {
				return errSessionOver
			}
		}
		c.Audit(
			token.GetName(),
			"session.opened",
			token.GetProject(),
			token.GetTeam(),
			token.GetName(),
			map[string]any{"token": token.GetId(), "by_link": token.GetSignInCode()},
		)
		response.Secret, response.ExpiresAt, err = addSession(ctx, c, false, sessionLife)
		return err
	})
}

// CloseSession ends the request's own session, or the token of its sign-in.
func (s *Service) CloseSession(
	ctx context.Context,
	_ *registryv1.CloseSessionRequest,
) (*registryv1.CloseSessionResponse, error) {
	switch token := access.From(ctx); {
	case token.GetSession():
	case token.GetSignedIn():
		return &registryv1.CloseSessionResponse{}, s.Store.Commit(ctx, func(c *store.Change) error {
			_, err := revoke(ctx, c, token.GetId())
			return err
		})
	default:
		return nil, status.Error(codes.InvalidArgument, "this is a token, not a session; revoke it to end it")
	}
	_, err := s.Store.DropSession(ctx, hashOf(access.Secret(ctx)))
	return &registryv1.CloseSessionResponse{}, err
}
