package front

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// requestKey finds the HTTP request in its context.
type requestKey struct{}

// A restConn completes each message that the gateway made, with what the gateway leaves out of it.
type restConn struct{ grpc.ClientConnInterface }

func (c restConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	if err := complete(ctx, request); err != nil {
		return err
	}
	return c.ClientConnInterface.Invoke(ctx, method, request, response, options...)
}

func (c restConn) NewStream(
	ctx context.Context,
	desc *grpc.StreamDesc,
	method string,
	options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := c.ClientConnInterface.NewStream(ctx, desc, method, options...)
	return restStream{stream, desc.ServerStreams}, err
}

type restStream struct {
	grpc.ClientStream
	hasEvents bool
}

func (s restStream) SendMsg(request any) error {
	if err := complete(s.Context(), request); err != nil {
		return err
	}
	return s.ClientStream.SendMsg(request)
}

// Header reports a refusal that came before any event, so that it looks like any other method's.
func (s restStream) Header() (metadata.MD, error) {
	header, err := s.ClientStream.Header()
	if s.hasEvents && header == nil && err == nil {
		if err := s.RecvMsg(nil); !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return header, err
}

func complete(ctx context.Context, request any) error {
	r, message := ctx.Value(requestKey{}).(*http.Request), request.(proto.Message).ProtoReflect()
	fields := message.Descriptor().Fields()
	if err := checkQuery(r, fields); err != nil {
		return err
	}
	key, field := r.Header.Get("Idempotency-Key"), fields.ByName("idempotency_key")
	if key == "" || field == nil {
		return nil
	}
	if message.Has(field) && message.Get(field).String() != key {
		return status.Error(codes.InvalidArgument, "the Idempotency-Key header and the idempotency_key field differ")
	}
	message.Set(field, protoreflect.ValueOfString(key))
	return nil
}

// checkQuery refuses what the gateway would ignore: a misspelt filter must not list everything, nor
// ?dry_run=true roll back.
func checkQuery(r *http.Request, fields protoreflect.FieldDescriptors) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the query cannot be read: %v", err)
	}
	for name := range query {
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			return status.Errorf(codes.InvalidArgument, "%.100q is in the query, but this route takes its fields in the JSON body", name)
		}
		if fields.ByTextName(name) == nil && fields.ByJSONName(name) == nil {
			known := make([]string, fields.Len())
			for i := range known {
				known[i] = fields.Get(i).TextName()
			}
			return status.Errorf(codes.InvalidArgument, "unknown query parameter %.100q%s", name, suggest.Hint(name, known))
		}
	}
	return nil
}
