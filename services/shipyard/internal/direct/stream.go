package direct

import (
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// move gives an empty message the fields of a copy that nothing else holds.
func move(from proto.Message, into any) error {
	target := into.(proto.Message).ProtoReflect()
	from.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		target.Set(field, value)
		return true
	})
	return nil
}

// NewStream implements grpc.ClientConnInterface. A stream has no headers and no trailers.
func (l *Link) NewStream(
	ctx context.Context,
	_ *grpc.StreamDesc,
	name string,
	_ ...grpc.CallOption,
) (grpc.ClientStream, error) {
	requests, responses := make(chan proto.Message, 1), make(chan proto.Message, 1)
	c, err := l.start(ctx, name, func(ctx context.Context, m method) error {
		info := &grpc.StreamServerInfo{
			FullMethod:     name,
			IsClientStream: m.stream.ClientStreams,
			IsServerStream: m.stream.ServerStreams,
		}
		return l.options.Stream(m.service, &serverStream{ctx, requests, responses}, info, m.stream.Handler)
	})
	if err != nil {
		return nil, err
	}
	return &clientStream{ctx, c, requests, responses, sync.OnceFunc(func() { close(requests) })}, nil
}

type clientStream struct {
	ctx context.Context
	*call
	requests  chan<- proto.Message
	responses <-chan proto.Message
	closeSend func()
}

func (s *clientStream) Context() context.Context     { return s.ctx }
func (s *clientStream) Header() (metadata.MD, error) { return nil, nil }
func (s *clientStream) Trailer() metadata.MD         { return nil }

func (s *clientStream) CloseSend() error {
	s.closeSend()
	return nil
}

// SendMsg gives io.EOF once the stream has ended, and RecvMsg then says why.
func (s *clientStream) SendMsg(message any) error {
	select {
	case s.requests <- proto.Clone(message.(proto.Message)):
		return nil
	case <-s.done:
	case <-s.ctx.Done():
	}
	return io.EOF
}

func (s *clientStream) RecvMsg(into any) error {
	select {
	case message := <-s.responses:
		return move(message, into)
	case <-s.done:
	case <-s.ctx.Done():
	}
	switch {
	case s.ctx.Err() != nil:
		return gaveUp(s.ctx)
	case len(s.responses) > 0: // It was sent just before the end.
		return move(<-s.responses, into)
	case s.err != nil:
		return s.err
	}
	return io.EOF
}

type serverStream struct {
	ctx       context.Context
	requests  <-chan proto.Message
	responses chan<- proto.Message
}

func (s *serverStream) Context() context.Context     { return s.ctx }
func (s *serverStream) SetHeader(metadata.MD) error  { return nil }
func (s *serverStream) SendHeader(metadata.MD) error { return nil }
func (s *serverStream) SetTrailer(metadata.MD)       {}

func (s *serverStream) SendMsg(message any) error {
	select {
	case s.responses <- proto.Clone(message.(proto.Message)):
		return nil
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

func (s *serverStream) RecvMsg(into any) error {
	select {
	case message, open := <-s.requests:
		if !open {
			return io.EOF
		}
		return move(message, into)
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}
