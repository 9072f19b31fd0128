// Package openaiapi is the server's side of OpenAI's Chat Completions.
package openaiapi

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

type object = map[string]any

// content is a string, or a list of text parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		if part.Type != "text" {
			return fmt.Errorf("content of type %q is not supported", part.Type)
		}
		*c += content(part.Text)
	}
	return nil
}

type function struct {
	Name, Description, Arguments string
	Parameters                   json.RawMessage
}

// A Request is a client's.
type Request struct {
	Model    string
	Stream   bool
	Messages []struct {
		Role    string
		Content content
		CallID  string `json:"tool_call_id"`
		Calls   []struct {
			ID       string
			Function function
		} `json:"tool_calls"`
	}
	Tools               []struct{ Function function }
	Temperature         *float64
	Seed                *int64
	TopP                *float64              `json:"top_p"`
	MaxTokens           *int64                `json:"max_tokens"`
	MaxCompletionTokens *int64                `json:"max_completion_tokens"`
	ToolChoice          any                   `json:"tool_choice"`
	Format              struct{ Type string } `json:"response_format"`
}

var roles = map[string]modelv1.Role{
	"system": modelv1.Role_ROLE_SYSTEM, "developer": modelv1.Role_ROLE_SYSTEM, "user": modelv1.Role_ROLE_USER,
	"assistant": modelv1.Role_ROLE_ASSISTANT, "tool": modelv1.Role_ROLE_TOOL,
}

// Read refuses what the router would have to leave out, since the agent would then not be the real one.
func Read(body io.Reader) (*Request, error) {
	r := &Request{}
	if err := json.NewDecoder(body).Decode(r); err != nil {
		return nil, err
	}
	if choice, _ := r.ToolChoice.(string); r.ToolChoice != nil && choice != "auto" ||
		cmp.Or(r.Format.Type, "text") != "text" {
		return nil, errors.New("only tool_choice auto and response_format text are supported")
	}
	for _, message := range r.Messages {
		if _, ok := roles[message.Role]; !ok {
			return nil, fmt.Errorf("role %q is not supported", message.Role)
		}
	}
	return r, nil
}

// Fill adds the conversation, and the settings that the router's request lacks. Kept is by call id.
func (r *Request) Fill(to *modelv1.ChatRequest, kept map[string]*modelv1.ProviderData) {
	s, tools := to.GetSampling(), map[string]string{}
	s.Temperature, s.TopP = cmp.Or(s.Temperature, r.Temperature), cmp.Or(s.TopP, r.TopP)
	s.Seed, s.MaxTokens = cmp.Or(s.Seed, r.Seed), cmp.Or(s.MaxTokens, r.MaxCompletionTokens, r.MaxTokens)
	for _, m := range r.Messages {
		message := &modelv1.Message{Role: roles[m.Role], Text: string(m.Content), CallId: m.CallID, Tool: tools[m.CallID]}
		for _, call := range m.Calls {
			tools[call.ID], message.ProviderData = call.Function.Name, kept[call.ID]
			message.Calls = append(
				message.Calls,
				&modelv1.ToolCall{Id: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments},
			)
		}
		to.Messages = append(to.Messages, message)
	}
	for _, tool := range r.Tools {
		f := tool.Function
		to.Tools = append(
			to.Tools,
			&modelv1.ToolSpec{Name: f.Name, Description: f.Description, InputSchema: cmp.Or(string(f.Parameters), `{"type":"object"}`)},
		)
	}
}

// Answer writes a whole reply, as events if the client asked for a stream.
func (r *Request) Answer(w http.ResponseWriter, response *modelv1.ChatResponse) {
	message, finish := object{"role": "assistant", "content": response.GetMessage().GetText()}, "stop"
	var calls []object
	for i, call := range response.GetMessage().GetCalls() {
		calls = append(
			calls,
			object{
				"index":    i,
				"id":       call.GetId(),
				"type":     "function",
				"function": object{"name": call.GetTool(), "arguments": call.GetArguments()},
			},
		)
		message["tool_calls"], finish = calls, "tool_calls"
	}
	in, out := response.GetUsage().GetInputTokens(), response.GetUsage().GetOutputTokens()
	id, usage := "chatcmpl-"+rand.Text(), object{"prompt_tokens": in, "completion_tokens": out, "total_tokens": in + out}
	encode := func(kind string, choice, usage object) string {
		choice["index"] = 0
		return exact.String(
			object{
				"id":      id,
				"object":  kind,
				"created": time.Now().Unix(),
				"model":   r.Model,
				"choices": []object{choice},
				"usage":   usage,
			},
		)
	}
	kind, body := "application/json", encode("chat.completion", object{"message": message, "finish_reason": finish}, usage)
	if r.Stream {
		const chunk = "chat.completion.chunk"
		kind, body = "text/event-stream", fmt.Sprintf("data: %s\n\ndata: %s\n\ndata: [DONE]\n\n",
			encode(chunk, object{"delta": message}, nil),
			encode(chunk, object{"delta": object{}, "finish_reason": finish}, usage))
	}
	w.Header().Set("Content-Type", kind)
	_, _ = io.WriteString(w, body) // The client may have gone.
}

// Refuse answers with an error that clients do not retry.
func Refuse(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(object{"error": object{"message": err.Error(), "type": "invalid_request_error"}})
}
