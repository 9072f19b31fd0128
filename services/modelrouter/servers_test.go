package modelrouter

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const testKey = "sk-test-0123456789"

// A turn is what a stand-in model says, in no provider's format. Each uses 100 tokens in and 20 out.
type turn struct {
	text   string
	calls  []*modelv1.ToolCall
	finish string
}

// A dialect is one provider's format, and the rules that its real server enforces.
type dialect struct {
	name, path string
	check      func(body gjson.Result) error
	encode     func(turn) string
	// problem formats an error message.
	problem                string
	badCall, tooLong       http.HandlerFunc
	sampling, maxTokensKey string
}

var ollamaDialect = dialect{
	name: "ollama", path: "/api/chat", check: checkOllama,
	encode: func(t turn) string {
		return fmt.Sprintf(`{"message":{"role":"assistant","content":%s,"tool_calls":[%s]},"done":true,"done_reason":%q,`+
			`"prompt_eval_count":100,"eval_count":20}`, quote(t.text), encodeCalls(t, strings.Clone), t.finish)
	},
	problem:  `{"error":%q}`,
	badCall:  respond(500, `{"error":"error parsing tool call: raw='{\"id\":'"}`),
	tooLong:  respond(400, `{"error":"the input length exceeds the context length"}`),
	sampling: "options.", maxTokensKey: "num_predict",
}

var openAIDialect = dialect{
	name: "openai", path: "/v1/chat/completions", check: checkOpenAI,
	encode: func(t turn) string {
		return fmt.Sprintf(`{"choices":[{"finish_reason":%q,"message":{"role":"assistant","content":%s,"tool_calls":[%s]}}],`+
			`"usage":{"prompt_tokens":100,"completion_tokens":20}}`, t.finish, quote(t.text), encodeCalls(t, quote))
	},
	problem:      `{"error":{"message":%q}}`,
	badCall:      respond(400, `{"error":{"code":"tool_use_failed","message":"Failed","failed_generation":"<function=accounts__get"}}`),
	tooLong:      respond(400, `{"error":{"code":"context_length_exceeded","message":"Too long"}}`),
	maxTokensKey: "max_tokens",
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func encodeCalls(t turn, arguments func(string) string) string {
	var calls []string
	for _, c := range t.calls {
		calls = append(calls, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%s,"arguments":%s}}`,
			c.Id, quote(c.Tool), arguments(c.Arguments)))
	}
	return strings.Join(calls, ",")
}

var legalName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func checkShared(body gjson.Result, arguments func(gjson.Result) string) error {
	if body.Get("model").Str != "org/m" || body.Get("script").Exists() {
		return fmt.Errorf("wrong model, or a script")
	}
	for _, tool := range body.Get("tools").Array() {
		if tool.Get("type").Str != "function" || !legalName.MatchString(tool.Get("function.name").Str) || !tool.Get("function.parameters").IsObject() {
			return fmt.Errorf("illegal tool %s", tool.Raw)
		}
	}
	open := map[string]bool{}
	for _, message := range body.Get("messages").Array() {
		id := message.Get("tool_call_id").Str
		if role := message.Get("role").Str; role == "" || role == "tool" && !open[id] || role != "tool" && len(open) > 0 {
			return fmt.Errorf("message out of order: %s", message.Raw)
		}
		delete(open, id)
		for _, call := range message.Get("tool_calls").Array() {
			var object map[string]any
			if json.Unmarshal([]byte(arguments(call.Get("function.arguments"))), &object) != nil ||
				!legalName.MatchString(call.Get("function.name").Str) || call.Get("id").Str == "" {
				return fmt.Errorf("illegal call %s", call.Raw)
			}
			open[call.Get("id").Str] = true
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("unanswered calls %v", open)
	}
	return nil
}

func checkOllama(body gjson.Result) error {
	if body.Get("options.num_ctx").Int() < 1 || body.Get("truncate").Type != gjson.False || body.Get("shift").Type != gjson.False {
		return fmt.Errorf("the request allows silent truncation")
	}
	for _, message := range body.Get(`messages.#(role=="tool")#`).Array() {
		if message.Get("tool_name").Str == "" {
			return fmt.Errorf("a result has no tool_name")
		}
	}
	return checkShared(body, func(arguments gjson.Result) string { return arguments.Raw })
}

func checkOpenAI(body gjson.Result) error {
	if tools := body.Get("tools"); tools.Exists() && len(tools.Array()) == 0 {
		return fmt.Errorf("an empty list of tools")
	}
	return checkShared(body, func(arguments gjson.Result) string { return arguments.Str })
}

func (d dialect) say(text string, calls ...*modelv1.ToolCall) http.HandlerFunc {
	return respond(200, d.encode(turn{text, calls, "stop"}))
}

func (d dialect) fail(code int, message string, header ...string) http.HandlerFunc {
	return respond(code, fmt.Sprintf(d.problem, message), header...)
}

func respond(code int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// A server plays its steps in order, and then repeats the last.
type server struct {
	*httptest.Server
	connections atomic.Int64

	mu     sync.Mutex
	bodies []gjson.Result
}

func (d dialect) serve(t *testing.T, steps ...http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body)
		body := gjson.ParseBytes(raw)
		if err := d.check(body); err != nil || !json.Valid(raw) || r.Method != http.MethodPost || r.URL.Path != d.path {
			t.Errorf("%s %s is refused: %v\n%s", r.Method, r.URL, err, raw)
		}
		s.mu.Lock()
		step := steps[min(len(s.bodies), len(steps)-1)]
		s.bodies = append(s.bodies, body)
		s.mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(raw))
		step(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *server) requests() []gjson.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bodies
}

// configFor points every provider at the test's own server.
func configFor(t testing.TB, address string) Config {
	env := map[string]string{"OLLAMA_HOST": address, "OPENAI_BASE_URL": address + "/v1", "OPENAI_API_KEY": testKey}
	cfg, err := ConfigFromEnv(func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	cfg.RetryDelay = time.Millisecond
	return cfg
}

func (d dialect) start(t *testing.T, steps ...http.HandlerFunc) (*Router, *server) {
	s := d.serve(t, steps...)
	return New(configFor(t, s.URL)), s
}

func (d dialect) request() *modelv1.ChatRequest {
	return &modelv1.ChatRequest{
		Model: d.name + "/org/m",
		Messages: []*modelv1.Message{
			{Role: modelv1.Role_ROLE_SYSTEM, Text: "Help members."},
			{Role: modelv1.Role_ROLE_USER, Text: "What is my balance?"},
		},
		Tools: []*modelv1.ToolSpec{
			{Name: "accounts.get", Description: "Read one.", InputSchema: `{"type":"object","properties":{"id":{"type":"integer","maximum":9007199254740993}}}`},
			{Name: "plain__name"},
		},
	}
}

func call(id, tool, arguments string) *modelv1.ToolCall {
	return &modelv1.ToolCall{Id: id, Tool: tool, Arguments: arguments}
}

// step asks for the next message, and adds it to req with a result for each of its calls.
func step(t *testing.T, router *Router, req *modelv1.ChatRequest) *modelv1.ChatResponse {
	t.Helper()
	res, err := router.Chat(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	req.Messages = append(req.Messages, res.Message)
	for _, c := range res.Message.Calls {
		req.Messages = append(req.Messages, &modelv1.Message{Role: modelv1.Role_ROLE_TOOL, CallId: c.Id, Tool: c.Tool, Text: "[]"})
	}
	return res
}

func wantFailure(t *testing.T, router *Router, req *modelv1.ChatRequest, code codes.Code, words ...string) *status.Status {
	t.Helper()
	res, err := router.Chat(t.Context(), req)
	st := status.Convert(err)
	if res != nil || st.Code() != code {
		t.Fatalf("got %v, %v; want %v", res, err, code)
	}
	for _, word := range append(words, req.Model) {
		if !strings.Contains(st.Message(), word) {
			t.Errorf("%q lacks %q", st.Message(), word)
		}
	}
	return st
}
