package openai

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type message struct {
	Role string `json:"role"`
	// Content is null beside calls when there is no text: some servers refuse an empty one.
	Content    *string  `json:"content"`
	ToolCalls  []object `json:"tool_calls,omitempty"`
	ToolCallID string   `json:"tool_call_id,omitempty"`
	reasoning
}

// reasoning is what servers such as DeepSeek and OpenRouter want back with a message. It is its provider data.
type reasoning struct {
	Text    *string           `json:"reasoning_content,omitempty"`
	Details []json.RawMessage `json:"reasoning_details,omitempty"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"function"`
}

func encodeRequest(req *modelv1.ChatRequest, limitField string, alwaysReasoning bool) object {
	body := object{"model": req.GetModel(), "messages": encodeMessages(req.GetMessages(), alwaysReasoning)}
	if len(req.GetTools()) > 0 {
		body["tools"] = encodeTools(req.GetTools())
	}
	provider.AddSampling(body, req.GetSampling(), limitField)
	if effort := req.GetSampling().GetReasoningEffort(); effort != "" {
		body["reasoning_effort"] = effort
	}
	return body
}

func encodeMessages(messages []*modelv1.Message, alwaysReasoning bool) []message {
	out := make([]message, len(messages))
	for i, m := range messages {
		out[i] = message{Role: provider.RoleName(m.Role), ToolCallID: m.CallId}
		if m.Text != "" || len(m.Calls) == 0 {
			out[i].Content = &m.Text
		}
		if data := m.GetProviderData().GetContent(); data != nil {
			_ = json.Unmarshal(data, &out[i].reasoning) // What the other API left has none.
		}
		if alwaysReasoning && m.Role == modelv1.Role_ROLE_ASSISTANT && out[i].Text == nil {
			out[i].Text = new("") // Another model made the message.
		}
		for _, c := range m.Calls {
			call := object{"id": c.Id, "type": "function", "function": function{c.Tool, c.Arguments}}
			for name, value := range gjson.ParseBytes(c.GetProviderData().GetContent()).Map() {
				call[name] = json.RawMessage(value.Raw)
			}
			out[i].ToolCalls = append(out[i].ToolCalls, call)
		}
	}
	return out
}

func encodeTools(specs []*modelv1.ToolSpec) []tool {
	out := make([]tool, len(specs))
	for i, spec := range specs {
		out[i].Type = "function"
		function := &out[i].Function
		function.Name, function.Description, function.Parameters = spec.Name, spec.Description,
			json.RawMessage(spec.InputSchema)
	}
	return out
}
