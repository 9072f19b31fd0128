package mcpserve

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

type echo struct{}

func (echo) EndRun(string) {}

func (echo) Tools() ([]*mcp.Tool, <-chan struct{}) {
	return []*mcp.Tool{
		{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)},
		{
			Name:        "routed",
			InputSchema: json.RawMessage(`{"type":"object","properties":{"say":{"type":"string","x-mcp-header":"Say"}}}`),
		},
	}, nil
}

func (echo) Call(ctx context.Context, call *Call) (*mcp.CallToolResult, error) {
	switch exact.Object(string(call.Arguments))["say"] {
	case "ask":
		return Text("yes"), call.Ask(Question{Message: "Well?"})
	case "fail":
		return nil, errors.New("no")
	case "wait":
		<-ctx.Done()
		return nil, ctx.Err()
	case "nothing":
		return &mcp.CallToolResult{}, nil
	}
	return &mcp.CallToolResult{Meta: mcp.Meta{"run": call.Run}, StructuredContent: call.Arguments, Content: []mcp.Content{
		&mcp.TextContent{Text: string(call.Arguments)}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte{1}},
	}}, nil
}

func TestASlowAnswerIsKeptAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		response := httptest.NewRecorder()
		w := awaitAnswer(response)
		time.Sleep(70 * time.Second)
		w.answer([]byte("{\r\n}"))
		time.Sleep(time.Minute)
		if got := response.Header().Get("Content-Type") +
			response.Body.String(); got != "text/event-stream:\n\n:\n\nevent: message\ndata: {  }\n\n" || !response.Flushed {
			t.Errorf("%q", got)
		}
	})
}

func TestTheShortWayAnswersAsTheSDKDoes(t *testing.T) {
	const plain = "Mcp-Protocol-Version: 2026-07-28\nMcp-Method: tools/call\nMcp-Name: echo\nShipyard-Run: r\nContent-Type: application/json\nAccept: application/json, text/event-stream\n\n" +
		`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo","arguments":{"say":"hi"},"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientInfo":{"name":"c","version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}}}`
	server := New(
		t.Context(),
		echo{},
		Options{Name: "s", Version: "1", Identify: func(*mcp.RequestExtra) (Identity, error) { return Identity{}, nil }},
	)
	request := func(text string) *http.Request {
		headers, body, _ := strings.Cut(text, "\n\n")
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		for line := range strings.SplitSeq(headers, "\n") {
			name, value, _ := strings.Cut(line, ": ")
			r.Header.Add(name, value)
		}
		return r
	}
	state := regexp.MustCompile(`"requestState":"[^"]+"`)
	answer := func(handler http.Handler, text string) string {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, request(text))
		body := state.ReplaceAllString(strings.TrimPrefix(w.Body.String(), "event: message\ndata: "), `"requestState":"s"`)
		if object := exact.Object(body); object != nil {
			body = exact.String(object)
		}
		return http.StatusText(w.Code) + " " + body
	}
	for short, changes := range map[bool][][]string{
		true: {
			{}, {`"id":7`, `"id":"a-1"`}, {`"id":7`, `"id" : 0 `}, {`"hi"`, `12345678901234567.10`}, {`"hi"`, `"<é\u2028\"\n>"`},
			{"hi", "fail"}, {`{"say":"hi"}`, "{\n\"say\": 1}"}, {"hi", "nothing"}, {"hi", "ask"},
			{"hi", "ask", `ities":{}`, `ities":{"elicitation":{}}`},
			{"hi", "ask", `ities":{}`, `ities":{"elicitation":{"url":{}}}`},
			{"hi", "ask", `ities":{}`, `ities":{"elicitation":{"form":{},"url":{}}}`}, {`"arguments":{"say":"hi"},`, ""},
			{`{"say":"hi"}`, "null"},
			{"Shipyard-Run: r\n", ""}, {"Shipyard-Run", "Mcp-Session-Id"}, {`"id":7`, `"id":""`},
		},
		false: {
			{"echo", "routed"}, {"echo", "other"}, {"Name: echo", "Name: routed"}, {`"echo"`, `"routed"`},
			{"Name: echo", "Name: echo\nMcp-Name: echo"},
			{`"id":7,`, ""}, {`"id":7`, `"id":null`}, {`"id":7`, `"id":1.5`}, {`"id":7`, `"id":-1`}, {`"id":7`, `"id":07`},
			{`"id":7`, `"id":"\u0061"`}, {`"2.0"`, `"1.0"`}, {`"tools/call"`, `"tools/list"`},
			{`"name":"echo"`, `"Name":"echo"`},
			{`"2026-07-28"`, `"2025-11-25"`}, {"2026-07-28", "2030-01-01"}, {`ities":{}`, `ities":null`},
			{`ities":{}`, `ities":3`}, {`"name":"c"`, `"name":3`},
			{`"_meta":{`, `"_meta":{"progressToken":1,`}, {`"_meta"`, `"requestState":"x","_meta"`}, {"}}}}", "}}}"},
			{"}}}}", "}}}} x"}, {`"hi"`, `hi`},
			{", text/event-stream", ""}, {"Type: application/json", "Type: text/plain"},
			{"hi", strings.Repeat("a", largestPlain)},
		},
	} {
		for _, change := range changes {
			text := strings.NewReplacer(change...).Replace(plain)
			if took := server.readPlain(request(text), Limits{}) != nil; took != short {
				t.Errorf("%.80q: the short way is %t", change, took)
			}
			if got, want := answer(server.Handler(Limits{}), text), answer(Handler(server.Server, Limits{}), text); got != want {
				t.Errorf("%.80q:\n got %.600s\nwant %.600s", change, got, want)
			}
		}
	}
}

func TestTheShortWayWithinASession(t *testing.T) { synctest.Test(t, shortWayWithinASession) }

func shortWayWithinASession(t *testing.T) {
	server := New(t.Context(), echo{}, Options{
		Name: "s", Version: "1", Identify: func(*mcp.RequestExtra) (Identity, error) { return Identity{}, nil },
		Brief: func(tool string) bool { return tool == "echo" },
	})
	handler := auth.RequireBearerToken(func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: token}, nil
	}, &auth.RequireBearerTokenOptions{AllowMissingExpiration: true})(server.Handler(Limits{SessionsPerToken: 1}))
	var session string
	connection := t.Context()
	send := func(method, token, body string) (answer string, short bool) {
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
		text, streamed := strings.CutPrefix(w.Body.String(), "event: message\ndata: ")
		return http.StatusText(w.Code) + " " + exact.String(exact.Object(text)), w.Code == http.StatusOK && !streamed
	}
	send(
		"POST",
		"ann",
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`,
	)
	send("POST", "ann", `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	synctest.Wait()
	call := func(tool, say string) string {
		return `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"` + tool + `","arguments":{"say":"` + say +
			`"}}}`
	}
	compare := func(say string) {
		// Progress is not plain, so this call goes through the SDK and vouches for the next.
		want, _ := send(
			"POST",
			"ann",
			strings.Replace(call("echo", say), `"arguments"`, `"_meta":{"progressToken":1},"arguments"`, 1),
		)
		if got, short := send("POST", "ann", call("echo", say)); got != want || !short {
			t.Errorf("the short way is %t:\n got %s\nwant %s", short, got, want)
		}
	}
	for _, say := range []string{"hi", "fail", "nothing"} {
		compare(say)
	}
	for _, id := range []string{"7", `"a-1"`, "999999999999999"} {
		ended := make(chan string, 1)
		var hangUp func()
		connection, hangUp = context.WithCancel(t.Context())
		go func() {
			answer, _ := send("POST", "ann", strings.Replace(call("echo", "wait"), "7", id, 1))
			ended <- answer
		}()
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
		if cancel(id); len(ended) == 0 || <-ended != "OK null" {
			t.Fatalf("the notice did not end call %s with no answer", id)
		}
	}
	if _, short := send("POST", "ann", call("routed", "hi")); short {
		t.Error("a tool that is not brief took the short way")
	}
	if got, _ := send("POST", "bob", call("echo", "hi")); !strings.HasPrefix(got, "Forbidden") {
		t.Errorf("another token's call: %s", got)
	}
	send("DELETE", "ann", "")
	if got, _ := send("POST", "ann", call("echo", "hi")); !strings.HasPrefix(got, "Not Found") {
		t.Errorf("after the session's end: %s", got)
	}
}
