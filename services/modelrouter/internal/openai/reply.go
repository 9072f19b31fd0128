package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type completion struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Message      *replyMessage
	}
	Usage *struct {
		Prompt     uint32       `json:"prompt_tokens"`
		Completion uint32       `json:"completion_tokens"`
		Details    inputDetails `json:"prompt_tokens_details"`
	}
}

// inputDetails are parts of the input's tokens.
type inputDetails struct {
	Cached  uint32 `json:"cached_tokens"`
	Written uint32 `json:"cache_write_tokens"`
}

func usageOf(input, output uint32, details inputDetails) *provider.Usage {
	cached := min(details.Cached, input)
	return &provider.Usage{
		InputTokens: int64(input), OutputTokens: int64(output),
		CachedInputTokens: int64(cached), CacheWriteTokens: int64(min(details.Written, input-cached)),
	}
}

type replyMessage struct {
	Content   content
	Refusal   string
	ToolCalls []map[string]json.RawMessage `json:"tool_calls"`
	reasoning
}

// content is text, or a list of parts, of which only the text is for the user.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	value := gjson.ParseBytes(data)
	if !value.IsArray() {
		return json.Unmarshal(data, (*string)(c))
	}
	*c = content(textOf(value))
	return nil
}

func textOf(content gjson.Result) string {
	text := content.Str
	if content.IsArray() {
		for _, part := range content.Get(`#(type=="text")#.text`).Array() {
			text += part.Str
		}
	}
	return text
}

func decodeReply(body []byte) (*provider.Reply, error) {
	var reply completion
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply is not a chat completion (%v): %s", err, body)
	}
	if len(reply.Choices) == 0 || reply.Choices[0].Message == nil {
		return nil, provider.Fail(provider.Transient, "the reply has no choices with a message: %s", body)
	}
	var usage *provider.Usage
	if u := reply.Usage; u != nil {
		usage = usageOf(u.Prompt, u.Completion, u.Details)
	}
	choice := reply.Choices[0]
	switch choice.FinishReason {
	case "stop":
	case "tool_calls":
		if len(choice.Message.ToolCalls) == 0 {
			return nil, provider.Fail(provider.Transient, "the reply announces tool calls and holds none").Using(usage)
		}
	case "length":
		return nil, provider.AtLengthLimit(usage)
	case "content_filter":
		return nil, &provider.Failure{
			Kind:  provider.CutOff,
			Usage: usage,
			Cause: "the reply was cut off by the provider's content filter",
		}
	default:
		return nil, provider.UnknownFinish(choice.FinishReason, usage)
	}
	return &provider.Reply{Message: choice.Message.decode(), Usage: usage}, nil
}

func (m *replyMessage) decode() *modelv1.Message {
	out := &modelv1.Message{Text: cmp.Or(string(m.Content), m.Refusal)}
	if m.Text != nil || len(m.Details) > 0 {
		out.ProviderData = providerData(m.reasoning)
	}
	for _, fields := range m.ToolCalls {
		// Arguments should be a string of JSON, but some servers send the object itself.
		called := gjson.ParseBytes(fields["function"])
		call := &modelv1.ToolCall{
			Id: gjson.ParseBytes(fields["id"]).Str, Tool: called.Get("name").Str, Arguments: called.Get("arguments").String(),
		}
		// What is left is the call's own, such as the signature in Gemini's extra_content.
		maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
			return slices.Contains([]string{"id", "type", "function", "index"}, name) || string(value) == "null"
		})
		if len(fields) > 0 {
			call.ProviderData = providerData(fields)
		}
		out.Calls = append(out.Calls, call)
	}
	return out
}

func providerData(value any) *modelv1.ProviderData {
	encoded, _ := json.Marshal(value) // Its parts were valid JSON a moment ago.
	return &modelv1.ProviderData{Content: encoded}
}

// tooLong matches how OpenAI, vLLM and llama.cpp refuse a conversation, or a text to embed, for its length.
var tooLong = lazy.Regexp(`(?i)maximum (context|input) length|input (\(\d+ tokens\) )?is too large to process`)

// wishIn reads what a refusal asks for, if a second request can give it.
func wishIn(detail string) string {
	switch {
	case strings.Contains(detail, "'max_tokens'") && strings.Contains(detail, "Use '"+newLimitField):
		return newLimitField
	case strings.Contains(detail, "Encrypted content is not supported"):
		return noEncryptedReasoning
	case strings.Contains(detail, "reasoning_content") &&
		(strings.Contains(detail, "passed back") || strings.Contains(strings.ToLower(detail), "missing")):
		return reasoningOnEveryCall
	}
	return ""
}

// explain classes an error response. Servers differ in its shape, so any body will do.
func (p *Provider) explain(res *provider.Response, model string) (*provider.Reply, error) {
	problem := gjson.GetBytes(res.Content, "error")
	code, kind := problem.Get("code").Str, problem.Get("type").Str
	detail := cmp.Or(problem.Get("message").Str, problem.Str, string(res.Content))
	failure := provider.StatusFailure(res.Response, detail)
	switch {
	case code == "tool_use_failed" || provider.IsBadCall(detail):
		return provider.Malformed(cmp.Or(problem.Get("failed_generation").String(), detail), nil), nil
	case code == "insufficient_quota" || kind == "insufficient_quota" || code == "blocked_api_access":
		return nil, failure.Reclass(provider.Quota)
	case res.StatusCode == http.StatusRequestEntityTooLarge && code == "rate_limit_exceeded":
		failure.Cause = "one request, with its max_tokens, exceeds the allowance for a minute: " + failure.Cause
		return nil, failure.Reclass(provider.Quota)
	case code == "context_length_exceeded" || kind == "exceed_context_size_error" || tooLong().MatchString(detail):
		return nil, failure.Reclass(provider.CutOff)
	case res.StatusCode == http.StatusUnauthorized:
		return nil, provider.KeyFailure(res.Response, p.keyVariable)
	case res.StatusCode == http.StatusBadRequest && wishIn(detail) != "":
		p.wishes.Store(wish{model, wishIn(detail)}, true)
		failure.Kind = provider.Transient
	case strings.Contains(detail, "v1/responses"):
		failure.Cause = "set api: responses in its profile: " + failure.Cause
	case res.StatusCode == statusNoCapacity:
		failure.Kind = provider.Transient
	}
	return nil, failure
}
