package modelapi

import (
	"crypto/rand"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// readMessages reads Anthropic's protocol.
func readMessages(r *Request, body gjson.Result) {
	r.loseOthers(
		body,
		"model stream thread metadata service_tier cache_control system messages tools temperature top_p max_tokens",
	)
	r.sample(body.Get("temperature"), body.Get("top_p"), gjson.Result{}, body.Get("max_tokens"))
	r.demand(body, "output_config", "output_format", "tool_choice")
	r.Tools = r.resume(body.Get("thread.previous_message_id").Str)
	if text := r.text(body.Get("system")); text != "" {
		r.say(system, text)
	}
	for i, message := range body.Get("messages").Array() {
		for j, block := range message.Get("content").Array() {
			switch block.Get("type").Str {
			case "tool_use":
				r.call(block.Get("id").Str, block.Get("name").Str, arguments(block.Get("input")))
			case "tool_result":
				path := fmt.Sprintf("messages.%d.content.%d.content", i, j)
				r.result(block.Get("tool_use_id").Str, r.text(block.Get("content")), path, block.Get("is_error").Bool())
			case "tool_addition":
				if r.lose("tool_addition"); block.Get("tool.definition").Exists() {
					r.offerAnthropic(block.Get("tool.definition"))
				}
			case "thinking", "redacted_thinking": // Only the model that made it can read it.
			default:
				r.current(r.roleOf(message)).Text += r.text(block)
			}
		}
	}
	for _, tool := range body.Get("tools").Array() {
		r.offerAnthropic(tool)
	}
	r.refuseTool(body.Get("mcp_servers.0").Exists(), "mcp")
}

func (r *Request) offerAnthropic(tool gjson.Result) {
	r.refuseTool(!tool.Get("input_schema").Exists(), tool.Get("type").Str)
	r.offer(tool, "input_schema")
}

func writeMessages(r *Request, reply *modelv1.Message, usage *modelv1.Usage) (any, []object) {
	tokens, stop := object{"input_tokens": usage.GetInputTokens(), "output_tokens": usage.GetOutputTokens()}, "end_turn"
	begun := object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": r.name(),
		"content": []any{}, "stop_reason": nil, "stop_sequence": nil, "usage": tokens,
	}
	var content []object
	events := []object{{"type": "message_start", "message": begun}}
	add := func(block, empty, delta object) {
		events = append(events,
			object{"type": "content_block_start", "index": len(content), "content_block": empty},
			object{"type": "content_block_delta", "index": len(content), "delta": delta},
			object{"type": "content_block_stop", "index": len(content)})
		content = append(content, block)
	}
	if text := reply.GetText(); text != "" || len(reply.GetCalls()) == 0 {
		block := object{"type": "text", "text": text}
		add(block, with(block, "text", ""), with(block, "type", "text_delta"))
	}
	for _, call := range reply.GetCalls() {
		block := object{"type": "tool_use", "id": call.GetId(), "name": call.GetTool(), "input": objectOf(call.GetArguments())}
		add(block, with(block, "input", object{}), object{"type": "input_json_delta", "partial_json": exact.String(block["input"])})
		stop = "tool_use"
	}
	return with(begun, "content", content, "stop_reason", stop), append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": stop, "stop_sequence": nil}, "usage": tokens},
		object{"type": "message_stop"})
}
