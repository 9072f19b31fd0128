package modelrouter

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A listener is the caller of StreamChat. It writes a discard as "✗".
type listener struct {
	grpc.ServerStream
	ctx      context.Context
	tokens   []string
	heard    func()
	response *modelv1.ChatResponse
}

func (l *listener) Context() context.Context { return l.ctx }

func (l *listener) Send(event *modelv1.StreamChatResponse) error {
	if l.response = event.GetResponse(); event.GetToken().GetDiscard() {
		l.tokens = append(l.tokens, "✗")
	} else if l.response == nil {
		l.tokens = append(l.tokens, event.GetToken().GetText())
		l.heard()
	}
	return nil
}

func listen(t *testing.T, router *Router, req *modelv1.ChatRequest, heard func()) (*listener, error) {
	l := &listener{ctx: t.Context(), heard: heard}
	return l, router.StreamChat(&modelv1.StreamChatRequest{Request: req}, l)
}

func events(all ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range all {
			if r.URL.Path == ollamaDialect.path {
				fmt.Fprintln(w, event)
			} else {
				fmt.Fprintf(w, "event: any\r\ndata: %s\r\n\r\n", event)
			}
		}
		w.(http.Flusher).Flush()
	}
}

func chunk(delta string) string { return `{"choices":[{"delta":` + delta + `}]}` }

// streamOf has a model think, write some pieces, and call a tool. Its end is in the second list.
func streamOf(d dialect, finish string, pieces ...string) (start, end []string) {
	each := func(format string) (all []string) {
		for _, piece := range pieces {
			all = append(all, fmt.Sprintf(format, quote(piece)))
		}
		return all
	}
	calls := []*modelv1.ToolCall{call("a", "accounts__get", `{"id":7}`)}
	switch d.name + d.api {
	case "ollama":
		return append([]string{`{"message":{"thinking":"Hm."}}`}, each(`{"message":{"content":%s}}`)...),
			[]string{d.encode(turn{"", calls, finish})}
	case "google":
		return append([]string{`{"candidates":[{"content":{"parts":[{"text":"Hm.","thought":true}]}}]}`},
			each(`{"candidates":[{"content":{"parts":[{"text":%s}]}}]}`)...), []string{d.encode(turn{"", calls, finish})}
	case "openairesponses":
		return append([]string{`{"type":"response.reasoning_text.delta","delta":"Hm."}`},
				each(`{"type":"response.output_text.delta","delta":%s}`)...),
			[]string{`{"type":"response.done","response":` + d.encode(turn{strings.Join(pieces, ""), calls, finish}) + `}`}
	case "anthropic":
		return append([]string{
				`{"type":"message_start","message":{"usage":{"input_tokens":100}}}`,
				`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
				`{"type":"content_block_delta","index":0,"delta":{"thinking":"Hm."}}`,
				`{"type":"content_block_delta","index":0,"delta":{"signature":"` + signature + `"}}`,
				`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}`,
			}, each(`{"type":"content_block_delta","index":1,"delta":{"text":%s}}`)...), []string{
				`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"accounts__get","input":{}}}`,
				`{"type":"content_block_delta","index":2,"delta":{"partial_json":"{\"id\":7}"}}`,
				`{"type":"message_delta","delta":{"stop_reason":"` + map[string]string{"stop": "tool_use", "length": "max_tokens"}[finish] +
					`"},"usage":{"output_tokens":20}}`,
				`{"type":"message_stop"}`,
			}
	}
	return append([]string{chunk(`{"reasoning_content":"Hm."}`)}, each(chunk(`{"content":%s}`))...), []string{
		chunk(`{"tool_calls":[` + encodeCalls(turn{calls: calls}, quote) + `]}`),
		`{"choices":[{"finish_reason":"` + finish + `"}]}`, `{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":20}}`,
	}
}

// startKnown starts a router that has seen the model give one plain reply.
func startKnown(t *testing.T, d dialect, steps ...http.HandlerFunc) *Router {
	router, _ := d.start(t, append([]http.HandlerFunc{d.say("Hi.")}, steps...)...)
	step(t, router, d.request())
	return router
}

func TestTokensComeBeforeTheReplyEnds(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		start, end := streamOf(d, "stop", "<thi", "nk>Hm.</think> ", "It is ", "$5.")
		heard := make(chan struct{}, 9)
		router := startKnown(t, d, func(w http.ResponseWriter, r *http.Request) {
			events(start...)(w, r)
			<-heard
			events(end...)(w, r)
		}, d.say("Done."))
		req := d.request()
		l, err := listen(t, router, req, func() { heard <- struct{}{} })
		message := l.response.GetMessage()
		if err != nil || !slices.Equal(l.tokens, []string{"It is ", "$5."}) || message.GetText() != "It is $5." ||
			message.Calls[0].Arguments != `{"id":7}` || l.response.Usage.OutputTokens != 20 {
			t.Fatalf("got %q, then %v, %v", l.tokens, l.response, err)
		}
		req.Messages = append(
			req.Messages,
			message,
			&modelv1.Message{Role: modelv1.Role_ROLE_TOOL, CallId: "a", Tool: "accounts.get"},
		)
		step(t, router, req) // The server checks the thinking that goes back.
	})
}

func TestAStreamThatIsCutOffGivesNoCall(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		start, end := streamOf(d, "length", "It is")
		l, err := listen(t, startKnown(t, d, events(slices.Concat(start, end)...)), d.request(), func() {})
		if status.Code(err) != codes.OutOfRange || l.response != nil || strings.Join(l.tokens, "") != "It is✗" {
			t.Errorf("at its limit: %q, %v, %v", l.tokens, l.response, err)
		}
		l, err = listen(t, startKnown(t, d, events(slices.Concat(start, end[:len(end)/3])...)), d.request(), func() {})
		if status.Code(err) != codes.Unavailable || l.response != nil || strings.Join(l.tokens, "") != strings.Repeat("It is✗", 5) {
			t.Errorf("with no end: %q, %v, %v", l.tokens, l.response, err)
		}
	})
}

func TestThinkingThatThePromptOpenedIsNeverStreamed(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		start, end := streamOf(d, "stop", "The PIN is 1234.", "</think>", "I cannot say.")
		thinks := events(slices.Concat(start, end)...)
		router, _ := d.start(t, d.badCall, thinks, d.say("Hi."), thinks)
		step(t, router, d.request()) // A reply with no text shows nothing.
		for range 2 {
			if l, err := listen(t, router, d.request(), func() {}); err != nil || !slices.Equal(l.tokens, []string{"I cannot say."}) {
				t.Errorf("got %q, %v", l.tokens, err)
			}
			step(t, router, d.request())
		}
	})
}

func TestAServerThatRefusesToStreamIsAskedForTheWholeReply(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, _ := d.start(t, d.fail(400, "You must be verified to stream this model."), d.say("Hi."))
		if l, err := listen(t, router, d.request(), func() {}); err != nil || l.response.GetMessage().GetText() != "Hi." {
			t.Errorf("got %v, %v", l.response, err)
		}
	})
}

func TestACallThatAStreamCannotParseIsNoOutage(t *testing.T) {
	for _, d := range []dialect{ollamaDialect, groqDialect} {
		problem := map[string]string{"ollama": `"failed to parse JSON"`, "groq": `{"code":"tool_use_failed"}`}[d.name]
		router, _ := d.start(t, events(`{"error":`+problem+`}`))
		if l, err := listen(t, router, d.request(), func() {}); err != nil || l.response.Message.Calls[0].Tool != "(malformed call)" {
			t.Errorf("%s gave %v, %v", d.name, l.response, err)
		}
	}
}
