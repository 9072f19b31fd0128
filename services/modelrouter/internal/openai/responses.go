package openai

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// A response is a reply of the Responses API.
type response struct {
	Status     string
	Error      struct{ Message string }
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Output     []struct {
		Type, Name, Arguments string
		CallID                string `json:"call_id"`
		Content               []struct{ Text, Refusal string }
	}
	Usage *struct {
		Input   uint32 `json:"input_tokens"`
		Output  uint32 `json:"output_tokens"`
		Details struct {
			Cached  uint32 `json:"cached_tokens"`
			Written uint32 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	}
}

// lastResponse relies on a stream's last event, which repeats the whole reply.
func lastResponse(events []gjson.Result) string {
	if len(events) == 0 {
		return ""
	}
	return events[len(events)-1].Get("response").Raw
}

func decodeResponse(body []byte) (*provider.Reply, error) {
	var reply response
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply is not a whole response (%v): %s", err, body)
	}
	var usage *provider.Usage
	if u := reply.Usage; u != nil {
		usage = &provider.Usage{
			InputTokens: int64(u.Input), OutputTokens: int64(u.Output), CachedInputTokens: int64(u.Details.Cached),
			CacheWriteTokens: int64(min(u.Details.Written, u.Input-min(u.Input, u.Details.Cached))),
		}
	}
	switch {
	case reply.Status == "completed":
	case reply.Incomplete.Reason == "max_output_tokens":
		return nil, provider.AtLengthLimit(usage)
	case reply.Status == "incomplete":
		return nil, provider.Fail(provider.CutOff, "the reply was cut off: %s", reply.Incomplete.Reason).Using(usage)
	case reply.Status == "failed":
		return nil, provider.Fail(provider.Transient, "the reply failed: %s", reply.Error.Message).Using(usage)
	default:
		return nil, provider.UnknownFinish(reply.Status, usage)
	}
	message := &modelv1.Message{}
	for _, item := range reply.Output {
		switch item.Type {
		case "function_call":
			message.Calls = append(message.Calls, &modelv1.ToolCall{Id: item.CallID, Tool: item.Name, Arguments: item.Arguments})
		case "message":
			for _, part := range item.Content {
				message.Text += part.Text + part.Refusal
			}
		}
	}
	return &provider.Reply{Message: message, Usage: usage}, nil
}
