package provider

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// Streamed reports whether the server answered with events.
func (r *Response) Streamed() bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream")
}

// Events lists the JSON of a stream's events. These servers put each on one line.
func (r *Response) Events() (events []gjson.Result) {
	for line := range strings.Lines(string(r.Content)) {
		if data, ok := strings.CutPrefix(line, "data:"); ok && gjson.Valid(data) {
			events = append(events, gjson.Parse(strings.TrimSpace(data)))
		}
	}
	return events
}

// Decode reads the answer to a forwarded request. Join makes of a stream what the server would have sent whole.
func (r *Response) Decode(
	req *modelv1.Original,
	join func([]gjson.Result) string,
	decode func([]byte) (*Reply, error),
) (*Reply, error) {
	whole := r.Content
	if r.Streamed() {
		events := r.Events()
		for _, event := range events {
			if event.Get("error").Type != gjson.Null || event.Get("type").Str == "error" {
				return nil, Fail(Transient, "the reply broke off: %s", event.Raw)
			}
		}
		whole = []byte(join(events))
	}
	reply, err := decode(whole)
	if err == nil && r.Streamed() == req.GetStream() {
		reply.Original = r.Content
	}
	return reply, err
}
