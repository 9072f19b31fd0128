package openai

import (
	"context"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

var paths = map[modelv1.Protocol]string{
	modelv1.Protocol_PROTOCOL_CHAT_COMPLETIONS: "chat/completions",
	modelv1.Protocol_PROTOCOL_RESPONSES:        "responses",
	modelv1.Protocol_PROTOCOL_EMBEDDINGS:       "embeddings",
}

// usageChunk has no choices, which a client that did not ask for it may not expect.
var usageChunk = lazy.Regexp(`(?m)^data:.*"choices": ?\[\].*"prompt_tokens".*\s*`)

// Speaks implements provider.Forwarder.
func (p *Provider) Speaks(protocol modelv1.Protocol) bool { return paths[protocol] != "" }

// Forward implements provider.Forwarder.
func (p *Provider) Forward(ctx context.Context, model string, req *modelv1.Original, limit int64) (*provider.Reply, error) {
	body := exact.Set(string(req.GetBody()), "model", exact.String(model))
	limitField, join, decode, hideUsage := p.limitFieldOf(model), joinChunks, decodeReply, false
	switch req.GetProtocol() {
	case modelv1.Protocol_PROTOCOL_RESPONSES:
		limitField, join, decode = "max_output_tokens", lastResponse, responseDecoder(max(limit, req.GetMaxTokens()))
	case modelv1.Protocol_PROTOCOL_EMBEDDINGS:
		decode = decodeEmbeddingUsage
	default:
		const includeUsage = "stream_options.include_usage"
		if hideUsage = req.GetStream() && !gjson.Get(body, includeUsage).Bool(); hideUsage {
			body = exact.Set(body, includeUsage, "true") // A stream has no cost without it.
		}
	}
	if limit > 0 {
		body = exact.Set(body, limitField, strconv.FormatInt(limit, 10))
	}
	res, err := p.api.Forward(ctx, p.address(paths[req.GetProtocol()]), req.GetHeaders(), body)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, model)
	}
	reply, err := res.Decode(req, join, decode)
	if err == nil && req.GetProtocol() == modelv1.Protocol_PROTOCOL_RESPONSES {
		return p.checkContext(ctx, res, reply)
	}
	if err == nil && hideUsage && reply.Original != nil {
		reply.Original = usageChunk().ReplaceAll(reply.Original, nil)
	}
	return reply, err
}

func decodeEmbeddingUsage(body []byte) (*provider.Reply, error) {
	if !gjson.ValidBytes(body) || !gjson.GetBytes(body, "data.0.embedding").Exists() {
		return nil, provider.Fail(provider.Transient, "the reply has no embeddings: %s", body)
	}
	usage := &provider.Usage{InputTokens: max(0, gjson.GetBytes(body, "usage.prompt_tokens").Int())}
	return &provider.Reply{Message: &modelv1.Message{}, Usage: usage}, nil
}
