package auth

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

var errNoProvider = status.Error(codes.FailedPrecondition, "this server has no sign-in provider; use a token")

func (s *Service) signsIn() bool { return s.Provider != nil && s.Provider.ClientID != "" }

// BeginSignIn stores nothing. Whoever asks keeps the verifier of the challenge.
func (s *Service) BeginSignIn(
	_ context.Context,
	request *registryv1.BeginSignInRequest,
) (*registryv1.BeginSignInResponse, error) {
	switch {
	case !s.signsIn() && request.GetChallenge() == "":
		return &registryv1.BeginSignInResponse{}, nil
	case !s.signsIn():
		return nil, errNoProvider
	case request.GetChallenge() == "":
		return &registryv1.BeginSignInResponse{PublicUrl: s.Provider.PublicURL}, nil
	}
	address, err := s.Provider.SignInURL(request.GetState(), request.GetChallenge())
	return &registryv1.BeginSignInResponse{PublicUrl: s.Provider.PublicURL, Url: address}, err
}

// FinishSignIn makes a token that lasts as long as a session, with the roles that the person has now.
func (s *Service) FinishSignIn(
	ctx context.Context,
	request *registryv1.FinishSignInRequest,
) (*registryv1.FinishSignInResponse, error) {
	if !s.signsIn() {
		return nil, errNoProvider
	}
	token, err := s.Provider.Redeem(ctx, request)
	if err == nil {
		err = s.Store.DropEndedSignIns(ctx)
	}
	if err != nil {
		return nil, err
	}
	token.SignedIn, token.ExpiresAt = true, timestamppb.New(time.Now().Add(sessionLife))
	response := &registryv1.FinishSignInResponse{Secret: NewSecret()}
	response.Token, err = s.addToken(ctx, token.GetName(), response.GetSecret(), token)
	return response, err
}
