package anthropic

import (
	"context"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// Speaks implements provider.Forwarder.
func (p *Provider) Speaks(protocol modelv1.Protocol) bool {
	return protocol == modelv1.Protocol_PROTOCOL_MESSAGES
}

// Forward implements provider.Forwarder. It adds no limit, since the API refuses a request without one.
func (p *Provider) Forward(ctx context.Context, model string, req *modelv1.Original, _ int64) (*provider.Reply, error) {
	body := exact.Set(string(req.GetBody()), "model", exact.String(model))
	res, err := p.api.Forward(ctx, p.api.Base.JoinPath("v1/messages"), req.GetHeaders(), body)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		return nil, explain(res)
	}
	return res.Decode(req, joinEvents, decodeReply)
}

// joinEvents gives nothing for a stream that does not reach its end.
func joinEvents(events []gjson.Result) string {
	var message string
	var order []int64
	blocks, deltas := map[int64]gjson.Result{}, map[int64][]gjson.Result{}
	for _, event := range events {
		switch index := event.Get("index").Int(); event.Get("type").Str {
		case "message_start":
			message = event.Get("message").Raw
		case "content_block_start":
			order, blocks[index] = append(order, index), event.Get("content_block")
		case "content_block_delta":
			deltas[index] = append(deltas[index], event.Get("delta"))
		case "message_delta":
			message = exact.Set(message, "stop_reason", exact.String(event.Get("delta.stop_reason").Str))
			if details := event.Get("delta.stop_details"); details.Exists() {
				message = exact.Set(message, "stop_details", details.Raw)
			}
			for name, count := range event.Get("usage").Map() {
				if count.Type == gjson.Number {
					message = exact.Set(message, "usage."+name, count.Raw)
				}
			}
		case "message_stop":
			content := make([]string, len(order))
			for i, index := range order {
				content[i] = joinBlock(blocks[index], deltas[index])
			}
			return exact.Set(message, "content", "["+strings.Join(content, ",")+"]")
		}
	}
	return ""
}

func joinBlock(start gjson.Result, deltas []gjson.Result) string {
	grown := func(field string) string {
		var text strings.Builder
		text.WriteString(start.Get(field).Str)
		for _, delta := range deltas {
			text.WriteString(delta.Get(field).Str)
		}
		return text.String()
	}
	block := start.Raw
	for _, field := range []string{"text", "thinking", "signature"} {
		if text := grown(field); text != "" {
			block = exact.Set(block, field, exact.String(text))
		}
	}
	switch input := grown("partial_json"); {
	case input == "":
		return block
	case !gjson.Valid(input):
		return exact.Set(block, "input", exact.String(input))
	default:
		return exact.Set(block, "input", input)
	}
}
