package modelrouter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/ledger"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/retry"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/slots"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/wire"
)

const (
	statusEdgeTimeout = 524 // Cloudflare's, in front of several providers.
	statusOverloaded  = 529 // Anthropic's.
)

// A modelCall is a request made ready for one model.
type modelCall struct {
	backend *backend
	request *modelv1.ChatRequest
	ask     func(context.Context) (*provider.Reply, error)
	names   wire.Names
	rates   rates
	// guessed means that rates are the cautious ones.
	guessed bool
	paid    bool
	// ledger is nil for a free call under no rate limit.
	ledger *ledger.Ledger
	claim  ledger.Claim
}

func (r *Router) prepare(providerName, model string, price *modelv1.Price, req *modelv1.ChatRequest) (*modelCall, error) {
	c := &modelCall{backend: r.backends[providerName]}
	var priceErr, encodeErr error
	if price != nil {
		c.rates, priceErr = parseRates(price)
	} else if !c.backend.free {
		c.rates, c.guessed = cautiousRates, true
	}
	c.request, c.names, encodeErr = wire.Encode(model, req)
	if err := cmp.Or(c.backend.unusable, priceErr, encodeErr); err != nil {
		return nil, err
	}
	c.ask = func(ctx context.Context) (*provider.Reply, error) {
		return c.backend.provider.Chat(ctx, c.request, nil)
	}
	c.paid = !c.backend.free && !c.rates.free()
	c.claim = ledger.Claim{Model: model, Limits: r.limits(providerName, model), Patience: retry.MaxRetryAfter}
	if !c.paid && len(c.claim.Limits) == 0 {
		return c, nil
	}
	if c.ledger = r.ledger; c.ledger == nil {
		return nil, errors.New("the router has neither a home nor a database for its spend ledger")
	}
	worst := c.rates.worstCase(c.request, c.backend.chargesCacheWrites)
	c.claim.Tokens = worst.InputTokens + worst.OutputTokens
	if c.paid {
		c.claim.Cost = c.rates.cost(worst)
		c.request.Sampling = cmp.Or(proto.CloneOf(c.request.GetSampling()), &modelv1.Sampling{})
		c.request.Sampling.MaxTokens = &worst.OutputTokens // What makes the bound true.
	}
	return c, nil
}

func (r *Router) limits(scopes ...string) (limits []ledger.Limit) {
	for _, scope := range scopes {
		if n := r.requestsPerMinute[scope]; n > 0 {
			limits = append(limits, ledger.Limit{Scope: scope, PerMinute: n})
		}
		if n := r.tokensPerMinute[scope]; n > 0 {
			limits = append(limits, ledger.Limit{Scope: scope, PerMinute: n, OnTokens: true})
		}
	}
	return limits
}

// persist gives a call all its tries.
func (r *Router) persist(ctx context.Context, c *modelCall, total *modelv1.Usage) (reply *provider.Reply, err error) {
	err = r.retrier.Do(ctx, c.claim.Model, func() (err error) {
		reply, err = c.try(ctx, total)
		return err
	})
	return reply, err
}

// try asks the provider once, and adds what that cost to total.
func (c *modelCall) try(ctx context.Context, total *modelv1.Usage) (*provider.Reply, error) {
	slot, hold, err := c.admit(ctx)
	if err != nil {
		return nil, err
	}
	reply, connected, err := c.backend.send(ctx, c.ask)
	failure := failureOf(err)
	usage := failure.Usage
	if err == nil {
		usage = reply.Usage
	}
	used := c.bill(total, usage, connected && mayBeBilled(failure.Status))
	if failure.Status == http.StatusTooManyRequests {
		used.Pause = failure.RetryAfter
	}
	if hold != nil {
		if err := c.ledger.Settle(hold, used); err != nil {
			slog.Warn("a model call stays charged at its upper bound", "model", c.claim.Model, "error", err)
		}
	}
	if err != nil {
		slot.Release(loadShownBy(failure))
		return nil, err
	}
	slot.Release(slots.Answered)
	return reply, nil
}

// admit holds no money while it waits for a slot, and no slot while it waits for the ledger.
func (c *modelCall) admit(ctx context.Context) (slots.Slot, *ledger.Hold, error) {
	for {
		slot, err := c.backend.slots.Acquire(ctx)
		if err != nil || c.ledger == nil {
			return slot, nil, err
		}
		hold, wait, err := c.ledger.Reserve(c.claim)
		if hold != nil {
			return slot, hold, nil
		}
		slot.Release(slots.Unknown)
		if _, ok := errors.AsType[*ledger.CapError](err); ok {
			err = provider.Fail(provider.Quota, "%v", err)
		} else if paused, ok := errors.AsType[*ledger.PausedError](err); ok {
			err = &provider.Failure{Kind: provider.Transient, Cause: paused.Error(), RetryAfter: paused.For}
		} else if err == nil {
			err = wait.Sleep(ctx)
		}
		if err != nil {
			return slots.Slot{}, nil, err
		}
	}
}

// bill charges the whole claim for a try that may have been billed and whose tokens are not known.
func (c *modelCall) bill(total *modelv1.Usage, usage *provider.Usage, mayBeBilled bool) (used ledger.Used) {
	if usage != nil && (usage.InputTokens > 0 || !c.paid) { // Some gateways report zeros for everything.
		usage.CachedInputTokens = min(usage.CachedInputTokens, usage.InputTokens)
		used = ledger.Used{Cost: c.rates.cost(*usage), Tokens: usage.InputTokens + usage.OutputTokens}
		total.InputTokens += usage.InputTokens
		total.CachedInputTokens += usage.CachedInputTokens
		total.OutputTokens += usage.OutputTokens
		total.Unpriced = total.Unpriced || c.guessed
	} else if mayBeBilled {
		used = ledger.Used{Cost: c.claim.Cost, Tokens: c.claim.Tokens}
		total.Unpriced = total.Unpriced || c.paid
	}
	total.CostNanoUsd = min(total.CostNanoUsd+used.Cost, ledger.MaxAmount)
	if !c.paid {
		used.Cost = 0
	}
	return used
}

// mayBeBilled is false for an error status, unless a gateway gave up on a model that may have gone on.
func mayBeBilled(status int) bool {
	return status <= http.StatusOK || status == http.StatusGatewayTimeout || status == statusEdgeTimeout
}

func loadShownBy(failure *provider.Failure) slots.Outcome {
	switch failure.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, statusOverloaded:
		if failure.Kind == provider.Transient {
			return slots.Overloaded
		}
	}
	return slots.Unknown
}

func failureOf(err error) *provider.Failure {
	if failure, ok := errors.AsType[*provider.Failure](err); ok {
		return failure
	}
	return &provider.Failure{Kind: provider.Transient}
}
