package modelapi

import (
	"bytes"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A History has what later requests of one attempt may refer to and not repeat.
type History struct {
	mu sync.Mutex
	// replies are by the ids of their calls, for the data that a translated model needs back.
	replies map[string]*modelv1.Message
	// responses and items are those of the Responses API, by id.
	responses map[string][]*modelv1.Message
	items     map[string]gjson.Result
}

// NewHistory returns an empty one.
func NewHistory() *History {
	return &History{
		replies: map[string]*modelv1.Message{}, responses: map[string][]*modelv1.Message{}, items: map[string]gjson.Result{},
	}
}

func (h *History) remember(r *Request, reply *modelv1.Message, body []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, call := range reply.GetCalls() {
		h.replies[call.GetId()] = reply
	}
	if r.protocol.id != modelv1.Protocol_PROTOCOL_RESPONSES {
		return
	}
	response := gjson.ParseBytes(body)
	if r.Original.GetStream() {
		for line := range bytes.Lines(body) {
			if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && gjson.GetBytes(data, "response").Exists() {
				response = gjson.GetBytes(data, "response")
			}
		}
	}
	h.responses[response.Get("id").Str] = append(slices.Clone(r.Messages[r.inputAt:]), reply)
	for _, item := range response.Get("output").Array() {
		h.items[item.Get("id").Str] = item
	}
}

// restore gives earlier replies their provider's data again, which the agent's protocol had no place for.
func (h *History) restore(messages []*modelv1.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, message := range messages {
		for _, call := range message.GetCalls() {
			reply := h.replies[call.GetId()]
			message.ProviderData = reply.GetProviderData()
			for _, made := range reply.GetCalls() {
				if made.GetId() == call.GetId() {
					call.ProviderData = made.GetProviderData()
				}
			}
		}
	}
}
