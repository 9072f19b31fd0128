package modelapi

import (
	"bytes"
	"slices"
	"sync"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A History has what later requests of one attempt may refer to and not repeat.
type History struct {
	mu sync.Mutex
	// replies are by the ids of their calls, for the data that a translated model needs back.
	replies map[string]*modelv1.Message
	// threads has the conversation up to each reply, and items the parts of those of the Responses API, by id.
	threads map[string]*modelv1.ChatRequest
	items   map[string]gjson.Result
}

// NewHistory returns an empty one.
func NewHistory() *History {
	return &History{
		replies: map[string]*modelv1.Message{}, threads: map[string]*modelv1.ChatRequest{}, items: map[string]gjson.Result{},
	}
}

func (h *History) remember(r *Request, reply *modelv1.Message, body []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, call := range reply.GetCalls() {
		h.replies[call.GetId()] = reply
	}
	if r.protocol.id != modelv1.Protocol_PROTOCOL_RESPONSES && r.protocol.id != modelv1.Protocol_PROTOCOL_MESSAGES {
		return
	}
	response := gjson.ParseBytes(body)
	if r.Original.GetStream() {
		for line := range bytes.Lines(body) {
			data, isData := bytes.CutPrefix(line, []byte("data:"))
			if whole := field(gjson.ParseBytes(data), "response", "message"); isData && whole.Exists() {
				response = whole
			}
		}
	}
	h.threads[response.Get("id").Str] = &modelv1.ChatRequest{
		Messages: append(slices.Clone(r.Messages[r.inputAt:]), reply), Tools: r.Tools,
	}
	for _, item := range response.Get("output").Array() {
		h.items[item.Get("id").Str] = item
	}
}

// resume adds the conversation that a request continues, and returns the tools that it had.
func (r *Request) resume(id string) []*modelv1.ToolSpec {
	thread := proto.CloneOf(r.history.threads[id])
	r.refuseIf(id != "" && thread == nil, "the continuation of a reply from outside the attempt")
	r.Messages = append(r.Messages, thread.GetMessages()...)
	return thread.GetTools()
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
