package modelapi

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// geminiType is a type as Gemini's own schemas spell it.
var geminiType = lazy.Regexp(`"type":\s*"(OBJECT|ARRAY|STRING|NUMBER|INTEGER|BOOLEAN)"`)

// A numbering gives calls, or results, their ids. Gemini pairs the two by name and order, and its ids are optional.
type numbering map[string]int

func (n numbering) next(tool string) string {
	n[tool]++
	return fmt.Sprintf("call_%s_%d", tool, n[tool])
}

func (r *Request) numberCalls(reply *modelv1.Message) {
	for _, call := range reply.GetCalls() {
		call.Id = r.calls.next(call.GetTool())
	}
}

// readGemini takes each field in both of the spellings that the API does.
func readGemini(r *Request, body gjson.Result) {
	r.loseOthers(body, "model contents tools systemInstruction system_instruction generationConfig generation_config")
	config := field(body, "generationConfig", "generation_config")
	r.loseOthers(config, "temperature topP top_p seed maxOutputTokens max_output_tokens")
	r.sample(config.Get("temperature"), field(config, "topP", "top_p"), config.Get("seed"),
		field(config, "maxOutputTokens", "max_output_tokens"))
	r.demand(body, "toolConfig", "tool_config")
	r.demand(config, "responseSchema", "responseJsonSchema", "response_schema", "response_json_schema")
	if text := r.text(field(body, "systemInstruction", "system_instruction").Get("parts")); text != "" {
		r.say(system, text)
	}
	results := numbering{}
	r.calls = numbering{}
	for i, content := range body.Get("contents").Array() {
		for j, part := range content.Get("parts").Array() {
			call := field(part, "functionCall", "function_call")
			switch result, key := first(part, "functionResponse", "function_response"); {
			case call.Exists():
				r.call(r.calls.next(call.Get("name").Str), call.Get("name").Str, arguments(call.Get("args")))
			case result.Exists():
				path, response := fmt.Sprintf("contents.%d.parts.%d.%s.response", i, j, key), result.Get("response")
				r.result(results.next(result.Get("name").Str), response.Raw, path, response.Get("error").Type != gjson.Null)
			case !part.Get("thought").Bool():
				r.current(r.roleOf(content)).Text += r.text(part)
			}
		}
	}
	for _, tool := range body.Get("tools").Array() {
		for kind, functions := range tool.ForEach {
			r.refuseTool(kind.Str != "functionDeclarations" && kind.Str != "function_declarations", kind.Str)
			for _, function := range functions.Array() {
				r.offer(function, "parameters", "parametersJsonSchema", "parameters_json_schema")
			}
		}
	}
	for _, tool := range r.Tools {
		tool.InputSchema = geminiType().ReplaceAllStringFunc(tool.GetInputSchema(), strings.ToLower)
	}
	r.refuseIf(field(config, "candidateCount", "candidate_count").Int() > 1 && len(r.Tools) > 0,
		"several candidates with tools, since it cannot tell which the agent runs")
}

func writeGemini(r *Request, reply *modelv1.Message, usage *modelv1.Usage) (any, []object) {
	var parts []object
	if reply.GetText() != "" || len(reply.GetCalls()) == 0 {
		parts = append(parts, object{"text": reply.GetText()})
	}
	for _, call := range reply.GetCalls() {
		parts = append(parts, object{"functionCall": object{"name": call.GetTool(), "args": objectOf(call.GetArguments())}})
	}
	in, out := usage.GetInputTokens(), usage.GetOutputTokens()
	whole := object{
		"candidates":    []object{{"index": 0, "finishReason": "STOP", "content": object{"role": "model", "parts": parts}}},
		"usageMetadata": object{"promptTokenCount": in, "candidatesTokenCount": out, "totalTokenCount": in + out},
		"modelVersion":  r.Model[strings.IndexByte(r.Model, '/')+1:],
	}
	return whole, []object{whole}
}
