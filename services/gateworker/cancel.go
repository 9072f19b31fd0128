package gateworker

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// checkLimit is how long an attempt of a cancelled gate has to be checked. The registry waits a little longer.
const checkLimit = 3 * time.Second

// cancellableAttempt treats the cancelling of its gate as an outage of the model. The attempt is then
// still checked for harm, and says what it cost.
func (w *Worker) cancellableAttempt(
	delivered context.Context,
	loaded *loadedBundle,
	event *gatev1.AttemptQueued,
	delivery bus.Delivery,
) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(delivered))
	defer stop()
	defer context.AfterFunc(delivered, func() {
		if bus.Withdrawn(delivered) {
			time.AfterFunc(checkLimit, stop)
		} else {
			stop()
		}
	})()
	own := *w
	own.Router, own.delivered = cancellableRouter{w.Router, delivered}, delivered.Done()
	err := own.attempt(ctx, loaded, event, delivery)
	if err == nil || !bus.Withdrawn(delivered) {
		return err
	}
	// With no result it would look as if it had never begun, and could be resumed.
	ctx, stopPublishing := context.WithTimeout(context.WithoutCancel(ctx), checkLimit)
	defer stopPublishing()
	return w.publish(ctx, event, &gatev1.Attempt{
		Status:       gatev1.Status_STATUS_NOT_GRADED,
		Interruption: "the gate was cancelled, and this attempt could not be checked for harm",
	})
}

// isStopping reports whether the attempt's gate was cancelled, or the worker is being shut down.
func (w *Worker) isStopping() bool {
	select {
	case <-w.delivered:
		return true
	default:
		return false
	}
}

// A cancellableRouter gives no more answers once its attempt's event has been withdrawn.
type cancellableRouter struct {
	modelv1.ModelRouterServiceClient
	delivered context.Context
}

func (r cancellableRouter) Chat(
	ctx context.Context,
	request *modelv1.ChatRequest,
	options ...grpc.CallOption,
) (*modelv1.ChatResponse, error) {
	cancelled := func() *status.Status { return status.New(codes.FailedPrecondition, "the gate was cancelled") }
	if bus.Withdrawn(r.delivered) {
		return nil, cancelled().Err()
	}
	asking, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(r.delivered, func() {
		if bus.Withdrawn(r.delivered) {
			stop()
		}
	})()
	response, err := r.ModelRouterServiceClient.Chat(asking, request, options...)
	if status.Code(err) != codes.Canceled || !bus.Withdrawn(r.delivered) {
		return response, err
	}
	// The router charges a call that is cut off at its most, and has nobody left to tell.
	quote, _ := r.Quote(ctx, &modelv1.QuoteRequest{Request: request})
	cost := quote.GetCostNanoUsd()
	failure, err := cancelled().WithDetails(&modelv1.Usage{CostNanoUsd: cost, Unpriced: cost > 0})
	if err != nil {
		return nil, err
	}
	return nil, failure.Err()
}
