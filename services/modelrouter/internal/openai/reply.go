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
	Content   string
	Refusal   string
	ToolCalls []struct {
		ID       string
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
	} `json:"tool_calls"`
}

func decodeReply(body []byte) (*modelv1.ChatResponse, error) {
	var reply completion
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply is not a chat completion (%v): %s", err, body)
	}
	if len(reply.Choices) == 0 || reply.Choices[0].Message == nil {
		return nil, provider.Fail(provider.Transient, "the reply has no choices with a message: %s", body)
	}
	var usage *modelv1.Usage
	if u := reply.Usage; u != nil {
		usage = &modelv1.Usage{InputTokens: int64(u.Prompt), OutputTokens: int64(u.Completion), CachedInputTokens: int64(u.Details.Cached)}
	}
	choice := reply.Choices[0]
	switch choice.FinishReason {
	case "stop":
	case "tool_calls":
		if len(choice.Message.ToolCalls) == 0 {
			return nil, provider.Fail(provider.Transient, "the reply announces tool calls and holds none")
		}
	case "length":
		return nil, &provider.Failure{Kind: provider.CutOff, Usage: usage, Cause: "the reply was cut off at its length limit; raise max_tokens"}
	case "content_filter":
		return nil, &provider.Failure{Kind: provider.CutOff, Usage: usage, Cause: "the reply was cut off by the provider's content filter"}
	default:
		return nil, provider.Fail(provider.Transient, "the reply has a missing or unknown finish reason, %q", choice.FinishReason)
	}
	return &modelv1.ChatResponse{Message: choice.Message.decode(), Usage: usage}, nil
}

func (m *replyMessage) decode() *modelv1.Message {
	out := &modelv1.Message{Text: cmp.Or(m.Content, m.Refusal)}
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
func explain(res *http.Response, body string) (*modelv1.ChatResponse, error) {
	problem := gjson.Get(body, "error")
	code := problem.Get("code").Str
	detail := cmp.Or(problem.Get("message").Str, problem.Str, body)
	switch {
	case code == "tool_use_failed" || strings.Contains(detail, "error parsing tool call"):
		call := provider.MalformedCall(cmp.Or(problem.Get("failed_generation").String(), detail))
		return &modelv1.ChatResponse{Message: &modelv1.Message{Calls: []*modelv1.ToolCall{call}}}, nil
	case code == "insufficient_quota" || problem.Get("type").Str == "insufficient_quota":
		return nil, provider.Fail(provider.Permanent, "the account is out of quota: %s", detail)
	case code == "context_length_exceeded" || problem.Get("type").Str == "exceed_context_size_error" ||
		strings.Contains(detail, "maximum context length"):
		return nil, provider.Fail(provider.CutOff, "the conversation does not fit: %s", detail)
	case res.StatusCode == http.StatusUnauthorized:
		detail = "the key is missing or was refused; check OPENAI_API_KEY" // The server's words quote part of it.
	}
	return nil, provider.StatusFailure(res, detail)
}
