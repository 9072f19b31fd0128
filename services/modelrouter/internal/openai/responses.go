package openai

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// A response is a reply of the Responses API.
type response struct {
	Status     string
	Error      struct{ Message string }
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Output     []json.RawMessage
	Usage      *struct {
		Input   uint32       `json:"input_tokens"`
		Output  uint32       `json:"output_tokens"`
		Details inputDetails `json:"input_tokens_details"`
	}
}

// A place is one item in a message's layout, which is its provider data. Text and calls are only
// counted, so that the message holds the one copy of them.
type place struct {
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
	ID        string          `json:"id,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	TextBytes int             `json:"text_bytes,omitempty"`
	Call      bool            `json:"call,omitempty"`
}

func textAdded(event gjson.Result) string {
	if event.Get("type").Str != "response.output_text.delta" {
		return ""
	}
	return event.Get("delta").Str
}

// lastResponse relies on a stream's last event, which repeats the whole reply.
func lastResponse(events []gjson.Result) string {
	if len(events) == 0 {
		return ""
	}
	return events[len(events)-1].Get("response").Raw
}

// responseDecoder takes the request's limit on the reply, or 0.
func responseDecoder(limit int64) func([]byte) (*provider.Reply, error) {
	return func(body []byte) (*provider.Reply, error) {
		reply, err := decodeResponse(body)
		// Ollama and llama.cpp call a reply completed though it was cut off. Only the tokens show it.
		if err == nil && limit > 0 && reply.Usage != nil && reply.Usage.OutputTokens >= limit {
			return nil, provider.AtLengthLimit(reply.Usage)
		}
		return reply, err
	}
}

func decodeResponse(body []byte) (*provider.Reply, error) {
	var reply response
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply is not a whole response (%v): %s", err, body)
	}
	var usage *provider.Usage
	if u := reply.Usage; u != nil {
		usage = usageOf(u.Input, u.Output, u.Details)
	}
	isIncomplete := func(item json.RawMessage) bool { return gjson.GetBytes(item, "status").Str == "incomplete" }
	switch {
	case reply.Status == "completed" && slices.ContainsFunc(reply.Output, isIncomplete):
		return nil, provider.Fail(provider.CutOff, "the reply was cut off: a part of it is incomplete").Using(usage)
	case reply.Status == "completed":
	case reply.Incomplete.Reason == "max_output_tokens":
		return nil, provider.AtLengthLimit(usage)
	case reply.Status == "incomplete":
		return nil, provider.Fail(provider.CutOff, "the reply was cut off: %s", reply.Incomplete.Reason).Using(usage)
	case reply.Status == "failed" || reply.Error.Message != "":
		return nil, provider.Fail(provider.Transient, "the reply failed: %s", reply.Error.Message).Using(usage)
	default:
		return nil, provider.UnknownFinish(reply.Status, usage)
	}
	return &provider.Reply{Message: decodeOutput(reply.Output), Usage: usage}, nil
}

func decodeOutput(items []json.RawMessage) *modelv1.Message {
	message := &modelv1.Message{}
	var layout []place
	// Reasoning is refused with no item after it, so the layout ends with the last text or call.
	end := 0
	for _, raw := range items {
		item := gjson.ParseBytes(raw)
		p := place{ID: item.Get("id").Str, Phase: item.Get("phase").Str}
		switch item.Get("type").Str {
		case "function_call":
			message.Calls, p.Call = append(message.Calls, &modelv1.ToolCall{
				Id: item.Get("call_id").Str, Tool: item.Get("name").Str, Arguments: item.Get("arguments").String(),
			}), true
		case "message":
			for _, part := range item.Get("content").Array() {
				text := part.Get("text").Str + part.Get("refusal").Str
				message.Text, p.TextBytes = message.Text+text, p.TextBytes+len(text)
			}
		case "reasoning":
			// One that has only an id would have to be found at the provider, which stores nothing.
			if item.Get("encrypted_content").Str != "" || item.Get("content.0").Exists() {
				layout = append(layout, place{Reasoning: raw})
			}
		}
		if p.Call || p.TextBytes > 0 {
			layout = append(layout, p)
			end = len(layout)
		}
	}
	if slices.ContainsFunc(layout[:end], func(p place) bool { return p.Reasoning != nil || p.Phase != "" }) {
		message.ProviderData = providerData(layout[:end])
	}
	return message
}
