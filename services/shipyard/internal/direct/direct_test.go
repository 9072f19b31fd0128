package direct

import (
	"context"
	"errors"
	"io"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

type secret struct{}

// pool changes what it is sent, and keeps what it answers.
type pool struct {
	twinv1.UnimplementedTwinPoolServiceServer
	kept           *twinv1.PrepareResponse
	begun, release chan struct{}
}

func (p *pool) Prepare(ctx context.Context, request *twinv1.PrepareRequest) (*twinv1.PrepareResponse, error) {
	if request.Database.Collation = "changed"; ctx.Value(secret{}) != nil {
		return nil, errors.New("it has its caller's values")
	}
	return p.kept, nil
}

func (p *pool) Locate(context.Context, *twinv1.LocateRequest) (*twinv1.LocateResponse, error) {
	close(p.begun)
	<-p.release
	return &twinv1.LocateResponse{}, nil
}

func (p *pool) Lease(stream twinv1.TwinPoolService_LeaseServer) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		if err := stream.Send(
			&twinv1.LeaseResponse{Url: request.GetOpen().GetKey()},
		); err != nil ||
			request.GetOpen().GetKey() == "last" {
			return status.Error(codes.Aborted, "over")
		}
	}
}

func open(t *testing.T) (*Link, *pool, twinv1.TwinPoolServiceClient) {
	l := New(
		Options{
			Workers: 1,
			Stream: func(service any, s grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
				return handle(service, s)
			},
		},
	)
	p := &pool{kept: &twinv1.PrepareResponse{Catalog: &twinv1.Catalog{}}, begun: make(chan struct{}), release: make(chan struct{})}
	twinv1.RegisterTwinPoolServiceServer(l, p)
	l.Open()
	t.Cleanup(l.Close)
	return l, p, twinv1.NewTwinPoolServiceClient(l)
}

func TestTheTwoSidesShareNothing(t *testing.T) {
	_, p, client := open(t)
	request := &twinv1.PrepareRequest{Database: &twinv1.Database{}}
	response, err := client.Prepare(context.WithValue(t.Context(), secret{}, 1), request)
	if err != nil || request.GetDatabase().GetCollation() != "" || response.GetCatalog() == nil ||
		response.GetCatalog() == p.kept.GetCatalog() {
		t.Errorf("the request is %v, and the answer %v, %v", request, response, err)
	}
}

func TestACallerThatGivesUpDoesNotWait(t *testing.T) {
	_, p, client := open(t)
	defer close(p.release)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-p.begun; cancel() }()
	if _, err := client.Locate(ctx, &twinv1.LocateRequest{}); status.Code(err) != codes.Canceled {
		t.Errorf("it ended with %v", err)
	}
}

func TestAStreamGivesItsLastMessageAndThenItsStatus(t *testing.T) {
	l, _, client := open(t)
	say := func(stream twinv1.TwinPoolService_LeaseClient, key string) (string, error) {
		if err := stream.Send(&twinv1.LeaseRequest{Request: &twinv1.LeaseRequest_Open{Open: &twinv1.Open{Key: key}}}); err != nil &&
			!errors.Is(err, io.EOF) {
			return "", err
		}
		response, err := stream.Recv()
		return response.GetUrl(), err
	}
	for range 200 {
		stream, _ := client.Lease(t.Context())
		last, err := say(stream, "last")
		if _, ended := say(stream, "more"); last != "last" || err != nil || status.Code(ended) != codes.Aborted {
			t.Fatalf("it gave %q, %v and then %v", last, err, ended)
		}
	}
	stream, _ := client.Lease(t.Context())
	l.Close()
	_, cut := say(stream, "late")
	if _, refused := client.Lease(
		t.Context(),
	); status.Code(cut) != codes.Unavailable ||
		status.Code(refused) != codes.Unavailable {
		t.Errorf("after the link closed, a stream gave %v, and a new one %v", cut, refused)
	}
}
