package modelrouter

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Quote says what a call would count against the spend cap, and makes none.
func (r *Router) Quote(_ context.Context, req *modelv1.QuoteRequest) (*modelv1.QuoteResponse, error) {
	call := r.paidCall(req.GetRequest())
	if call == nil {
		return &modelv1.QuoteResponse{}, nil
	}
	quote := &modelv1.QuoteResponse{CostNanoUsd: call.claim.Cost, Unpriced: call.guessed}
	if tokens := req.GetTokens(); tokens != nil {
		quote.CostNanoUsd = call.rates.cost(provider.Usage{
			InputTokens: tokens.GetInputTokens(), OutputTokens: tokens.GetOutputTokens(),
		})
	}
	return quote, nil
}

// paidCall is nil for a request that is free, or that would reach no provider.
func (r *Router) paidCall(req *modelv1.ChatRequest) *modelCall {
	providerName, _, err := modelname.Parse(req.GetModel())
	if err != nil || providerName == modelname.Dummy {
		return nil
	}
	if call, err := r.prepareChat(providerName, req.GetModel(), req.GetPrice(), req); err == nil && call.paid {
		return call
	}
	return nil
}
