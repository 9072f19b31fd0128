package stack

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAPanicEndsOnlyItsCall(t *testing.T) {
	_, unary := classifyUnary(t.Context(), nil, &grpc.UnaryServerInfo{}, func(context.Context, any) (any, error) {
		panic("the test's own")
	})
	stream := classifyStream(nil, nil, &grpc.StreamServerInfo{}, func(any, grpc.ServerStream) error { panic("the test's own") })
	if status.Code(unary) != codes.Internal || status.Code(stream) != codes.Internal {
		t.Errorf("the calls ended with %v and %v", unary, stream)
	}
}
