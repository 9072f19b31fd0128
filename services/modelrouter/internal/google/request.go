package google

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// skipSignature lets Gemini accept a step that it did not sign.
const skipSignature = "skip_thought_signature_validator"

var legalParameter = lazy.Regexp(`^[a-zA-Z_]\w*$`)

const maxParameter = 64

type object = map[string]any

type content struct {
	Role  string `json:"role,omitempty"`
	Parts []part `json:"parts"`
}

type part struct {
	Text      *string   `json:"text,omitempty"`
	Thought   bool      `json:"thought,omitempty"`
	Call      *function `json:"functionCall,omitempty"`
	Response  *function `json:"functionResponse,omitempty"`
	Signature string    `json:"thoughtSignature,omitempty"`
}

type function struct {
	ID       string          `json:"id,omitempty"`
	Name     string          `json:"name"`
	Args     json.RawMessage `json:"args,omitempty"`
	Response object          `json:"response,omitempty"`
}

func encodeRequest(req *modelv1.ChatRequest) (object, error) {
	settings := object{}
	provider.AddSampling(settings, req.GetSampling(), "maxOutputTokens")
	if topP, ok := settings["top_p"]; ok {
		settings["topP"] = topP
		delete(settings, "top_p")
	}
	if effort := req.GetSampling().GetReasoningEffort(); effort == "none" {
		settings["thinkingConfig"] = object{"thinkingBudget": 0}
	} else if effort != "" {
		settings["thinkingConfig"] = object{"thinkingLevel": strings.ToUpper(effort)}
	}
	system, contents := encodeMessages(req.GetMessages())
	body := object{"contents": contents, "generationConfig": settings}
	if len(system) > 0 {
		body["systemInstruction"] = content{Parts: system}
	}
	var declarations []object
	for _, tool := range req.GetTools() {
		if err := checkTool(tool); err != nil {
			return nil, err
		}
		declarations = append(declarations,
			object{"name": tool.Name, "description": tool.Description, "parametersJsonSchema": json.RawMessage(tool.InputSchema)})
	}
	if len(declarations) > 0 {
		body["tools"] = []object{{"functionDeclarations": declarations}}
	}
	return body, nil
}

func checkTool(tool *modelv1.ToolSpec) error {
	if legalName(tool.Name) != tool.Name {
		return fmt.Errorf("tool name %q does not suit Gemini: start it with a letter or _", tool.Name)
	}
	for name := range gjson.Get(tool.InputSchema, "properties").ForEach {
		if !legalParameter().MatchString(name.Str) || len(name.Str) > maxParameter {
			return fmt.Errorf("argument %q of tool %q does not suit Gemini: use up to %d letters, digits and _, and no digit first",
				name.Str, tool.Name, maxParameter)
		}
	}
	return nil
}

// legalName takes a wire name, which may still start with a character that Gemini refuses there.
func legalName(name string) string {
	if name == "" || name[0] == '-' || '0' <= name[0] && name[0] <= '9' {
		return "_" + name
	}
	return name
}

func encodeMessages(messages []*modelv1.Message) (system []part, contents []content) {
	// Responses follow their calls at once and in order, since a call may have no id to match by.
	responses := map[string]*function{}
	for _, m := range messages {
		switch m.Role {
		case modelv1.Role_ROLE_SYSTEM:
			if m.Text != "" {
				system = append(system, part{Text: &m.Text})
			}
		case modelv1.Role_ROLE_ASSISTANT:
			step, answers := content{Role: "model", Parts: textParts(m)}, content{Role: "user"}
			for i, call := range m.Calls {
				p := callPart(call, i == 0)
				responses[call.Id] = &function{ID: p.Call.ID, Name: p.Call.Name}
				step.Parts, answers.Parts = append(step.Parts, p), append(answers.Parts, part{Response: responses[call.Id]})
			}
			for _, c := range []content{step, answers} {
				if len(c.Parts) > 0 {
					contents = append(contents, c)
				}
			}
		case modelv1.Role_ROLE_TOOL:
			if response := responses[m.CallId]; response != nil {
				response.Response = object{"output": m.Text}
			}
		default:
			contents = append(contents, content{Role: "user", Parts: []part{{Text: new(cmp.Or(m.Text, provider.NoText))}}})
		}
	}
	return system, contents
}

// textParts splits the text as it came, so that each signature is on its own part again.
func textParts(m *modelv1.Message) (parts []part) {
	text := m.Text
	for _, mark := range readData[[]textMark](m.ProviderData) {
		n := min(int(mark.Bytes), len(text))
		parts = append(parts, part{Text: new(mark.Thought + text[:n]), Thought: mark.Thought != "", Signature: mark.Signature})
		text = text[n:]
	}
	if text != "" {
		parts = append(parts, part{Text: &text})
	}
	return parts
}

func callPart(call *modelv1.ToolCall, first bool) part {
	mark := readData[callMark](call.ProviderData)
	if first && mark.Signature == "" {
		mark.Signature = skipSignature
	}
	return part{
		Signature: mark.Signature,
		Call:      &function{ID: mark.ID, Name: legalName(call.Tool), Args: json.RawMessage(call.Arguments)},
	}
}

// readData gives the zero value for what another model made, which comes with no data.
func readData[T any](data *modelv1.ProviderData) (value T) {
	_ = json.Unmarshal(data.GetContent(), &value)
	return value
}
