package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A Chat is a request to the model server.
type Chat struct {
	Model    string
	Stream   bool
	Messages []struct{ Role, Content string }
}

// Step counts the assistant's messages since the user last spoke.
func (c Chat) Step() (step int) {
	for _, message := range c.Messages {
		switch message.Role {
		case "user":
			step = 0
		case "assistant":
			step++
		}
	}
	return step
}

// Last is the latest message of a role.
func (c Chat) Last(role string) (content string) {
	for _, message := range c.Messages {
		if message.Role == role {
			content = message.Content
		}
	}
	return content
}

// An Answer is a reply, a tool call, or a failure.
type Answer struct {
	Text       string
	Tool, Args string
	// Finish replaces the usual finish reason, and Status makes the answer an HTTP error.
	Finish string
	Status int
	// Midway, if set, makes the answer to a request for a stream come word by word. It is called after the second word.
	Midway func()
}

// Model serves OpenAI's Chat Completions on loopback, and returns the variable that points at it.
func Model(t testing.TB, answer func(Chat) Answer) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var chat Chat
		if err := json.NewDecoder(r.Body).Decode(&chat); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		a := answer(chat)
		w.Header().Set("Content-Type", "application/json")
		if a.Status != 0 {
			w.Header().Set("Retry-After", "0")
			http.Error(w, `{"error": {"message": "the model is down"}}`, a.Status)
			return
		}
		message, finish := map[string]any{"role": "assistant", "content": a.Text}, "stop"
		if a.Tool != "" {
			finish, message["tool_calls"] = "tool_calls", []any{map[string]any{
				"id": fmt.Sprint("call_", len(chat.Messages)), "type": "function",
				"function": map[string]any{"name": strings.ReplaceAll(a.Tool, ".", "__"), "arguments": a.Args},
			}}
		}
		if a.Finish != "" {
			finish = a.Finish
		}
		if chat.Stream && a.Midway != nil {
			stream(w, a, message["tool_calls"], finish)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]any{
			"id": "reply", "object": "chat.completion", "created": 1, "model": chat.Model,
			"choices": []any{map[string]any{"index": 0, "message": message, "finish_reason": finish}},
			"usage":   map[string]any{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
		})
	}))
	t.Cleanup(server.Close)
	return "OPENAI_BASE_URL=" + server.URL
}

func stream(w http.ResponseWriter, a Answer, calls any, finish string) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choice map[string]any) {
		chunk, _ := json.Marshal(map[string]any{"choices": []any{choice}})
		fmt.Fprintf(w, "data: %s\n\n", chunk)
		_ = http.NewResponseController(w).Flush()
	}
	for i, word := range strings.SplitAfter(a.Text, " ") {
		if send(map[string]any{"delta": map[string]any{"content": word}}); i == 1 {
			a.Midway()
		}
	}
	send(map[string]any{"delta": map[string]any{"tool_calls": calls}, "finish_reason": finish})
}
