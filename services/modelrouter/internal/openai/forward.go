package openai

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

var paths = map[modelv1.Protocol]string{
	modelv1.Protocol_PROTOCOL_CHAT_COMPLETIONS: "chat/completions",
	modelv1.Protocol_PROTOCOL_RESPONSES:        "responses",
	modelv1.Protocol_PROTOCOL_EMBEDDINGS:       "embeddings",
}

// usageChunk has no choices, which a client that did not ask for it may not expect.
var usageChunk = regexp.MustCompile(`(?m)^data:.*"choices": ?\[\].*"prompt_tokens".*\s*`)

// Speaks implements provider.Forwarder.
func (p *Provider) Speaks(protocol modelv1.Protocol) bool { return paths[protocol] != "" }

// Forward implements provider.Forwarder.
func (p *Provider) Forward(ctx context.Context, model string, req *modelv1.Original, limit int64) (*provider.Reply, error) {
	body := exact.Set(string(req.GetBody()), "model", exact.String(model))
	limitField, join, decode, hideUsage := p.limitFieldOf(model), joinChunks, decodeReply, false
	switch req.GetProtocol() {
	case modelv1.Protocol_PROTOCOL_RESPONSES:
		limitField, join, decode = "max_output_tokens", lastResponse, decodeResponse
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
	res, err := p.api.Forward(ctx, p.api.Base.JoinPath(paths[req.GetProtocol()]), req.GetHeaders(), body)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return p.explain(res, model)
	}
	reply, err := res.Decode(req, join, decode)
	if err == nil && hideUsage && reply.Original != nil {
		reply.Original = usageChunk.ReplaceAll(reply.Original, nil)
	}
	return reply, err
}

func joinChunks(chunks []gjson.Result) string {
	type call struct {
		id, name  string
		arguments strings.Builder
	}
	var content, refusal strings.Builder
	calls, finish, usage := map[int64]*call{}, "", "null"
	for _, chunk := range chunks {
		if u := chunk.Get("usage"); u.IsObject() {
			usage = u.Raw
		}
		choice := chunk.Get("choices.0")
		if choice.Get("index").Int() != 0 {
			continue
		}
		finish = cmp.Or(choice.Get("finish_reason").Str, finish)
		content.WriteString(choice.Get("delta.content").Str)
		refusal.WriteString(choice.Get("delta.refusal").Str)
		for _, part := range choice.Get("delta.tool_calls").Array() {
			index, id := part.Get("index").Int(), part.Get("id").Str
			if c := calls[index]; c != nil && id != "" && c.id != "" && id != c.id {
				calls[int64(-1000+len(calls))], calls[index] = c, nil // Some servers give every call one index.
			}
			c := cmp.Or(calls[index], &call{})
			c.id, c.name, calls[index] = cmp.Or(c.id, id), cmp.Or(c.name, part.Get("function.name").Str), c
			c.arguments.WriteString(part.Get("function.arguments").Str)
		}
	}
	type object = map[string]any
	var listed []object
	for _, index := range slices.Sorted(maps.Keys(calls)) {
		c := calls[index]
		listed = append(listed, object{"id": c.id, "function": object{"name": c.name, "arguments": c.arguments.String()}})
	}
	message := object{"content": content.String(), "refusal": refusal.String(), "tool_calls": listed}
	return exact.Set(exact.String(object{"choices": []object{{"finish_reason": finish, "message": message}}}), "usage", usage)
}

func decodeEmbeddingUsage(body []byte) (*provider.Reply, error) {
	if !gjson.ValidBytes(body) || !gjson.GetBytes(body, "data.0.embedding").Exists() {
		return nil, provider.Fail(provider.Transient, "the reply has no embeddings: %s", body)
	}
	usage := &provider.Usage{InputTokens: max(0, gjson.GetBytes(body, "usage.prompt_tokens").Int())}
	return &provider.Reply{Message: &modelv1.Message{}, Usage: usage}, nil
}
