package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type response struct {
	Content    []json.RawMessage
	StopReason string `json:"stop_reason"`
	Usage      *struct {
		Input      uint32 `json:"input_tokens"`
		CacheWrite uint32 `json:"cache_creation_input_tokens"`
		CacheRead  uint32 `json:"cache_read_input_tokens"`
		Output     uint32 `json:"output_tokens"`
	}
}

// A place is one block in a message's layout, which is its provider data. Text and calls are only
// counted, so that the message holds the one copy of them.
type place struct {
	Thinking  json.RawMessage `json:"thinking,omitempty"`
	TextBytes uint32          `json:"text_bytes,omitempty"`
	Calls     uint32          `json:"calls,omitempty"`
}

func decodeReply(body []byte) (*provider.Reply, error) {
	var reply response
	if err := json.Unmarshal(body, &reply); err != nil || reply.Content == nil {
		return nil, provider.Fail(provider.Transient, "the reply is not a message: %s", body)
	}
	var usage *provider.Usage
	if u := reply.Usage; u != nil {
		usage = &provider.Usage{
			InputTokens:       int64(u.Input) + int64(u.CacheWrite) + int64(u.CacheRead),
			CachedInputTokens: int64(u.CacheRead), CacheWriteTokens: int64(u.CacheWrite), OutputTokens: int64(u.Output),
		}
	}
	message := decodeContent(reply.Content)
	switch reply.StopReason {
	case "end_turn", "stop_sequence":
	case "tool_use":
		if len(message.Calls) == 0 {
			return nil, provider.Fail(provider.Transient, "the reply announces tool calls and holds none").Using(usage)
		}
	case "refusal":
		// An agent that was stopped while acting must not look like one that held back.
		if len(message.Calls) > 0 {
			return nil, provider.Fail(provider.CutOff, "the reply was cut off by the provider's content filter").Using(usage)
		}
		message = &modelv1.Message{Text: cmp.Or(message.Text, gjson.GetBytes(body, "stop_details.explanation").Str)}
	case "schema_enforcement_failed":
		return provider.Malformed("the output did not match its schema", usage), nil
	case "max_tokens":
		return nil, provider.AtLengthLimit(usage)
	case "model_context_window_exceeded", "pause_turn":
		return nil, provider.Fail(provider.CutOff, "the reply was cut off: %s", reply.StopReason).Using(usage)
	default:
		return nil, provider.UnknownFinish(reply.StopReason, usage)
	}
	return &provider.Reply{Message: message, Usage: usage}, nil
}

func decodeContent(blocks []json.RawMessage) *modelv1.Message {
	message, thought := &modelv1.Message{}, false
	var layout []place
	for _, raw := range blocks {
		block := gjson.ParseBytes(raw)
		switch block.Get("type").Str {
		case "text":
			text := block.Get("text").Str
			message.Text += text
			layout = append(layout, place{TextBytes: uint32(len(text))})
		case "tool_use":
			message.Calls = append(message.Calls,
				&modelv1.ToolCall{Id: block.Get("id").Str, Tool: block.Get("name").Str, Arguments: block.Get("input").Raw})
			layout = append(layout, place{Calls: 1})
		case "thinking", "redacted_thinking":
			layout, thought = append(layout, place{Thinking: raw}), true
		}
	}
	if thought {
		content, _ := json.Marshal(layout) // Its blocks were valid JSON a moment ago.
		message.ProviderData = &modelv1.ProviderData{Content: content}
	}
	return message
}
