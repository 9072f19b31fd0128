package ollama

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/ollama/ollama/api"
	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// defaultContextTokens replaces the server's default, which varies with the machine.
const defaultContextTokens = 8192

func encodeRequest(req *modelv1.ChatRequest, stream bool) *api.ChatRequest {
	out := &api.ChatRequest{
		Model:   req.GetModel(),
		Options: map[string]any{"num_ctx": cmp.Or(req.GetSampling().GetContextTokens(), defaultContextTokens)},
		Stream:  &stream,
		// Left on, these drop the start of a long conversation and still report success.
		Truncate: new(false),
		Shift:    new(false),
	}
	if effort := req.GetSampling().GetReasoningEffort(); effort == "none" {
		out.Think = &api.ThinkValue{Value: false}
	} else if effort != "" {
		out.Think = &api.ThinkValue{Value: effort}
	}
	provider.AddSampling(out.Options, req.GetSampling(), "num_predict")
	for _, message := range req.GetMessages() {
		out.Messages = append(out.Messages, encodeMessage(message))
	}
	for _, tool := range req.GetTools() {
		out.Tools = append(out.Tools, encodeTool(tool))
	}
	return out
}

func encodeMessage(message *modelv1.Message) api.Message {
	out := api.Message{
		Role:       provider.RoleName(message.GetRole()),
		Content:    message.GetText(),
		ToolName:   message.GetTool(),
		ToolCallID: message.GetCallId(),
	}
	for i, call := range message.GetCalls() {
		function := api.ToolCallFunction{Index: i, Name: call.GetTool()}
		for name, value := range gjson.Parse(call.GetArguments()).ForEach {
			function.Arguments.Set(name.Str, json.RawMessage(value.Raw))
		}
		out.ToolCalls = append(out.ToolCalls, api.ToolCall{ID: call.GetId(), Function: function})
	}
	return out
}

// encodeTool moves every schema keyword that Ollama would drop into the nearest description.
func encodeTool(tool *modelv1.ToolSpec) api.Tool {
	parameters := api.ToolFunctionParameters{Type: "object", Properties: api.NewToolPropertiesMap()}
	var dropped []string
	for keyword, value := range gjson.Parse(tool.GetInputSchema()).ForEach {
		switch keyword.Str {
		case "type", "$schema":
		case "$defs":
			parameters.Defs = json.RawMessage(value.Raw)
		case "required":
			parameters.Required = stringsOf(value)
		case "properties":
			parameters.Properties = encodeProperties(value)
		default:
			dropped = append(dropped, keyword.Str+": "+value.Raw)
		}
	}
	return api.Tool{Type: "function", Function: api.ToolFunction{
		Name:        tool.GetName(),
		Description: describe(tool.GetDescription(), dropped),
		Parameters:  parameters,
	}}
}

func encodeProperties(schemas gjson.Result) *api.ToolPropertiesMap {
	properties := api.NewToolPropertiesMap()
	for name, schema := range schemas.ForEach {
		properties.Set(name.Str, encodeProperty(schema))
	}
	return properties
}

func encodeProperty(schema gjson.Result) api.ToolProperty {
	var property api.ToolProperty
	if !schema.IsObject() {
		return property // The schemas true and false have no keywords.
	}
	var dropped []string
	for keyword, value := range schema.ForEach {
		switch keyword.Str {
		case "type":
			property.Type = stringsOf(value)
		case "description":
			property.Description = value.Str
		case "items":
			property.Items = json.RawMessage(value.Raw)
		case "required":
			property.Required = stringsOf(value)
		case "properties":
			property.Properties = encodeProperties(value)
		case "enum":
			for _, choice := range value.Array() {
				property.Enum = append(property.Enum, json.RawMessage(choice.Raw))
			}
		case "anyOf":
			for _, choice := range value.Array() {
				property.AnyOf = append(property.AnyOf, encodeProperty(choice))
			}
		default:
			dropped = append(dropped, keyword.Str+": "+value.Raw)
		}
	}
	property.Description = describe(property.Description, dropped)
	return property
}

func describe(description string, dropped []string) string {
	if len(dropped) == 0 {
		return description
	}
	return strings.TrimSpace(description + " (" + strings.Join(dropped, ", ") + ")")
}

// stringsOf reads a list of strings, or a lone one.
func stringsOf(value gjson.Result) []string {
	var list []string
	for _, item := range value.Array() {
		list = append(list, item.Str)
	}
	return list
}
