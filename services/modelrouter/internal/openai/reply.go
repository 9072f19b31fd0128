package openai

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type completion struct {
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Message      *replyMessage
	}
	Usage *struct {
		Prompt     uint32 `json:"prompt_tokens"`
		Completion uint32 `json:"completion_tokens"`
		Details    struct {
			Cached uint32 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

type replyMessage struct {
	Content   content
	Refusal   string
	ToolCalls []struct {
		ID       string
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
	} `json:"tool_calls"`
}

// content is text, or a list of parts, of which only the text is for the user.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	value := gjson.ParseBytes(data)
	if !value.IsArray() {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range value.Get(`#(type=="text")#.text`).Array() {
		*c += content(part.Str)
	}
	return nil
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
		usage = &provider.Usage{
			InputTokens:       int64(u.Prompt),
			OutputTokens:      int64(u.Completion),
			CachedInputTokens: int64(u.Details.Cached),
		}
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
	for _, call := range m.ToolCalls {
		// Arguments should be a string of JSON, but some servers send the object itself.
		var arguments string
		if json.Unmarshal(call.Function.Arguments, &arguments) != nil {
			arguments = string(call.Function.Arguments)
		}
		out.Calls = append(out.Calls, &modelv1.ToolCall{Id: call.ID, Tool: call.Function.Name, Arguments: arguments})
	}
	return out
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
	case code == "context_length_exceeded" || kind == "exceed_context_size_error" ||
		strings.Contains(detail, "maximum context length"):
		return nil, failure.Reclass(provider.CutOff)
	case res.StatusCode == http.StatusUnauthorized:
		return nil, provider.KeyFailure(res.Response, p.keyVariable)
	case res.StatusCode == http.StatusBadRequest && strings.Contains(detail, "'max_tokens'") &&
		strings.Contains(detail, "Use '"+newLimitField):
		p.wantsNewField.Store(model, true)
		failure.Kind = provider.Transient
	case res.StatusCode == statusNoCapacity:
		failure.Kind = provider.Transient
	}
	return nil, failure
}
