package openai

import (
	"encoding/json"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type message struct {
	Role string `json:"role"`
	// Content is null beside calls when there is no text: some servers refuse an empty one.
	Content    *string    `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description,omitempty"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"function"`
}

func encodeRequest(req *modelv1.ChatRequest, limitField string) map[string]any {
	body := map[string]any{"model": req.GetModel(), "messages": encodeMessages(req.GetMessages())}
	if len(req.GetTools()) > 0 {
		body["tools"] = encodeTools(req.GetTools())
	}
	provider.AddSampling(body, req.GetSampling(), limitField)
	return body
}

func encodeMessages(messages []*modelv1.Message) []message {
	out := make([]message, len(messages))
	for i, m := range messages {
		out[i] = message{Role: provider.RoleName(m.Role), ToolCallID: m.CallId, ToolCalls: make([]toolCall, len(m.Calls))}
		if m.Text != "" || len(m.Calls) == 0 {
			out[i].Content = &m.Text
		}
		for j, c := range m.Calls {
			call := &out[i].ToolCalls[j]
			call.ID, call.Type, call.Function.Name, call.Function.Arguments = c.Id, "function", c.Tool, c.Arguments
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
