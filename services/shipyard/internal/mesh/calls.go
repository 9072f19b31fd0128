package mesh

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/knowledgev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// The services, as shipyard serve names them.
const (
	Registry    = "registry"
	Bundler     = "bundler"
	GateWorker  = "gate-worker"
	TwinPool    = "twin-pool"
	ModelRouter = "model-router"
	Runner      = "runner"
	Knowledge   = "knowledge"
	Gateway     = "mcp-gateway"
	Dashboard   = "dashboard"
	Front       = "front"
)

// Services lists them.
var Services = []string{Registry, Bundler, GateWorker, TwinPool, ModelRouter, Runner, Knowledge, Gateway, Dashboard, Front}

// serviceOf goes by the protobuf package.
func serviceOf(method string) string {
	switch name, _, _ := strings.Cut(strings.TrimPrefix(method, "/shipyard."), "."); name {
	case "twin":
		return TwinPool
	case "model":
		return ModelRouter
	default:
		return name
	}
}

// keyOf is equal for requests that need the state of one replica, and empty where any will do.
func keyOf(request any) string {
	switch r := request.(type) {
	case *twinv1.LeaseRequest:
		if pinned := r.GetOpen().GetTwins(); pinned != "" {
			return pinned
		}
		return keyOf(r.GetOpen())
	case interface{ GetDatabase() *twinv1.Database }:
		encoded, _ := blobs.Encode(r.GetDatabase()) // If it cannot be encoded, it cannot be sent.
		return blobs.Digest(encoded)
	case *knowledgev1.IngestRequest:
		return r.GetProject()
	case *knowledgev1.SearchRequest:
		return r.GetProject()
	}
	return ""
}

// keyedStreams are those whose first message has a key.
var keyedStreams = map[string]bool{
	twinv1.TwinPoolService_Lease_FullMethodName:        true,
	knowledgev1.KnowledgeService_Ingest_FullMethodName: true,
}

func idempotent(method string) bool {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method[1:], "/", ".")))
	if described, ok := found.(protoreflect.MethodDescriptor); ok {
		options, _ := described.Options().(*descriptorpb.MethodOptions)
		return options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	return false
}

// answered is a trailer that tells a service's own error from a connection that was lost.
const answered = "shipyard-answered"

func markAnswered(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	if err != nil {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(answered, "1")) // It fails only if the caller has gone.
	}
	return response, err
}

// turnOf counts by method, so that a run of different calls cannot pin each to one replica.
func (m *Mesh) turnOf(method string) uint64 {
	turns, ok := m.turns.Load(method)
	if !ok {
		turns, _ = m.turns.LoadOrStore(method, &atomic.Uint64{})
	}
	return turns.(*atomic.Uint64).Add(1)
}

// Invoke calls a replica of the method's service. It tries another if the call was never sent, or may be repeated.
func (m *Mesh) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	service := serviceOf(method)
	var last error
	err := m.await(ctx, service, keyOf(request), m.turnOf(method), func(replica *registryv1.Replica) error {
		conn := m.connected(replica)
		if conn == nil {
			return errLater
		}
		var reached peer.Peer
		var trailer metadata.MD
		last = conn.Invoke(
			ctx,
			method,
			request,
			response,
			append(options[:len(options):len(options)], grpc.Peer(&reached), grpc.Trailer(&trailer))...)
		switch {
		case status.Code(last) != codes.Unavailable:
		case reached.Addr == nil, len(trailer[answered]) == 0 && idempotent(method):
			return errLater
		case service == Registry && idempotent(method): // Its Postgres may be restarting.
			time.Sleep(10 * lookEvery)
			return errLater
		}
		return last
	})
	if status.Code(err) == codes.Unavailable && last != nil {
		return last
	}
	return err
}

// NewStream opens a stream to a replica of the method's service.
func (m *Mesh) NewStream(
	ctx context.Context,
	desc *grpc.StreamDesc,
	method string,
	options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	open := func(key string) (stream grpc.ClientStream, err error) {
		err = m.await(ctx, serviceOf(method), key, m.turnOf(method), func(replica *registryv1.Replica) (err error) {
			conn := m.connected(replica)
			if conn != nil {
				stream, err = conn.NewStream(ctx, desc, method, options...)
			}
			if conn == nil || status.Code(err) == codes.Unavailable {
				return errLater
			}
			return err
		})
		return stream, err
	}
	if keyedStreams[method] {
		return &keyedStream{open: open}, nil
	}
	return open("")
}

// A keyedStream opens with its first message, which is always the first use of it.
type keyedStream struct {
	grpc.ClientStream
	open func(key string) (grpc.ClientStream, error)
}

func (s *keyedStream) SendMsg(message any) (err error) {
	if s.ClientStream == nil {
		if s.ClientStream, err = s.open(keyOf(message)); err != nil {
			return err
		}
	}
	return s.ClientStream.SendMsg(message)
}
