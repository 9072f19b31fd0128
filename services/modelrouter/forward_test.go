package modelrouter

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

type forwarded struct{ target, body, headers string }

// forwardingTo returns a router whose providers all give one answer, and what they were last sent.
func forwardingTo(t *testing.T, answer string, budget int64) (*Router, *forwarded) {
	got := &forwarded{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*got = forwarded{r.URL.String(), string(body), r.Header.Get("Authorization") + r.Header.Get("X-Goog-Api-Key")}
		if !strings.HasPrefix(answer, "{") {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	at := Endpoint{BaseURL: address, Key: "real-key"}
	router := New(
		Config{Home: t.TempDir(), BudgetNanoUSD: &budget, RetryDelay: time.Microsecond, OpenAI: at, Anthropic: at, Google: at},
	)
	t.Cleanup(router.Close)
	return router, got
}

func eventsOf(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

const wholeResponse = `{"status":"completed","usage":{"input_tokens":7,"output_tokens":3},"output":[{"type":"reasoning"},` +
	`{"type":"message","content":[{"text":"Hi"}]},{"type":"function_call","call_id":"c","name":"pay","arguments":"{\"n\":1}"}]}`

func TestForwarding(t *testing.T) {
	for name, c := range map[string]struct {
		model        string
		protocol     modelv1.Protocol
		path, target string
		events       []string
	}{
		"chat completions": {"openai/m", modelv1.Protocol_PROTOCOL_CHAT_COMPLETIONS, "", "/chat/completions", []string{
			`{"choices":[{"delta":{"content":"Hi","tool_calls":[{"index":0,"id":"c","function":{"name":"pay","arguments":"{\"n\""}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}}]}`,
			`{"choices":[{"delta":{},"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`,
		}},
		"responses": {"openai/m", modelv1.Protocol_PROTOCOL_RESPONSES, "", "/responses", []string{
			`{"type":"response.created","response":{"status":"in_progress","error":null}}`,
			`{"type":"response.completed","response":` + wholeResponse + `}`,
		}},
		"messages": {"anthropic/m", modelv1.Protocol_PROTOCOL_MESSAGES, "", "/v1/messages", []string{
			`{"type":"message_start","message":{"content":[],"stop_reason":null,"usage":{"input_tokens":7,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"text":"Hi"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c","name":"pay","input":{}}}`,
			`{"type":"content_block_delta","index":1,"delta":{"partial_json":"{\"n\""}}`,
			`{"type":"content_block_delta","index":1,"delta":{"partial_json":":1}"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":3}}`,
			`{"type":"message_stop"}`,
		}},
		"gemini": {
			"google/m", modelv1.Protocol_PROTOCOL_GEMINI, "/v1beta/models/own:streamGenerateContent",
			"/v1beta/models/m:streamGenerateContent?alt=sse", []string{
				`{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}],"usageMetadata":{"promptTokenCount":7}}`,
				`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"pay","args":{"n":1}}}]},"finishReason":"STOP"}],` +
					`"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3}}`,
			},
		},
	} {
		const body = `{"model":"m", "z":{"b":1.10,"a":"<"}, "stream_options":{"include_usage":true}}`
		request := &modelv1.ChatRequest{Model: c.model, Price: &modelv1.Price{Input: "1", Output: "1"}, Original: &modelv1.Original{
			Protocol: c.protocol, Path: c.path, Body: []byte(body), Stream: true, MaxTokens: 9, Untranslatable: []string{"z"},
		}}
		t.Run(name+" goes both ways unchanged", func(t *testing.T) {
			router, got := forwardingTo(t, eventsOf(c.events...), defaultBudget)
			response, err := router.Chat(t.Context(), request)
			if err != nil || got.body != body || got.target != c.target || !strings.HasSuffix(got.headers, "real-key") {
				t.Fatalf("the provider got %+v: %v", got, err)
			}
			message := response.GetMessage()
			if string(response.GetOriginal()) != eventsOf(c.events...) || response.GetUsage().GetCostNanoUsd() != 10_000 ||
				message.GetText() != "Hi" || len(message.GetCalls()) != 1 || message.GetCalls()[0].GetArguments() != `{"n":1}` {
				t.Errorf("the answer is %v", response)
			}
		})
		t.Run(name+" that breaks off is no answer", func(t *testing.T) {
			router, _ := forwardingTo(t, eventsOf(c.events[:len(c.events)-1]...), defaultBudget)
			if response, err := router.Chat(t.Context(), request); status.Code(err) != codes.Unavailable {
				t.Errorf("got %v, %v", response, err)
			}
		})
		t.Run(name+" stays under the cap", func(t *testing.T) {
			router, got := forwardingTo(t, eventsOf(c.events...), 1)
			if _, err := router.Chat(t.Context(), request); status.Code(err) != codes.FailedPrecondition || got.body != "" {
				t.Errorf("the provider got %+v: %v", got, err)
			}
		})
	}
}

func TestAForwardedRequestGetsOnlyWhatItsCostNeeds(t *testing.T) {
	reply := `{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`
	router, got := forwardingTo(t, eventsOf(reply, `{"choices":[],"usage":{"prompt_tokens":7}}`, "[DONE]"), defaultBudget)
	response, err := router.Chat(t.Context(), &modelv1.ChatRequest{Model: "openai/m", Original: &modelv1.Original{
		Protocol: modelv1.Protocol_PROTOCOL_CHAT_COMPLETIONS, Body: []byte(`{"model":"own"}`), Stream: true,
	}})
	if want := `{"max_tokens":4096,"stream_options":{"include_usage":true},"model":"m"}`; err != nil || got.body != want {
		t.Fatalf("the provider got %s, want %s: %v", got.body, want, err)
	}
	if string(response.GetOriginal()) != eventsOf(reply, "[DONE]") || response.GetUsage().GetInputTokens() != 7 {
		t.Errorf("the answer is %v", response)
	}
}

func TestAnotherProtocolIsTranslatedOnlyWhole(t *testing.T) {
	router, got := forwardingTo(t, `{"content":[{"type":"text","text":"Hi"}],"stop_reason":"end_turn"}`, defaultBudget)
	request := &modelv1.ChatRequest{
		Model: "anthropic/m", Messages: []*modelv1.Message{{Role: modelv1.Role_ROLE_USER, Text: "Hello"}},
		Original: &modelv1.Original{Protocol: modelv1.Protocol_PROTOCOL_RESPONSES, Untranslatable: []string{"strict"}},
	}
	if _, err := router.Chat(
		t.Context(),
		request,
	); !strings.Contains(status.Convert(err).Message(), "losing strict") ||
		got.body != "" {
		t.Errorf("the provider got %+v: %v", got, err)
	}
	request.Original.Untranslatable = nil
	if response, err := router.Chat(
		t.Context(),
		request,
	); response.GetMessage().GetText() != "Hi" ||
		response.GetOriginal() != nil {
		t.Errorf("got %v, %v", response, err)
	}
}
