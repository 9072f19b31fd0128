package modelapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

var roles = map[string]modelv1.Role{
	"system":    system,
	"developer": system,
	"user":      user,
	"assistant": assistant,
	"model":     assistant,
}

// usual has the settings that mean the same as leaving them out.
var usual = []string{
	`n=1`, `candidateCount=1`, `strict=false`, `parallel_tool_calls=true`, `logprobs=false`, `background=false`,
	`frequency_penalty=0`, `presence_penalty=0`, `tool_choice="auto"`, `tool_choice={"type":"auto"}`, `truncation="disabled"`,
	`response_format={"type":"text"}`, `text={"format":{"type":"text"}}`, `thinking={"type":"disabled"}`,
	`toolConfig={"functionCallingConfig":{"mode":"AUTO"}}`, `responseModalities=["TEXT"]`, `responseMimeType="text/plain"`,
}

// given reports whether a setting says anything.
func given(name string, value gjson.Result) bool {
	parsed, _ := exact.Parse(value.Raw)
	text := exact.Canonical(parsed)
	return value.Type != gjson.Null && text != "[]" && text != "{}" && !slices.Contains(usual, name+"="+text)
}

// lose notes something that a provider of another protocol could not be told.
func (r *Request) lose(what string) {
	if what = fmt.Sprintf("%.60s", what); !slices.Contains(r.Original.GetUntranslatable(), what) {
		r.Original.Untranslatable = append(r.Original.Untranslatable, what)
	}
}

// loseOthers notes all settings but the named ones, which are either read or change no reply.
func (r *Request) loseOthers(settings gjson.Result, kept string) {
	for name, value := range settings.ForEach {
		if !slices.Contains(strings.Fields(kept), name.Str) && given(name.Str, value) {
			r.lose(name.Str)
		}
	}
}

func (r *Request) demand(settings gjson.Result, names ...string) {
	for _, name := range names {
		if value := settings.Get(name); given(name, value) {
			r.Original.Demands += name + "=" + value.Raw + "\n"
		}
	}
}

func (r *Request) refuseIf(applies bool, what string) {
	if applies && r.refusal == nil {
		r.refusal = fmt.Errorf("a gate does not serve %s", what)
	}
}

// refuseTool keeps the provider from acting on a live system for the agent, where no trace would show it.
func (r *Request) refuseTool(applies bool, kind string) {
	r.refuseIf(applies, fmt.Sprintf("a tool of type %.60q, only functions that the agent runs itself", kind))
}

func (r *Request) sample(temperature, topP, seed, maxTokens gjson.Result) {
	if temperature.Type == gjson.Number {
		r.sampling.Temperature = &temperature.Num
	}
	if topP.Type == gjson.Number {
		r.sampling.TopP = &topP.Num
	}
	if seed.Type == gjson.Number {
		r.sampling.Seed = new(seed.Int())
	}
	if maxTokens.Int() > 0 {
		r.sampling.MaxTokens, r.Original.MaxTokens = new(maxTokens.Int()), maxTokens.Int()
	}
}

// first is the first of the fields that is there and not null, with its name.
func first(in gjson.Result, names ...string) (gjson.Result, string) {
	for _, name := range names {
		if value := in.Get(name); value.Type != gjson.Null {
			return value, name
		}
	}
	return gjson.Result{}, names[0]
}

func field(in gjson.Result, names ...string) gjson.Result {
	value, _ := first(in, names...)
	return value
}

// text reads a string, or a list of parts.
func (r *Request) text(content gjson.Result) string {
	var text strings.Builder
	for _, part := range content.Array() {
		if said := field(part, "text", "refusal"); part.Type == gjson.String || said.Exists() {
			text.WriteString(part.Str + said.Str)
		} else {
			r.lose("content of type " + cmp.Or(part.Get("type").Str, "media"))
		}
	}
	return text.String()
}

func (r *Request) say(role modelv1.Role, text string) {
	r.Messages = append(r.Messages, &modelv1.Message{Role: role, Text: text})
}

func (r *Request) roleOf(message gjson.Result) modelv1.Role {
	role, known := roles[cmp.Or(message.Get("role").Str, "user")]
	r.refuseIf(!known, fmt.Sprintf("the role %.60q", message.Get("role").Str))
	return role
}

// current is the message that a part adds to. One reply may come back as several parts.
func (r *Request) current(role modelv1.Role) *modelv1.Message {
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].GetRole() != role {
		r.say(role, "")
	}
	return r.Messages[len(r.Messages)-1]
}

func (r *Request) call(id, name, arguments string) {
	message := r.current(assistant)
	message.Calls = append(message.Calls, &modelv1.ToolCall{Id: id, Tool: name, Arguments: arguments})
}

func (r *Request) result(id, text, path string, failed bool) {
	message := &modelv1.Message{Role: modelv1.Role_ROLE_TOOL, CallId: id, Text: text}
	for _, earlier := range slices.Backward(r.Messages) {
		if i := slices.IndexFunc(earlier.GetCalls(), func(c *modelv1.ToolCall) bool { return c.GetId() == id }); i >= 0 {
			message.Tool = earlier.GetCalls()[i].GetTool()
			break
		}
	}
	r.Messages, r.Results = append(r.Messages, message), append(r.Results, &Result{message, failed, path})
}

func (r *Request) offer(function gjson.Result, schemaNames ...string) {
	r.Tools = append(r.Tools, &modelv1.ToolSpec{
		Name: function.Get("name").Str, Description: function.Get("description").Str,
		InputSchema: cmp.Or(field(function, schemaNames...).Raw, `{"type":"object"}`),
	})
	r.loseOthers(function, "type name description cache_control "+strings.Join(schemaNames, " "))
}

// objectOf is for the protocols whose arguments cannot be anything else.
func objectOf(arguments string) any {
	if exact.Object(arguments) == nil {
		return object{"malformed_arguments": arguments}
	}
	return exact.Object(arguments)
}

// arguments spells an object in one way, since a replay need not give it back in the provider's.
func arguments(value gjson.Result) string { return exact.String(exact.Object(cmp.Or(value.Raw, "{}"))) }
