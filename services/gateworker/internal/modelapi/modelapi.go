// Package modelapi is the server's side of the protocols in which agents ask their models. It reads
// the conversation from a request, and writes a reply that did not come from a provider of that protocol.
package modelapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const (
	largestRequest = 32 << 20
	// groqPrefix is what Groq's SDK puts before OpenAI's paths.
	groqPrefix = "/openai"

	system    = modelv1.Role_ROLE_SYSTEM
	user      = modelv1.Role_ROLE_USER
	assistant = modelv1.Role_ROLE_ASSISTANT
)

type object = map[string]any

// A protocol reads into a request. It writes a whole reply, and the same as a stream's events.
type protocol struct {
	id       modelv1.Protocol
	provider string
	path     func() *regexp.Regexp
	read     func(*Request, gjson.Result)
	write    func(*Request, *modelv1.Message, *modelv1.Usage) (whole any, events []object)
}

var protocols = []protocol{
	{modelv1.Protocol_PROTOCOL_CHAT_COMPLETIONS, modelname.OpenAI, route(`/v1/chat/completions`), readChat, writeChat},
	{modelv1.Protocol_PROTOCOL_RESPONSES, modelname.OpenAI, route(`/v1/responses`), readResponses, writeResponses},
	{modelv1.Protocol_PROTOCOL_EMBEDDINGS, modelname.OpenAI, route(`/v1/embeddings`), readEmbeddings, writeEmbeddings},
	{modelv1.Protocol_PROTOCOL_MESSAGES, modelname.Anthropic, route(`(?:/v1)?/messages`), readMessages, writeMessages},
	{
		modelv1.Protocol_PROTOCOL_GEMINI, modelname.Google,
		route(`/v1\w*/models/([^/:]+):(?:generateContent|streamGenerateContent)`), readGemini, writeGemini,
	},
	{
		modelv1.Protocol_PROTOCOL_GEMINI_EMBEDDINGS, modelname.Google,
		route(`/v1\w*/models/([^/:]+):(?:embedContent|batchEmbedContents)`), readGeminiEmbeddings, writeGeminiEmbeddings,
	},
}

func route(path string) func() *regexp.Regexp { return lazy.Regexp("^" + path + "$") }

// Variables lead each provider's SDK to a server.
func Variables(origin, token string) map[string]string {
	return map[string]string{
		"OPENAI_BASE_URL": origin + "/v1", "OPENAI_API_BASE": origin + "/v1", "OPENAI_API_KEY": token,
		"ANTHROPIC_BASE_URL": origin, "ANTHROPIC_API_URL": origin, "ANTHROPIC_API_KEY": token,
		"GOOGLE_GEMINI_BASE_URL": origin, "GOOGLE_API_KEY": token, "GEMINI_API_KEY": token,
		"GROQ_BASE_URL": origin, "GROQ_API_BASE": origin, "GROQ_API_KEY": token,
		"OPENAI_AGENTS_DISABLE_TRACING": "1", // That SDK would upload each conversation.
	}
}

// Key is the one that a request has, wherever its protocol puts it.
func Key(r *http.Request) string {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), bearer, r.URL.Query().Get("key"))
}

// A Request is an agent's.
type Request struct {
	// Model is PROVIDER/MODEL.
	Model    string
	Messages []*modelv1.Message
	Tools    []*modelv1.ToolSpec
	Results  []*Result
	Original *modelv1.Original

	protocol *protocol
	sampling modelv1.Sampling
	history  *History
	refusal  error
	// inputAt is where the messages begin that a later request can continue.
	inputAt int
	// calls numbers Gemini's, and dimensions is the length of an embedding.
	calls      numbering
	dimensions int
}

// A Result is what the agent tells its model of a call.
type Result struct {
	*modelv1.Message
	// Failed means that the agent marked it as an error, which only some protocols can.
	Failed bool
	// path is where the request has it.
	path string
}

// Read refuses a request whose effects a gate could not see.
func Read(from *http.Request, history *History) (*Request, error) {
	path, onGroq := strings.CutPrefix(from.URL.Path, groqPrefix)
	at := slices.IndexFunc(protocols, func(p protocol) bool { return p.path().MatchString(path) })
	if at < 0 || from.Method != http.MethodPost {
		return nil, fmt.Errorf("%.20s %.100q is not served; Chat Completions, Responses, Messages, Gemini and embeddings are",
			from.Method, from.URL.Path)
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, from.Body, largestRequest))
	if err != nil {
		return nil, fmt.Errorf("it could not be read within the limit of %d MiB: %w", largestRequest>>20, err)
	}
	body, p := gjson.ParseBytes(data), &protocols[at]
	if !json.Valid(data) || !utf8.Valid(data) || !body.IsObject() {
		return nil, errors.New("it is not a JSON object")
	}
	r := &Request{protocol: p, history: history, Model: body.Get("model").Str, Original: &modelv1.Original{
		Protocol: p.id, Path: path, Body: data, Stream: body.Get("stream").Bool(), Headers: map[string]string{},
	}}
	for _, name := range []string{"Anthropic-Version", "Anthropic-Beta", "OpenAI-Beta"} {
		if values := from.Header.Values(name); len(values) > 0 {
			r.Original.Headers[name] = strings.ToValidUTF8(strings.Join(values, ","), "")
		}
	}
	if inPath := p.path().FindStringSubmatch(path); len(inPath) > 1 {
		r.Model, r.Original.Stream = inPath[1], strings.HasSuffix(path, ":streamGenerateContent")
		r.refuseIf(r.Original.GetStream() && from.URL.Query().Get("alt") != "sse", "a stream without alt=sse")
	}
	if _, _, err := modelname.Parse(r.Model); onGroq {
		r.Model = modelname.Groq + "/" + r.Model
	} else if err != nil {
		r.Model = p.provider + "/" + r.Model
	}
	history.mu.Lock()
	defer history.mu.Unlock()
	p.read(r, body)
	return r, r.refusal
}

// Embeds reports whether it asks for embeddings.
func (r *Request) Embeds() bool { return Embeds(r.Original) }

// Embeds reports whether a request asks for embeddings.
func Embeds(original *modelv1.Original) bool {
	id := original.GetProtocol()
	return id == modelv1.Protocol_PROTOCOL_EMBEDDINGS || id == modelv1.Protocol_PROTOCOL_GEMINI_EMBEDDINGS
}

// Show gives the model another text in place of a result.
func (r *Request) Show(result *Result, text string) {
	result.Text = text
	value := exact.String(text)
	if r.protocol.id == modelv1.Protocol_PROTOCOL_GEMINI {
		if value = text; exact.Object(text) == nil {
			value = exact.String(object{"result": text})
		}
	}
	r.Original.Body = []byte(exact.Set(string(r.Original.GetBody()), result.path, value))
}

// Fill adds the conversation, and the settings that the router's request lacks.
func (r *Request) Fill(to *modelv1.ChatRequest) {
	s, own := to.GetSampling(), &r.sampling
	s.Temperature, s.TopP = cmp.Or(s.Temperature, own.Temperature), cmp.Or(s.TopP, own.TopP)
	s.Seed, s.MaxTokens = cmp.Or(s.Seed, own.Seed), cmp.Or(s.MaxTokens, own.MaxTokens)
	to.Messages, to.Tools, to.Original = r.Messages, r.Tools, r.Original
	r.history.restore(r.Messages)
}

// Answer returns the provider's own bytes if there are any. It gives the reply's calls the ids that their results will have.
func (r *Request) Answer(response *modelv1.ChatResponse) []byte {
	body := response.GetOriginal()
	if len(body) == 0 {
		body = r.encode(r.protocol.write(r, response.GetMessage(), response.GetUsage()))
	}
	if r.protocol.id == modelv1.Protocol_PROTOCOL_GEMINI {
		r.numberCalls(response.GetMessage())
	}
	r.history.remember(r, response.GetMessage(), body)
	return body
}

func (r *Request) encode(whole any, events []object) (body []byte) {
	if !r.Original.GetStream() {
		return []byte(exact.String(whole))
	}
	for _, event := range events {
		if kind, named := event["type"]; named {
			body = fmt.Appendf(body, "event: %s\n", kind)
		}
		body = fmt.Appendf(body, "data: %s\n\n", exact.String(event))
	}
	if r.protocol.id == modelv1.Protocol_PROTOCOL_CHAT_COMPLETIONS {
		body = append(body, "data: [DONE]\n\n"...)
	}
	return body
}

// Send writes what Answer returned.
func (r *Request) Send(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	if r.Original.GetStream() {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	_, _ = w.Write(body) // The client may have gone.
}

// Refuse answers with an error that every protocol's clients read, and do not retry.
func Refuse(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).
		Encode(object{"type": "error", "error": object{"message": err.Error(), "type": "invalid_request_error"}})
}
