package gateworker

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

type absentPool struct{ twinv1.TwinPoolServiceClient }

func (absentPool) Lease(context.Context, ...grpc.CallOption) (twinv1.TwinPoolService_LeaseClient, error) {
	return nil, status.Error(codes.Unavailable, "there is no pool")
}

func (absentPool) Prepare(context.Context, *twinv1.PrepareRequest, ...grpc.CallOption) (*twinv1.PrepareResponse, error) {
	return nil, status.Error(codes.Unavailable, "there is no pool")
}

type countingRouter struct {
	modelv1.ModelRouterServiceClient
	calls atomic.Int32
}

func (r *countingRouter) Chat(context.Context, *modelv1.ChatRequest, ...grpc.CallOption) (*modelv1.ChatResponse, error) {
	r.calls.Add(1)
	return &modelv1.ChatResponse{Message: &modelv1.Message{Text: "Hello."}}, nil
}

func TestAnOutageOfThePoolPaysForOneAnswer(t *testing.T) {
	k := &loadedBundle{
		bundle: &bundle.Bundle{Agents: []bundle.Agent{{Name: "a", Models: []bundle.Model{{Name: "openai/m"}}}}},
		suite:  &gatev1.Suite{Scenarios: []*gatev1.Scenario{{Agent: "a", Turns: []*gatev1.Turn{{User: "Hi"}}}}},
	}
	var err error
	if k.toolbox, err = toolcall.New(k.bundle); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		router := &countingRouter{}
		w := &Worker{Config: Config{Twins: twins.NewClient(absentPool{}, 1), Router: router}}
		for count := 1; count < bus.MaxDeliveries; count++ {
			if w.attempt(t.Context(), k, &gatev1.AttemptQueued{Model: "openai/m"}, bus.Delivery{Count: count}) == nil {
				t.Fatal("an attempt with no twin was not handed back")
			}
		}
		if synctest.Wait(); router.calls.Load() != 1 {
			t.Errorf("the model was asked %d times", router.calls.Load())
		}
	})
}
