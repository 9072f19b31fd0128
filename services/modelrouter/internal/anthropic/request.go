package anthropic

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type object = map[string]any

type turn struct {
	Role    string `json:"role"`
	Content []any  `json:"content"`
	// results counts the tool results, which must lead the content.
	results int
}

var ephemeral = json.RawMessage(`{"type":"ephemeral"}`)

// encodeRequest sends no sampling settings: current models refuse them, and a profile's settings
// have to suit every model of its chain.
func encodeRequest(req *modelv1.ChatRequest) map[string]any {
	system, turns := encodeMessages(req.GetMessages())
	body := object{
		"model":         req.GetModel(),
		"max_tokens":    cmp.Or(req.GetSampling().GetMaxTokens(), provider.DefaultMaxTokens),
		"messages":      turns,
		"cache_control": ephemeral, // Caches the conversation for its next step.
	}
	if len(system) > 0 {
		system[len(system)-1]["cache_control"] = ephemeral // Caches tools and prompt for other conversations.
		body["system"] = system
	}
	if len(req.GetTools()) > 0 {
		body["tools"] = encodeTools(req.GetTools())
	}
	if effort := req.GetSampling().GetReasoningEffort(); effort == "none" {
		body["thinking"] = object{"type": "disabled"}
	} else if effort != "" {
		body["output_config"] = object{"effort": effort}
	}
	return body
}

func encodeTools(specs []*modelv1.ToolSpec) []object {
	tools := make([]object, len(specs))
	for i, spec := range specs {
		var schema any = json.RawMessage(spec.InputSchema)
		if !gjson.Get(spec.InputSchema, "type").Exists() {
			typed := object{"type": "object"}
			for keyword, value := range gjson.Parse(spec.InputSchema).ForEach {
				typed[keyword.Str] = json.RawMessage(value.Raw)
			}
			schema = typed
		}
		tools[i] = object{"name": spec.Name, "description": spec.Description, "input_schema": schema}
	}
	return tools
}

func encodeMessages(messages []*modelv1.Message) (system []object, turns []*turn) {
	turnOf := func(role string) *turn {
		if len(turns) == 0 || turns[len(turns)-1].Role != role {
			turns = append(turns, &turn{Role: role})
		}
		return turns[len(turns)-1]
	}
	for _, m := range messages {
		switch m.Role {
		case modelv1.Role_ROLE_SYSTEM:
			if !blank(m.Text) {
				system = append(system, textBlock(m.Text))
			}
		case modelv1.Role_ROLE_ASSISTANT:
			if blocks := assistantBlocks(m); len(blocks) > 0 {
				t := turnOf("assistant")
				t.Content = append(t.Content, blocks...)
			}
		case modelv1.Role_ROLE_TOOL:
			result := object{"type": "tool_result", "tool_use_id": legalID(m.CallId)}
			if !blank(m.Text) {
				result["content"] = []object{textBlock(m.Text)}
			}
			t := turnOf("user")
			t.Content = slices.Insert(t.Content, t.results, any(result))
			t.results++
		default:
			t, text := turnOf("user"), m.Text
			if blank(text) {
				text = provider.NoText
			}
			t.Content = append(t.Content, textBlock(text))
		}
	}
	return system, turns
}

// assistantBlocks puts text and calls back where the message's layout had them among its thinking.
func assistantBlocks(m *modelv1.Message) (blocks []any) {
	var layout []place
	if json.Unmarshal(m.GetProviderData().GetContent(), &layout) != nil {
		layout = nil // Another model made the message, or this one did not think.
	}
	text, calls := m.Text, m.Calls
	take := func(textBytes, callCount int) {
		textBytes, callCount = min(textBytes, len(text)), min(callCount, len(calls))
		if !blank(text[:textBytes]) {
			blocks = append(blocks, textBlock(text[:textBytes]))
		}
		for _, call := range calls[:callCount] {
			blocks = append(
				blocks,
				object{"type": "tool_use", "id": legalID(call.Id), "name": call.Tool, "input": json.RawMessage(call.Arguments)},
			)
		}
		text, calls = text[textBytes:], calls[callCount:]
	}
	for _, p := range layout {
		if p.Thinking != nil {
			blocks = append(blocks, p.Thinking)
		}
		take(int(p.TextBytes), int(p.Calls))
	}
	take(len(text), len(calls))
	return blocks
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

// blank text is refused in any block.
func blank(text string) bool { return strings.TrimSpace(text) == "" }

// legalID replaces another provider's id if it has characters that Anthropic refuses.
func legalID(id string) string {
	if id != "" && strings.Trim(id, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("call_%x", sum[:12])
}
