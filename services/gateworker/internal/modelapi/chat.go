package modelapi

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// openAIBookkeeping has the settings of OpenAI's protocols that change no reply.
const openAIBookkeeping = " model stream stream_options store user metadata safety_identifier prompt_cache_key service_tier"

func readChat(r *Request, body gjson.Result) {
	r.loseOthers(body, "messages tools temperature top_p seed max_tokens max_completion_tokens"+openAIBookkeeping)
	r.sample(body.Get("temperature"), body.Get("top_p"), body.Get("seed"), field(body, "max_completion_tokens", "max_tokens"))
	r.demand(body, "response_format", "tool_choice")
	for i, message := range body.Get("messages").Array() {
		text := r.text(message.Get("content"))
		if message.Get("role").Str == "tool" {
			r.result(message.Get("tool_call_id").Str, text, fmt.Sprintf("messages.%d.content", i), false)
			continue
		}
		r.say(r.roleOf(message), text)
		for _, call := range message.Get("tool_calls").Array() {
			r.call(call.Get("id").Str, call.Get("function.name").Str, call.Get("function.arguments").Str)
		}
	}
	for _, tool := range body.Get("tools").Array() {
		r.refuseTool(!tool.Get("function").Exists(), tool.Get("type").Str)
		r.offer(tool.Get("function"), "parameters")
	}
	r.refuseTool(body.Get("web_search_options").IsObject(), "web_search")
	r.refuseIf(body.Get("functions.0").Exists(), "the old functions parameter; use tools")
	r.refuseIf(
		body.Get("n").Int() > 1 && len(r.Tools) > 0,
		"several choices with tools, since it cannot tell which the agent runs",
	)
}

func writeChat(r *Request, reply *modelv1.Message, usage *modelv1.Usage) (any, []object) {
	message, finish := object{"role": "assistant", "content": reply.GetText()}, "stop"
	var calls []object
	for i, call := range reply.GetCalls() {
		function := object{"name": call.GetTool(), "arguments": call.GetArguments()}
		calls = append(calls, object{"index": i, "id": call.GetId(), "type": "function", "function": function})
		message["tool_calls"], finish = calls, "tool_calls"
	}
	in, out := usage.GetInputTokens(), usage.GetOutputTokens()
	id, tokens := "chatcmpl-"+rand.Text(), object{"prompt_tokens": in, "completion_tokens": out, "total_tokens": in + out}
	wrap := func(kind string, choice, tokens object) object {
		choice["index"] = 0
		return object{
			"id":      id,
			"object":  kind,
			"created": time.Now().Unix(),
			"model":   r.name(),
			"choices": []object{choice},
			"usage":   tokens,
		}
	}
	const chunk = "chat.completion.chunk"
	return wrap("chat.completion", object{"message": message, "finish_reason": finish}, tokens), []object{
		wrap(chunk, object{"delta": message}, nil),
		wrap(chunk, object{"delta": object{}, "finish_reason": finish}, tokens),
	}
}

// name is the model as the agent named it.
func (r *Request) name() string { return gjson.GetBytes(r.Original.GetBody(), "model").Str }
