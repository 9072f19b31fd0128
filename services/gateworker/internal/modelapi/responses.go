package modelapi

import (
	"crypto/rand"
	"fmt"
	"maps"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func readResponses(r *Request, body gjson.Result) {
	r.loseOthers(
		body,
		"input instructions tools temperature top_p max_output_tokens include previous_response_id"+openAIBookkeeping,
	)
	r.sample(body.Get("temperature"), body.Get("top_p"), gjson.Result{}, body.Get("max_output_tokens"))
	r.demand(body, "text", "tool_choice")
	for _, name := range []string{"background", "conversation", "prompt"} {
		r.refuseIf(given(name, body.Get(name)), name+", which leaves a part of the conversation at the provider")
	}
	if instructions := body.Get("instructions").Str; instructions != "" {
		r.say(system, instructions)
	}
	r.inputAt = len(r.Messages)
	r.resume(body.Get("previous_response_id").Str)
	for i, item := range body.Get("input").Array() {
		r.readItem(item, fmt.Sprintf("input.%d.output", i))
	}
	for _, tool := range body.Get("tools").Array() {
		r.refuseTool(tool.Get("type").Str != "function", tool.Get("type").Str)
		r.offer(tool, "parameters")
	}
}

func (r *Request) readItem(item gjson.Result, path string) {
	switch kind := item.Get("type").Str; {
	case item.Type == gjson.String:
		r.say(user, item.Str)
	case kind == "item_reference":
		earlier, known := r.history.items[item.Get("id").Str]
		if r.refuseIf(!known, "an item_reference from outside the attempt"); known {
			r.readItem(earlier, "")
		}
	case kind == "function_call":
		r.call(item.Get("call_id").Str, item.Get("name").Str, item.Get("arguments").Str)
	case kind == "function_call_output":
		r.result(item.Get("call_id").Str, r.text(item.Get("output")), path, false)
	case kind == "reasoning": // Only the model that made it can read it.
	case kind != "message" && kind != "":
		r.lose("an item of type " + kind)
	case r.roleOf(item) == assistant:
		r.current(assistant).Text += r.text(item.Get("content"))
	default:
		r.say(r.roleOf(item), r.text(item.Get("content")))
	}
}

// with copies an object, and sets pairs of keys and values.
func with(base object, pairs ...any) object {
	copied := maps.Clone(base)
	for i := 0; i < len(pairs); i += 2 {
		copied[pairs[i].(string)] = pairs[i+1]
	}
	return copied
}

func writeResponses(r *Request, reply *modelv1.Message, usage *modelv1.Usage) (any, []object) {
	begun := object{
		"id": "resp_" + rand.Text(), "object": "response", "created_at": time.Now().Unix(), "model": r.name(),
		"status": "in_progress", "output": []any{}, "parallel_tool_calls": true, "tool_choice": "auto", "tools": []any{},
	}
	var output, events []object
	emit := func(kind string, event object, pairs ...any) {
		events = append(events, with(event, append(pairs, "type", "response."+kind, "sequence_number", len(events))...))
	}
	emit("created", object{"response": begun})
	if text := reply.GetText(); text != "" || len(reply.GetCalls()) == 0 {
		part := object{"type": "output_text", "text": text, "annotations": []any{}}
		item := object{
			"id":      "msg_" + rand.Text(),
			"type":    "message",
			"role":    "assistant",
			"status":  "completed",
			"content": []any{part},
		}
		at := object{"item_id": item["id"], "output_index": 0, "content_index": 0}
		emit("output_item.added", at, "item", with(item, "status", "in_progress", "content", []any{}))
		emit("content_part.added", at, "part", with(part, "text", ""))
		emit("output_text.delta", at, "delta", text, "logprobs", []any{})
		emit("output_text.done", at, "text", text, "logprobs", []any{})
		emit("content_part.done", at, "part", part)
		emit("output_item.done", at, "item", item)
		output = append(output, item)
	}
	for _, call := range reply.GetCalls() {
		item := object{
			"id": "fc_" + rand.Text(), "type": "function_call", "status": "completed",
			"call_id": call.GetId(), "name": call.GetTool(), "arguments": call.GetArguments(),
		}
		at := object{"item_id": item["id"], "output_index": len(output)}
		emit("output_item.added", at, "item", with(item, "status", "in_progress", "arguments", ""))
		emit("function_call_arguments.delta", at, "delta", call.GetArguments())
		emit("function_call_arguments.done", at, "name", call.GetTool(), "arguments", call.GetArguments())
		emit("output_item.done", at, "item", item)
		output = append(output, item)
	}
	in, out := usage.GetInputTokens(), usage.GetOutputTokens()
	whole := with(begun, "status", "completed", "output", output, "usage", object{
		"input_tokens": in, "output_tokens": out, "total_tokens": in + out,
		"input_tokens_details":  object{"cached_tokens": usage.GetCachedInputTokens(), "cache_write_tokens": 0},
		"output_tokens_details": object{"reasoning_tokens": 0},
	})
	emit("completed", object{"response": whole})
	return whole, events
}
