package mcpserve

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// An echo says when a call that waits has ended.
type echo struct{ ended chan struct{} }

func (echo) Tools() ([]*mcp.Tool, <-chan struct{}) {
	return []*mcp.Tool{{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)}}, nil
}

func (e echo) Call(ctx context.Context, call *Call) (*mcp.CallToolResult, error) {
	if exact.Object(string(call.Arguments))["say"] == "wait" {
		<-ctx.Done()
		e.ended <- struct{}{}
		return nil, ctx.Err()
	}
	return Text(call.Run), nil
}

func TestASessionIsItsTokensAndOnlyANoticeEndsACall(t *testing.T) { synctest.Test(t, withinASession) }

func withinASession(t *testing.T) {
	ended := make(chan struct{}, 1)
	server := New(t.Context(), echo{ended}, Options{
		Name: "s", Version: "1", Identify: func(*mcp.RequestExtra) (Identity, error) { return Identity{}, nil },
	})
	handler := auth.RequireBearerToken(func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: token}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(server.Handler(Limits{SessionsPerToken: 1}))
	var session string
	connection := t.Context()
	send := func(method, token, body string) string {
		r, w := httptest.NewRequestWithContext(connection, method, "/", strings.NewReader(body)), httptest.NewRecorder()
		r.Header = http.Header{
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Authorization":        {"Bearer " + token},
			"Mcp-Protocol-Version": {"2025-11-25"}, sessionHeader: {session},
		}
		handler.ServeHTTP(w, r)
		if session == "" {
			session = w.Header().Get(sessionHeader)
		}
		text := strings.TrimPrefix(w.Body.String(), "event: message\ndata: ")
		return http.StatusText(w.Code) + " " + exact.String(exact.Object(text))
	}
	send(
		"POST",
		"ann",
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`,
	)
	send("POST", "ann", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	synctest.Wait()
	call := func(say string) string {
		return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo","arguments":{"say":"` + say + `"}}}`
	}
	if got := send("POST", "ann", call("hi")); !strings.Contains(got, "session "+session) {
		t.Errorf("the call is not in the session's run: %s", got)
	}
	for _, id := range []string{"7", `"a-1"`, "999999999999999"} {
		var hangUp func()
		connection, hangUp = context.WithCancel(t.Context())
		go send("POST", "ann", strings.Replace(call("wait"), "7", id, 1))
		synctest.Wait()
		hangUp()
		connection = t.Context()
		cancel := func(id string) {
			send("POST", "ann", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":`+id+`}}`)
			synctest.Wait()
		}
		if cancel(`"7"`); len(ended) > 0 {
			t.Fatalf("a lost connection, or the notice for another call, ended call %s", id)
		}
		if cancel(id); len(ended) == 0 {
			t.Fatalf("the notice did not end call %s", id)
		}
		<-ended
	}
	if got := send("POST", "bob", call("hi")); !strings.HasPrefix(got, "Forbidden") {
		t.Errorf("another token's call: %s", got)
	}
	send("DELETE", "ann", "")
	if got := send("POST", "ann", call("hi")); !strings.HasPrefix(got, "Not Found") {
		t.Errorf("after the session's end: %s", got)
	}
}
