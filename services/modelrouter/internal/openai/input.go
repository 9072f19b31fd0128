package openai

import (
	"encoding/json"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// encodeResponsesRequest asks the provider to store nothing, so reasoning comes back encrypted, to be sent again.
func encodeResponsesRequest(req *modelv1.ChatRequest, reasons bool) object {
	body := object{"model": req.GetModel(), "input": encodeInput(req.GetMessages()), "store": false}
	if reasons {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	var tools []object
	for _, spec := range req.GetTools() {
		// The default is strict, which would make every optional argument a required one.
		tools = append(tools, object{
			"type": "function", "name": spec.Name, "description": spec.Description,
			"parameters": json.RawMessage(spec.InputSchema), "strict": false,
		})
	}
	if tools != nil {
		body["tools"] = tools
	}
	provider.AddSampling(body, req.GetSampling(), "max_output_tokens")
	delete(body, "seed") // This API has none.
	if effort := req.GetSampling().GetReasoningEffort(); effort != "" {
		body["reasoning"] = object{"effort": effort}
	}
	return body
}

func encodeInput(messages []*modelv1.Message) (items []any) {
	for _, m := range messages {
		switch m.Role {
		case modelv1.Role_ROLE_ASSISTANT:
			items = append(items, assistantItems(m)...)
		case modelv1.Role_ROLE_TOOL:
			items = append(items, object{"type": "function_call_output", "call_id": m.CallId, "output": m.Text})
		default:
			items = append(items, object{"type": "message", "role": provider.RoleName(m.Role), "content": m.Text})
		}
	}
	return items
}

// assistantItems puts text and calls back where the message's layout had them among its reasoning.
func assistantItems(m *modelv1.Message) (items []any) {
	var layout []place
	if json.Unmarshal(m.GetProviderData().GetContent(), &layout) != nil {
		layout = nil // Another model made the message, or this one did not reason.
	}
	text, calls := m.Text, m.Calls
	if !slices.ContainsFunc(layout, func(p place) bool { return p.TextBytes > 0 }) {
		layout = append(layout, place{TextBytes: len(text)})
	}
	for len(layout) > 0 || len(calls) > 0 {
		p := place{Call: true}
		if len(layout) > 0 {
			p, layout = layout[0], layout[1:]
		}
		switch n := min(p.TextBytes, len(text)); {
		case p.Reasoning != nil:
			items = append(items, p.Reasoning)
		case p.Call && len(calls) > 0:
			items = append(items, p.named(object{
				"type": "function_call", "call_id": calls[0].Id, "name": calls[0].Tool, "arguments": calls[0].Arguments,
			}))
			calls = calls[1:]
		case n > 0:
			items = append(items, p.named(object{
				"type": "message", "role": "assistant", "status": "completed",
				"content": []object{{"type": "output_text", "text": text[:n], "annotations": []any{}}},
			}))
			text = text[n:]
		}
	}
	return items
}

// named gives an item the id by which the reasoning before it knows it.
func (p place) named(item object) object {
	if p.ID != "" {
		item["id"] = p.ID
	}
	if p.Phase != "" {
		item["phase"] = p.Phase
	}
	return item
}
