// Package access says what a token may do. A method that has no rule is refused to everyone.
package access

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// The roles. An admin has them all, and a deployer or an approver is a viewer too.
const (
	Viewer   = "viewer"
	Caller   = "caller"
	Deployer = "deployer"
	Approver = "approver"
	Admin    = "admin"
)

// Roles lists them.
var Roles = []string{Viewer, Caller, Deployer, Approver, Admin}

// Has reports whether a token has a role. A sign-in code has none.
func Has(token *registryv1.Token, role string) bool {
	return !token.GetSignInCode() && slices.ContainsFunc(token.GetRoles(), func(held string) bool {
		return held == role || held == Admin || role == Viewer && (held == Deployer || held == Approver)
	})
}

// Expired reports whether a token's time is over.
func Expired(token *registryv1.Token) bool {
	return token.GetExpiresAt() != nil && token.GetExpiresAt().AsTime().Before(time.Now())
}

// SeesProject reports whether a project is within a token's scope.
func SeesProject(token *registryv1.Token, project string) bool {
	return token != nil && (token.GetProject() == "" || token.GetProject() == project)
}

// Sees reports whether a team's things in a project are within a token's scope.
func Sees(token *registryv1.Token, project, team string) bool {
	return SeesProject(token, project) && (token.GetTeam() == "" || token.GetTeam() == team)
}

// SeesAll reports whether a token may view the whole installation.
func SeesAll(token *registryv1.Token) bool {
	return Has(token, Viewer) && token.GetProject() == "" && token.GetTeam() == "" && token.GetRun() == nil
}

type tokenKey struct{}

// With returns a context that acts as the token.
func With(ctx context.Context, token *registryv1.Token) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// From returns the request's token. It is nil, and sees nothing, if there is none.
func From(ctx context.Context) *registryv1.Token {
	token, _ := ctx.Value(tokenKey{}).(*registryv1.Token)
	return token
}

// Secret is what a request sent as its token.
func Secret(ctx context.Context) string {
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		if scheme, rest, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// An Authenticator finds the token that has a secret.
type Authenticator func(ctx context.Context, secret string) (*registryv1.Token, error)

// Guard returns the options that make a server enforce the rules.
func Guard(authenticate Authenticator) []grpc.ServerOption {
	return GuardSome(authenticate, func(string) bool { return true })
}

// GuardSome is for a server that only services reach, and that has their own methods beside the public ones.
func GuardSome(authenticate Authenticator, public func(method string) bool) []grpc.ServerOption {
	check := func(ctx context.Context, method string) (context.Context, error) {
		if !public(method) {
			return ctx, nil
		}
		return admit(ctx, method, authenticate)
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(
			func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
				ctx, err := check(ctx, info.FullMethod)
				if err != nil {
					return nil, err
				}
				return handle(ctx, request)
			},
		),
		grpc.ChainStreamInterceptor(
			func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
				ctx, err := check(stream.Context(), info.FullMethod)
				if err != nil {
					return err
				}
				return handle(server, admitted{stream, ctx})
			},
		),
	}
}

type admitted struct {
	grpc.ServerStream
	ctx context.Context
}

func (a admitted) Context() context.Context { return a.ctx }

func admit(ctx context.Context, method string, authenticate Authenticator) (context.Context, error) {
	rule, ok := Rules[method]
	if !ok {
		return nil, status.Errorf(codes.PermissionDenied, "%s has no access rule", method)
	}
	if rule == Anyone {
		return ctx, nil
	}
	token, err := authenticate(ctx, Secret(ctx))
	if err != nil {
		return nil, err
	}
	if token.GetRun() != nil && !forRuns[method] {
		return nil, status.Error(codes.PermissionDenied, "the token of a run can only use its tools")
	}
	if token.GetSignInCode() {
		if method != registryv1.SessionService_OpenSession_FullMethodName {
			return nil, status.Error(codes.PermissionDenied, "a sign-in code can only open a session")
		}
		return With(ctx, token), nil
	}
	if rule != AnyToken && !Has(token, rule) {
		return nil, status.Errorf(
			codes.PermissionDenied,
			"this needs the %s role, which token %q does not have",
			rule,
			token.GetName(),
		)
	}
	return With(ctx, token), nil
}
