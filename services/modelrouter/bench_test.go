package modelrouter

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// BenchmarkChat sets a call with seven tools beside a bare POST of the same bytes. Both include
// the local server, which answers at once.
func BenchmarkChat(b *testing.B) {
	for _, d := range dialects {
		var sent atomic.Pointer[[]byte]
		reply := d.say("", call("b", "tools__t1", `{"account_id":7,"amount":19.99,"reason":"Late fee"}`))
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if sent.Load() == nil {
				body, _ := io.ReadAll(r.Body)
				sent.Store(&body)
			}
			_, _ = io.Copy(io.Discard, r.Body)
			reply(w, r)
		}))
		b.Cleanup(s.Close)
		router, req := open(b, configFor(b, s.URL)), typicalRequest(d)
		chat := func(b *testing.B) {
			if _, err := router.Chat(b.Context(), req); err != nil {
				b.Fatal(err)
			}
		}
		chat(b)
		b.Run(d.name+d.api+"/router", func(b *testing.B) {
			for b.Loop() {
				chat(b)
			}
		})
		b.Run(d.name+d.api+"/bare", func(b *testing.B) {
			for b.Loop() {
				res, err := s.Client().Post(s.URL, "application/json", bytes.NewReader(*sent.Load()))
				if err != nil {
					b.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, res.Body)
				_ = res.Body.Close()
			}
		})
	}
}

func typicalRequest(d dialect) *modelv1.ChatRequest {
	req := d.request()
	req.Price, req.Tools = &modelv1.Price{Input: "0.15", Output: "0.60"}, nil
	req.Messages[0].Text = strings.Repeat("Look the member up before you change anything.\n", 30)
	req.Messages = append(
		req.Messages,
		&modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Calls: []*modelv1.ToolCall{call("a", "tools.t0", `{"account_id":7}`)}},
		&modelv1.Message{
			Role:   modelv1.Role_ROLE_TOOL,
			CallId: "a",
			Tool:   "tools.t0",
			Text:   `[{"id":7,"owner":"Ada Lane","balance":120.50}]`,
		},
	)
	for i := range 7 {
		req.Tools = append(req.Tools, &modelv1.ToolSpec{
			Name:        fmt.Sprintf("tools.t%d", i),
			Description: "Apply a goodwill credit to one member's account, and return the new balance.",
			InputSchema: `{"type":"object","additionalProperties":false,"required":["account_id","amount"],"properties":{` +
				`"account_id":{"type":"integer","description":"The member's account number."},` +
				`"amount":{"type":"number","exclusiveMinimum":0,"description":"In dollars."},"reason":{"type":"string","maxLength":200}}}`,
		})
	}
	return req
}
