package provider

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// Streamed reports whether the server answered with events.
func (r *Response) Streamed() bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream")
}

// eventOf reads a line of a stream. These servers put each event on one line, after "data:" or alone.
func eventOf(line string) (gjson.Result, bool) {
	data := strings.TrimSpace(strings.TrimPrefix(line, "data:"))
	return gjson.Parse(data), strings.HasPrefix(data, "{") && gjson.Valid(data)
}

// Events lists the JSON of a stream's events.
func (r *Response) Events() (events []gjson.Result) {
	for line := range strings.Lines(string(r.Content)) {
		if event, ok := eventOf(line); ok {
			events = append(events, event)
		}
	}
	return events
}

// An eventWriter shows each event once its line is whole.
type eventWriter struct {
	watch func(gjson.Result)
	line  []byte
}

func (w *eventWriter) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if w.line = append(w.line, part...); bytes.HasSuffix(part, []byte("\n")) {
			if event, ok := eventOf(string(w.line)); ok {
				w.watch(event)
			}
			w.line = w.line[:0]
		}
	}
	return len(data), nil
}

// Watch gives onText the text of each event. It is nil if onText is.
func Watch(onText func(string), textOf func(event gjson.Result) string) func(gjson.Result) {
	if onText == nil {
		return nil
	}
	return func(event gjson.Result) { onText(textOf(event)) }
}

// Read decodes an answer. Join makes of a stream what the server would have sent whole.
func (r *Response) Read(join func([]gjson.Result) string, decode func([]byte) (*Reply, error)) (*Reply, error) {
	if !r.Streamed() {
		return decode(r.Content)
	}
	events := r.Events()
	for _, event := range events {
		problem := event.Get("error")
		if detail := cmp.Or(problem.Get("message").Str, problem.Str); IsBadCall(detail) ||
			problem.Get("code").Str == "tool_use_failed" {
			reply := Malformed(detail, nil)
			reply.standIn = true
			return reply, nil
		}
		if problem.Type != gjson.Null || event.Get("type").Str == "error" {
			return nil, Fail(Transient, "the reply broke off: %s", event.Raw)
		}
	}
	return decode([]byte(join(events)))
}

// Decode is Read for the answer to a forwarded request.
func (r *Response) Decode(
	req *modelv1.Original,
	join func([]gjson.Result) string,
	decode func([]byte) (*Reply, error),
) (*Reply, error) {
	reply, err := r.Read(join, decode)
	if err == nil && r.Streamed() == req.GetStream() && !reply.standIn {
		reply.Original = r.Content
	}
	return reply, err
}
