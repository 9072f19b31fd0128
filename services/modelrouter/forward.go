package modelrouter

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// prepareChat forwards an external agent's request to a provider that speaks its protocol. For any other
// it is translated, unless that would leave something out.
func (r *Router) prepareChat(providerName, model string, price *modelv1.Price, req *modelv1.ChatRequest) (*modelCall, error) {
	original, b := req.GetOriginal(), r.backends[providerName]
	forwarder, forwards := b.provider.(provider.Forwarder)
	if !forwards || !forwarder.Speaks(original.GetProtocol()) {
		if lost := original.GetUntranslatable(); len(lost) > 0 && b.unusable == nil {
			return nil, fmt.Errorf("the agent's request to %s cannot be put to %s without losing %s; "+
				"use a model of the provider that the agent is written for", original.GetPath(), providerName, strings.Join(lost, ", "))
		}
		return r.prepare(providerName, model, price, req)
	}
	// It is priced and limited as one message. The size counts the part of the conversation that only the provider holds.
	sized := &modelv1.ChatRequest{
		Messages: []*modelv1.Message{{Text: strings.Repeat(" ", proto.Size(req))}},
		Sampling: &modelv1.Sampling{MaxTokens: new(cmp.Or(original.GetMaxTokens(), req.GetSampling().GetMaxTokens()))},
	}
	call, err := r.prepare(providerName, model, price, sized)
	if err != nil {
		return nil, err
	}
	var limit int64
	// The spend cap holds only if a reply has an end. On Responses, a local server's own limit would cut it unseen.
	if (call.paid || original.GetProtocol() == modelv1.Protocol_PROTOCOL_RESPONSES) && original.GetMaxTokens() == 0 {
		limit = cmp.Or(call.request.GetSampling().GetMaxTokens(), provider.DefaultMaxTokens)
	}
	call.ask = func(ctx context.Context) (*provider.Reply, error) {
		return forwarder.Forward(ctx, call.request.GetModel(), original, limit)
	}
	return call, nil
}
