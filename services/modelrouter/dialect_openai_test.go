package modelrouter

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var ollamaDialect = dialect{
	name:  "ollama",
	path:  "/api/chat",
	check: checkOllama,
	encode: func(t turn) string {
		return fmt.Sprintf(`{"message":{"role":"assistant","content":%s,"tool_calls":[%s]},"done":true,"done_reason":%q,`+
			`"prompt_eval_count":100,"eval_count":20}`, quote(t.text), encodeCalls(t, strings.Clone), t.finish)
	},
	problem:   `{"error":%q}`,
	badCall:   respond(500, `{"error":"error parsing tool call: raw='{\"id\":'"}`),
	tooLong:   respond(400, `{"error":"the input length exceeds the context length"}`),
	noQuota:   respond(402, `{"error":"usage limit reached"}`),
	limited:   retryAfter,
	cached:    `{"message":{"content":"Hi"},"done":true,"done_reason":"stop","prompt_eval_count":1000,"prompt_eval_cached_count":400,"eval_count":7}`,
	tool:      "tools.0.function",
	arguments: "messages.2.tool_calls.0.function.arguments",
	maxTokens: "options.num_predict",
	sampling:  map[string]string{"options.temperature": "0", "options.seed": "7", "options.top_p": ""},
}

var openAIDialect = dialect{
	name: "openai", path: "/v1/chat/completions", check: checkOpenAI,
	encode: func(t turn) string {
		return fmt.Sprintf(`{"choices":[{"finish_reason":%q,"message":{"role":"assistant","content":%s,"tool_calls":[%s]}}],`+
			`"usage":{"prompt_tokens":100,"completion_tokens":20}}`, t.finish, quote(t.text), encodeCalls(t, quote))
	},
	problem: `{"error":{"message":%q}}`,
	badCall: respond(400, `{"error":{"code":"tool_use_failed","message":"Failed","failed_generation":"<function=accounts__get"}}`),
	tooLong: respond(400, `{"error":{"code":"context_length_exceeded","message":"Too long"}}`),
	noQuota: respond(429, `{"error":{"type":"insufficient_quota","code":"credit_balance_exhausted"}}`),
	limited: retryAfter,
	cached: `{"choices":[{"finish_reason":"stop","message":{"content":"Hi"}}],"usage":{"prompt_tokens":1000,"completion_tokens":7,
		"prompt_tokens_details":{"cached_tokens":400,"cache_write_tokens":200},"completion_tokens_details":{"reasoning_tokens":5}}}`,
	keyHeader: "Authorization",
	tool:      "tools.0.function", arguments: "messages.2.tool_calls.0.function.arguments", maxTokens: "max_tokens",
	sampling: map[string]string{"temperature": "0", "seed": "7", "top_p": ""},
}

var groqDialect = func() dialect {
	d := openAIDialect
	d.name, d.path, d.maxTokens = "groq", "/openai/v1/chat/completions", "max_completion_tokens"
	d.noQuota = respond(
		413,
		`{"error":{"type":"tokens","code":"rate_limit_exceeded","message":"Request too large"}}`,
		"Retry-After",
		"1",
	)
	return d
}()

func retryAfter(seconds string) http.HandlerFunc {
	return respond(429, `{"error":"slow down"}`, "Retry-After", seconds)
}

func encodeCalls(t turn, arguments func(string) string) string {
	var calls []string
	for _, c := range t.calls {
		calls = append(calls, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%s,"arguments":%s}}`,
			c.Id, quote(c.Tool), arguments(c.Arguments)))
	}
	return strings.Join(calls, ",")
}

var legalName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func checkShared(body gjson.Result, arguments func(gjson.Result) string) error {
	if body.Get("model").Str != "org/m" || body.Get("script").Exists() {
		return fmt.Errorf("wrong model, or a script")
	}
	for _, tool := range body.Get("tools").Array() {
		if tool.Get("type").Str != "function" || !legalName.MatchString(tool.Get("function.name").Str) ||
			!tool.Get("function.parameters").IsObject() {
			return fmt.Errorf("illegal tool %s", tool.Raw)
		}
	}
	unanswered := map[string]bool{}
	for _, message := range body.Get("messages").Array() {
		id := message.Get("tool_call_id").Str
		if role := message.Get("role").Str; role == "" || role == "tool" && !unanswered[id] ||
			role != "tool" && len(unanswered) > 0 {
			return fmt.Errorf("message out of order: %s", message.Raw)
		}
		delete(unanswered, id)
		for _, call := range message.Get("tool_calls").Array() {
			var object map[string]any
			if json.Unmarshal([]byte(arguments(call.Get("function.arguments"))), &object) != nil ||
				!legalName.MatchString(call.Get("function.name").Str) || call.Get("id").Str == "" {
				return fmt.Errorf("illegal call %s", call.Raw)
			}
			unanswered[call.Get("id").Str] = true
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("unanswered calls %v", unanswered)
	}
	return nil
}

func checkOllama(body gjson.Result) error {
	if body.Get("options.num_ctx").Int() < 1 || body.Get("truncate").Type != gjson.False ||
		body.Get("shift").Type != gjson.False {
		return fmt.Errorf("the request allows silent truncation")
	}
	for _, message := range body.Get(`messages.#(role=="tool")#`).Array() {
		if message.Get("tool_name").Str == "" {
			return fmt.Errorf("a result has no tool_name")
		}
	}
	return checkShared(body, func(arguments gjson.Result) string { return arguments.Raw })
}

func checkOpenAI(body gjson.Result) error {
	if tools := body.Get("tools"); tools.Exists() && len(tools.Array()) == 0 {
		return fmt.Errorf("an empty list of tools")
	}
	return checkShared(body, func(arguments gjson.Result) string { return arguments.Str })
}
