package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// A joined is an object that a stream sends in parts: some texts grow, and other fields are said once.
type joined struct {
	index int64
	texts map[string]*strings.Builder
	once  map[string]gjson.Result
}

func newJoined(index int64) *joined {
	return &joined{index, map[string]*strings.Builder{}, map[string]gjson.Result{}}
}

func (j *joined) grow(name, text string) {
	j.texts[name] = cmp.Or(j.texts[name], &strings.Builder{})
	j.texts[name].WriteString(text)
}

func (j *joined) add(part gjson.Result, growing ...string) {
	for name, value := range part.ForEach {
		if value.Type == gjson.String && slices.Contains(growing, name.Str) {
			j.grow(name.Str, value.Str)
		} else if value.Type != gjson.Null && j.once[name.Str].String() == "" {
			j.once[name.Str] = value
		}
	}
}

// differs reports whether a part names another call or block than j. Some servers give them all one index.
func (j *joined) differs(part gjson.Result, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		own, other := j.once[name].Str, part.Get(name).Str
		return own != "" && other != "" && own != other
	})
}

func (j *joined) object() object {
	whole := object{}
	for name, value := range j.once {
		whole[name] = json.RawMessage(value.Raw)
	}
	for name, text := range j.texts {
		whole[name] = text.String()
	}
	return whole
}

// A streamedCall has its function apart, since that is sent in parts too.
type streamedCall struct {
	*joined
	function *joined
}

// joinChunks makes of a stream the chat completion that the server would have sent whole.
func joinChunks(chunks []gjson.Result) string {
	message, finish, usage := newJoined(0), "", "null"
	var calls []streamedCall
	var details []*joined
	latest := map[int64]streamedCall{}
	for _, chunk := range chunks {
		if u := chunk.Get("usage"); u.IsObject() {
			usage = u.Raw
		}
		choice := chunk.Get("choices.0")
		if choice.Get("index").Int() != 0 {
			continue
		}
		delta := choice.Get("delta")
		finish = cmp.Or(choice.Get("finish_reason").Str, finish)
		message.grow("content", textOf(delta.Get("content")))
		message.grow("refusal", delta.Get("refusal").Str)
		if reasoning := delta.Get("reasoning_content"); reasoning.Type == gjson.String {
			message.grow("reasoning_content", reasoning.Str)
		}
		for _, part := range delta.Get("reasoning_details").Array() {
			index := part.Get("index").Int()
			if n := len(details); n == 0 || details[n-1].index != index || details[n-1].differs(part, "type", "id", "data") {
				details = append(details, newJoined(index))
			}
			details[len(details)-1].add(part, "text", "summary")
		}
		for _, part := range delta.Get("tool_calls").Array() {
			index := part.Get("index").Int()
			if call, begun := latest[index]; !begun || call.differs(part, "id") {
				latest[index] = streamedCall{newJoined(index), newJoined(index)}
				calls = append(calls, latest[index])
			}
			latest[index].add(part)
			latest[index].function.add(part.Get("function"), "arguments")
		}
	}
	slices.SortStableFunc(calls, func(a, b streamedCall) int { return cmp.Compare(a.index, b.index) })
	var wholeCalls, wholeDetails []object
	for _, call := range calls {
		whole := call.object()
		whole["function"] = call.function.object()
		wholeCalls = append(wholeCalls, whole)
	}
	for _, detail := range details {
		wholeDetails = append(wholeDetails, detail.object())
	}
	whole := message.object()
	whole["tool_calls"], whole["reasoning_details"] = wholeCalls, wholeDetails
	return exact.Set(exact.String(object{"choices": []object{{"finish_reason": finish, "message": whole}}}), "usage", usage)
}
