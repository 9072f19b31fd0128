package modelrouter

import (
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// TestRealServers runs each adapter against the servers that make test-model starts. The model is asked
// for a call, is given its result in a stream, and is cut off.
func TestRealServers(t *testing.T) {
	model, ollama, llama := os.Getenv("REAL_MODEL"), os.Getenv("REAL_OLLAMA"), os.Getenv("REAL_LLAMA_CPP")
	if model == "" {
		t.Skip("make test-model runs this")
	}
	for _, tc := range []struct{ server, address, provider, api string }{
		{"Ollama", ollama, "ollama", ""},
		{"Ollama", ollama, "openai", "chat"},
		{"Ollama", ollama, "openai", "responses"},
		{"Ollama", ollama, "anthropic", ""},
		// It serves under /openai, as Groq does.
		{"llama.cpp", llama + "/openai", "openai", "chat"},
		{"llama.cpp", llama + "/openai", "openai", "responses"},
		{"llama.cpp", llama + "/openai", "anthropic", ""},
		{"llama.cpp", llama, "groq", ""},
	} {
		t.Run(tc.server+"/"+tc.provider+"/"+tc.api, func(t *testing.T) {
			router := open(t, configFor(t, tc.address))
			request := func(text string, limit int64) *modelv1.ChatRequest {
				return &modelv1.ChatRequest{
					Model: tc.provider + "/" + model, Price: &modelv1.Price{Input: "0", Output: "0"},
					Sampling: &modelv1.Sampling{Api: tc.api, Temperature: new(0.0), MaxTokens: &limit, ContextTokens: new(int64(2048))},
					Messages: []*modelv1.Message{
						{Role: modelv1.Role_ROLE_SYSTEM, Text: "You help a bank's members."},
						{Role: modelv1.Role_ROLE_USER, Text: text},
					},
				}
			}
			step(t, router, request("Say only: hello", 100)) // The router streams once it has seen how the model's text starts.
			req := request("What is the balance of account 7?", 100)
			req.Tools = []*modelv1.ToolSpec{{
				Name: "accounts.balance", Description: "Gives an account's balance.",
				InputSchema: `{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`,
			}}
			first := step(t, router, req)
			if calls := first.Message.Calls; len(calls) == 0 || calls[0].Tool != "accounts.balance" ||
				!strings.Contains(calls[0].Arguments, "7") || first.Usage.InputTokens == 0 || first.Usage.OutputTokens == 0 {
				t.Fatalf("the first reply is %v", first)
			}
			req.Messages[len(req.Messages)-1].Text = `{"balance": "$412"}`
			l, err := listen(t, router, req, func() {})
			text := l.response.GetMessage().GetText()
			if err != nil || len(l.tokens) < 2 || strings.TrimSpace(strings.Join(l.tokens, "")) != strings.TrimSpace(text) ||
				!strings.Contains(text, "412") || l.response.Usage.OutputTokens == 0 {
				t.Errorf("the stream gave %q, then %v, %v", l.tokens, l.response, err)
			}
			long := request("Tell me a long story.", 16)
			if res, err := router.Chat(t.Context(), long); status.Code(err) != codes.OutOfRange {
				t.Errorf("a reply at its limit gave %v, %v", res, err)
			}
			if l, err := listen(t, router, long, func() {}); status.Code(err) != codes.OutOfRange {
				t.Errorf("a stream at its limit gave %v, %v", l.response, err)
			}
		})
	}
}
