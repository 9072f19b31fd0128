// Package modelrouter is the one way out to language models. It returns a whole assistant message
// or an error, never part of one, and it owns retries, fallback, limits and spend.
package modelrouter

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/agent/thinking"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/dummy"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/ledger"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/retry"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/wire"
)

// Router implements modelv1.ModelRouterServiceServer.
type Router struct {
	modelv1.UnimplementedModelRouterServiceServer

	backends                           map[string]*backend
	retrier                            *retry.Retrier
	ledger                             *ledger.Ledger
	requestsPerMinute, tokensPerMinute map[string]int
	// startsPlainly has a bool for each habit that has given a reply.
	startsPlainly sync.Map
}

// New starts nothing and contacts nothing. A provider that lacks a setting fails when it is called.
func New(cfg Config) *Router {
	r := &Router{
		backends:          map[string]*backend{},
		retrier:           retry.New(cmp.Or(cfg.RetryDelay, defaultRetryDelay)),
		requestsPerMinute: cfg.RequestsPerMinute,
		tokensPerMinute:   cfg.TokensPerMinute,
	}
	for name, build := range providers {
		r.backends[name] = build(cfg)
	}
	budget := *cmp.Or(cfg.BudgetNanoUSD, new(int64(defaultBudget)))
	if cfg.PostgresURL != "" {
		r.ledger = ledger.New(ledger.NewPostgres(cfg.PostgresURL), budget)
	} else if cfg.Home != "" {
		r.ledger = ledger.New(ledger.NewFile(cfg.Home), budget)
	}
	return r
}

// Close releases what calls have opened. Call it once they have ended.
func (r *Router) Close() {
	if r.ledger != nil {
		r.ledger.Close()
	}
	for _, b := range r.backends {
		if b.client != nil {
			b.client.CloseIdleConnections()
		}
	}
}

// Chat returns the next message of the first model in the chain that can give one. It leaves req unchanged.
func (r *Router) Chat(ctx context.Context, req *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	return r.chat(ctx, req, nil)
}

// chat sends the text ahead if send is set.
func (r *Router) chat(ctx context.Context, req *modelv1.ChatRequest, send func(*modelv1.Token)) (*modelv1.ChatResponse, error) {
	chain := append([]*modelv1.Fallback{{Model: req.GetModel(), Price: req.GetPrice()}}, req.GetFallbacks()...)
	usage := &modelv1.Usage{}
	var causes []string
	code := codes.FailedPrecondition
	for _, model := range chain {
		traced, end := startSpan(ctx, "chat", model.GetModel(), usage)
		reply, failure := r.ask(traced, model, req, usage, send)
		if end(failure != nil); failure == nil {
			return &modelv1.ChatResponse{Message: reply.Message, Original: reply.Original, Usage: usage, Model: model.GetModel()}, nil
		}
		if ctx.Err() != nil {
			return nil, withUsage(status.FromContextError(ctx.Err()), usage)
		}
		causes = append(causes, failure.Cause)
		switch failure.Kind {
		case provider.Transient:
			code = codes.Unavailable // If any model may come back, waiting can help.
		case provider.CutOff:
			code = codes.OutOfRange
		}
		if failure.Kind != provider.Transient && failure.Kind != provider.Quota {
			break
		}
	}
	return nil, withUsage(status.New(code, strings.Join(causes, "; then ")), usage)
}

// GetSpend says how much of the day's budget is gone.
func (r *Router) GetSpend(context.Context, *modelv1.GetSpendRequest) (*modelv1.GetSpendResponse, error) {
	if r.ledger == nil {
		return &modelv1.GetSpendResponse{}, nil
	}
	spent, budget, err := r.ledger.Spend()
	return &modelv1.GetSpendResponse{Spend: &modelv1.Spend{SpentNanoUsd: spent, CapNanoUsd: budget}}, err
}

// ask gives one model all its tries, and adds what they cost to usage.
func (r *Router) ask(
	ctx context.Context,
	model *modelv1.Fallback,
	req *modelv1.ChatRequest,
	usage *modelv1.Usage,
	send func(*modelv1.Token),
) (*provider.Reply, *provider.Failure) {
	name := model.GetModel()
	providerName, bareName, err := modelname.Parse(name)
	if err != nil {
		return nil, provider.Fail(provider.Permanent, "%v", err)
	}
	if providerName == modelname.Dummy {
		message, err := dummy.Next(bareName, req)
		if err != nil {
			return nil, refuse(name, err)
		}
		wire.Decode(message, nil, req.GetMessages())
		return &provider.Reply{Message: message}, nil
	}
	call, err := r.prepareChat(providerName, name, model.GetPrice(), req)
	if err != nil {
		return nil, refuse(name, err)
	}
	if send != nil && req.GetOriginal() == nil {
		r.streamed(call, send)
	}
	reply, err := r.persist(ctx, call, usage)
	if err != nil {
		cause := fmt.Sprintf("model %s at %s: %s", name, call.backend.address, call.backend.describe(err))
		return nil, &provider.Failure{Kind: failureOf(err).Kind, Cause: cause}
	}
	if reply.Original != nil {
		wire.Read(reply.Message)
		return reply, nil
	}
	r.learnHabit(call, reply.Message.GetText())
	reply.Message.Text = thinking.Strip(reply.Message.GetText())
	wire.Decode(reply.Message, call.names, req.GetMessages())
	wire.Sign(reply.Message, name)
	return reply, nil
}

// refuse is the failure of a request that reached no provider.
func refuse(model string, err error) *provider.Failure {
	return provider.Fail(provider.Permanent, "model %s: %v", model, err)
}

// withUsage adds what was paid for before an error, as a detail of its status.
func withUsage(st *status.Status, usage *modelv1.Usage) error {
	if usage.InputTokens+usage.OutputTokens+usage.CostNanoUsd > 0 {
		if detailed, err := st.WithDetails(usage); err == nil {
			st = detailed
		}
	}
	return st.Err()
}
