// Package modelrouter is the one way out to language models. It returns a whole assistant message
// or an error, never part of one, and it owns retries, limits on concurrency and cost.
package modelrouter

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/dummy"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/retry"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/wire"
)

// Router implements modelv1.ModelRouterServiceServer.
type Router struct {
	modelv1.UnimplementedModelRouterServiceServer

	backends map[string]*backend
	retrier  *retry.Retrier
}

// New starts nothing and contacts nothing. A provider that lacks a setting fails when it is called.
func New(cfg Config) *Router {
	return &Router{backends: newBackends(cfg), retrier: retry.New(cmp.Or(cfg.RetryDelay, defaultRetryDelay))}
}

// Close releases what calls have opened. Call it once they have ended.
func (r *Router) Close() {}

// Chat returns the model's next message. It leaves req unchanged.
func (r *Router) Chat(ctx context.Context, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	providerName, model, err := modelname.Parse(req.GetModel())
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	if providerName == modelname.Dummy {
		return play(model, req)
	}
	return r.ask(ctx, r.backends[providerName], model, req)
}

func play(name string, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	message, err := dummy.Next(name, req)
	if err != nil {
		return nil, refuse(req, err)
	}
	wire.Decode(message, nil, req.GetMessages())
	return &modelv1.ChatResponse{Message: message, Usage: &modelv1.Usage{}}, nil
}

func (r *Router) ask(ctx context.Context, b *backend, model string, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	price, priceErr := parseRates(req.GetPrice())
	encoded, names, encodeErr := wire.Encode(model, req)
	if err := cmp.Or(b.unusable, priceErr, encodeErr); err != nil {
		return nil, refuse(req, err)
	}
	var res *modelv1.ChatResponse
	err := r.retrier.Do(ctx, req.GetModel(), func() (err error) {
		res, err = b.try(ctx, encoded)
		return err
	})
	switch {
	case err == nil:
		wire.Decode(res.Message, names, req.GetMessages())
		res.Usage = charge(res.Usage, price, b.free)
		return res, nil
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	return nil, failed(req, b, price, err)
}

// refuse is the error for a request that reached no provider.
func refuse(req *modelv1.ChatRequest, err error) error {
	return status.Errorf(codes.FailedPrecondition, "model %s: %v", req.GetModel(), err)
}

var failureCodes = map[provider.Kind]codes.Code{
	provider.Transient: codes.Unavailable,
	provider.CutOff:    codes.OutOfRange,
	provider.Permanent: codes.FailedPrecondition,
}

// failed is the error for a provider's failure. A cut-off reply is paid for, so its Usage goes
// along as a detail of the status.
func failed(req *modelv1.ChatRequest, b *backend, price *rates, err error) error {
	failure, ok := errors.AsType[*provider.Failure](err)
	if !ok {
		failure = &provider.Failure{Kind: provider.Transient}
	}
	st := status.Newf(failureCodes[failure.Kind], "model %s at %s: %s", req.GetModel(), b.address, b.describe(err))
	if failure.Usage != nil {
		if detailed, err := st.WithDetails(charge(failure.Usage, price, b.free)); err == nil {
			st = detailed
		}
	}
	return st.Err()
}
