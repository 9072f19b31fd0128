package modelrouter

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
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
	// api is what a profile must say to get it.
	api    string
	check  func(body gjson.Result) error
	encode func(turn) string
	// problem formats an error message.
	problem                   string
	badCall, tooLong, noQuota http.HandlerFunc
	// limited is a 429 that asks for a wait.
	limited func(seconds string) http.HandlerFunc
	// cached is a reply of 1000 tokens in, 400 of them from the cache, and 7 out, with thinking.
	cached    string
	keyHeader string
	// Paths in a request: the first tool, the first earlier call's arguments, and the output limit.
	tool, arguments, maxTokens string
	// sampling is where temperature 0 and seed 7 should land, and what should be absent.
	sampling map[string]string
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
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
		path := strings.Replace(r.URL.RequestURI(), ":streamGenerateContent?alt=sse", ":generateContent", 1)
		if err := d.check(body); err != nil || !json.Valid(raw) || r.Method != http.MethodPost || path != d.path {
			t.Errorf("%s %s is refused: %v\n%s", r.Method, r.URL, err, raw)
		}
		if key := r.Header.Get(d.keyHeader); d.keyHeader != "" && strings.TrimPrefix(key, "Bearer ") != testKey {
			t.Errorf("%s is %q", d.keyHeader, key)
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
	env := map[string]string{"OLLAMA_HOST": address, "OPENAI_BASE_URL": address + "/v1", "OPENAI_API_KEY": testKey,
		"GROQ_BASE_URL": address, "GROQ_API_KEY": testKey, "ANTHROPIC_BASE_URL": address, "ANTHROPIC_API_KEY": testKey,
		"GOOGLE_GEMINI_BASE_URL": address, "GEMINI_API_KEY": testKey}
	cfg, err := ConfigFromEnv(func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	cfg.RetryDelay, cfg.Home = time.Millisecond, t.TempDir()
	return cfg
}

func open(t testing.TB, cfg Config) *Router {
	router := New(cfg)
	t.Cleanup(router.Close)
	return router
}

func (d dialect) start(t *testing.T, steps ...http.HandlerFunc) (*Router, *server) {
	s := d.serve(t, steps...)
	return open(t, configFor(t, s.URL)), s
}

func (d dialect) request() *modelv1.ChatRequest {
	return &modelv1.ChatRequest{
		Model:    d.name + "/org/m",
		Sampling: &modelv1.Sampling{Api: d.api},
		Messages: []*modelv1.Message{
			{Role: modelv1.Role_ROLE_SYSTEM, Text: "Help members."},
			{Role: modelv1.Role_ROLE_USER, Text: "What is my balance?"},
		},
		Tools: []*modelv1.ToolSpec{
			{
				Name:        "accounts.get",
				Description: "Read one.",
				InputSchema: `{"type":"object","properties":{"id":{"type":"integer","maximum":9007199254740993}}}`,
			},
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
