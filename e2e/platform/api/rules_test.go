package api

import (
	"context"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// holders has the roles that satisfy each rule. It is spelt out, so that the guard is not its own judge.
var holders = map[string][]string{
	access.Anyone:   {noToken, badToken, "viewer", "caller", "deployer", "approver", "admin"},
	access.AnyToken: {"viewer", "caller", "deployer", "approver", "admin"},
	"viewer":        {"viewer", "deployer", "approver", "admin"},
	"caller":        {"caller", "admin"},
	"deployer":      {"deployer", "admin"},
	"approver":      {"approver", "admin"},
	"admin":         {"admin"},
}

const noToken, badToken = "no token", "a bad token"

// refusal is the code that someone must get under a rule, or OK if they must be let in.
func refusal(rule, who string) codes.Code {
	switch {
	case slices.Contains(holders[rule], who):
		return codes.OK
	case who == noToken || who == badToken:
		return codes.Unauthenticated
	}
	return codes.PermissionDenied
}

func bearing(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// callEmpty sends an empty message to a method of any kind.
func callEmpty(t *testing.T, conn *grpc.ClientConn, method, token string) codes.Code {
	ctx, cancel := context.WithCancel(bearing(t.Context(), token))
	defer cancel()
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method))(t)
	_, _ = stream.SendMsg(&emptypb.Empty{}), stream.CloseSend() // Receiving gives the reason.
	if err := stream.RecvMsg(&emptypb.Empty{}); !errors.Is(err, io.EOF) {
		return status.Code(err)
	}
	return codes.OK
}

// reflectMethods asks the server what it serves.
func reflectMethods(t *testing.T, conn *grpc.ClientConn) (methods []string) {
	stream := must(reflection.NewServerReflectionClient(conn).ServerReflectionInfo(bearing(t.Context(), harness.AdminToken)))(t)
	ask := func(request *reflection.ServerReflectionRequest) *reflection.ServerReflectionResponse {
		_ = stream.Send(request) // Receiving gives the reason.
		return must(stream.Recv())(t)
	}
	for _, service := range ask(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}).GetListServicesResponse().GetService() {
		found := ask(
			&reflection.ServerReflectionRequest{
				MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service.GetName()},
			},
		)
		file := &descriptorpb.FileDescriptorProto{}
		if err := proto.Unmarshal(found.GetFileDescriptorResponse().GetFileDescriptorProto()[0], file); err != nil {
			t.Fatal(err)
		}
		for _, described := range file.GetService() {
			for _, method := range described.GetMethod() {
				if file.GetPackage()+"."+described.GetName() == service.GetName() {
					methods = append(methods, "/"+service.GetName()+"/"+method.GetName())
				}
			}
		}
	}
	return slices.Sorted(slices.Values(methods))
}

func TestEverythingHasARule(t *testing.T) {
	t.Parallel()
	s := harness.Up(t)
	conn := s.Conn(t)
	tokens := map[string]string{noToken: "", badToken: "sy_unknown"}
	for _, role := range access.Roles {
		tokens[role] = roleToken(t, s, role)
	}

	// These come before any token, so REST, which reads no stranger's body, has no route for them.
	signingIn := []string{
		registryv1.SessionService_BeginSignIn_FullMethodName, registryv1.SessionService_FinishSignIn_FullMethodName,
	}

	t.Run("gRPC", func(t *testing.T) {
		methods := reflectMethods(t, conn)
		if ruled := slices.Sorted(maps.Keys(access.Rules)); !slices.Equal(methods, ruled) {
			t.Fatalf("served: %v\nwith a rule: %v", methods, ruled)
		}
		for _, method := range methods {
			rule := access.Rules[method]
			open := strings.HasPrefix(method, "/grpc.health.v1.Health/") || slices.Contains(signingIn, method)
			if holders[rule] == nil || (rule == access.Anyone) != open {
				t.Errorf("%s has the rule %q", method, rule)
			}
			for who, token := range tokens {
				got := callEmpty(t, conn, method, token)
				if got != codes.Unauthenticated && got != codes.PermissionDenied && got != codes.Unimplemented {
					got = codes.OK
				}
				if want := refusal(rule, who); got != want {
					t.Errorf("%s gives %s %v, want %v", method, who, got, want)
				}
			}
		}
	})

	t.Run("internal services", func(t *testing.T) {
		for _, service := range []grpc.ServiceDesc{
			registryv1.RecordService_ServiceDesc, runnerv1.RunnerService_ServiceDesc, bundlerv1.BundlerService_ServiceDesc,
			twinv1.TwinPoolService_ServiceDesc, modelv1.ModelRouterService_ServiceDesc,
		} {
			var names []string
			for _, method := range service.Methods {
				names = append(names, method.MethodName)
			}
			for _, stream := range service.Streams {
				names = append(names, stream.StreamName)
			}
			for _, name := range names {
				method := "/" + service.ServiceName + "/" + name
				if got := callEmpty(t, conn, method, harness.AdminToken); got != codes.Unimplemented {
					t.Errorf("%s gives %v", method, got)
				}
				restAs(t, s, harness.AdminToken).do("POST "+method, "{}").want(404)
			}
		}
	})

	t.Run("MCP", func(t *testing.T) { walkTools(t, s, tokens) })

	t.Run("REST", func(t *testing.T) {
		// An operation is named Service_Method.
		unrouted := map[string]string{}
		for method, rule := range access.Rules {
			if strings.HasPrefix(method, "/shipyard.") && !slices.Contains(signingIn, method) {
				unrouted[strings.ReplaceAll(method[strings.LastIndex(method, ".")+1:], "/", "_")] = rule
			}
		}
		var spec struct {
			Paths map[string]map[string]struct{ OperationID string }
		}
		restAs(t, s, tokens["caller"]).do("GET /v1/openapi.json", "").want(200).decode(&spec)
		rules, parameter := map[string]string{"GET /v1/openapi.json": access.AnyToken, "GET /readyz": access.Anyone},
			regexp.MustCompile(`\{.*?\}`)
		for path, operations := range spec.Paths {
			for method, operation := range operations {
				route := strings.ToUpper(method) + " " + parameter.ReplaceAllString(path, "7")
				if rules[route] = unrouted[operation.OperationID]; rules[route] == "" {
					t.Fatalf("%s has no rule", route)
				}
				delete(unrouted, operation.OperationID)
			}
		}
		if len(unrouted) > 0 {
			t.Errorf("these have no route: %v", unrouted)
		}
		for route, rule := range rules {
			for who, token := range tokens {
				answer := restAs(t, s, token).do(route, "{}")
				got := map[int]codes.Code{401: codes.Unauthenticated, 403: codes.PermissionDenied}[answer.status]
				if want := refusal(rule, who); got != want || answer.status >= 500 || strings.Contains(answer.body, "no route") {
					t.Errorf("%s gives %s %d, want %v: %s", route, who, answer.status, want, answer.body)
				}
				if challenge := answer.header.Get("WWW-Authenticate"); answer.status == 401 && challenge != "Bearer" {
					t.Errorf("%s asks for %q", route, challenge)
				}
			}
		}
	})
}
