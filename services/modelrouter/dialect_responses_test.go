package modelrouter

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const reasoningItem = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"` + signature + `"}`

var responsesDialect = func() dialect {
	d := openAIDialect
	d.api, d.path, d.check = "responses", "/v1/responses", checkResponses
	d.encode = func(t turn) string {
		items := []string{
			reasoningItem,
			`{"type":"message","id":"msg_1","content":[{"type":"output_text","text":` + quote(t.text) + `}]}`,
		}
		for _, c := range t.calls {
			items = append(items, fmt.Sprintf(`{"type":"function_call","id":"fc_1","call_id":%q,"name":%s,"arguments":%s}`,
				c.Id, quote(c.Tool), quote(c.Arguments)))
		}
		status := map[string]string{
			"stop": `"completed"`, "length": `"incomplete","incomplete_details":{"reason":"max_output_tokens"}`,
		}[t.finish]
		if status == "" {
			status = quote(t.finish)
		}
		return responsesReply(status, items...)
	}
	d.cached = `{"status":"completed","usage":{"input_tokens":1000,"output_tokens":7,
		"input_tokens_details":{"cached_tokens":400,"cache_write_tokens":200},"output_tokens_details":{"reasoning_tokens":5}}}`
	d.tool, d.arguments, d.maxTokens = "tools.0", "input.2.arguments", "max_output_tokens"
	d.sampling = map[string]string{"temperature": "0", "seed": "", "top_p": ""}
	return d
}()

func responsesReply(status string, items ...string) string {
	return fmt.Sprintf(
		`{"status":%s,"output":[%s],"usage":{"input_tokens":100,"output_tokens":20}}`,
		status,
		strings.Join(items, ","),
	)
}

func checkResponses(body gjson.Result) error {
	if body.Get("model").Str != "org/m" || body.Get("store").Type != gjson.False || body.Get("seed").Exists() {
		return fmt.Errorf("wrong model, a seed, or a request that would be stored")
	}
	for _, tool := range body.Get("tools").Array() {
		if !legalName.MatchString(tool.Get("name").Str) || !tool.Get("parameters").IsObject() ||
			tool.Get("strict").Type != gjson.False {
			return fmt.Errorf("illegal tool %s", tool.Raw)
		}
	}
	items, unanswered := body.Get("input").Array(), map[string]bool{}
	for i, item := range items {
		legal, id := false, item.Get("call_id").Str
		switch item.Get("type").Str {
		case "reasoning":
			legal = item.Raw == reasoningItem && i+1 < len(items) && items[i+1].Get("id").Exists()
		case "message":
			legal = item.Get("role").Str != "" && item.Get("content").Exists()
		case "function_call":
			legal = id != "" && legalName.MatchString(item.Get("name").Str) && gjson.Parse(item.Get("arguments").Str).IsObject()
			unanswered[id] = true
		case "function_call_output":
			legal = unanswered[id] && item.Get("output").Type == gjson.String
			delete(unanswered, id)
		}
		if !legal {
			return fmt.Errorf("illegal item %s", item.Raw)
		}
	}
	if len(unanswered) > 0 {
		return fmt.Errorf("unanswered calls %v", unanswered)
	}
	return nil
}

func TestReasoningItemsGoBackInOrder(t *testing.T) {
	d := responsesDialect
	items := []string{
		reasoningItem,
		`{"content":[{"annotations":[],"text":"Né","type":"output_text"}],"id":"msg_1","phase":"commentary",` +
			`"role":"assistant","status":"completed","type":"message"}`,
		reasoningItem,
		`{"arguments":"{\"n\":1.10}","call_id":"a","id":"fc_1","name":"accounts__get","type":"function_call"}`,
	}
	unusable := []string{`{"type":"reasoning","id":"rs_stored","summary":[]}`, strings.Join(items, ","), reasoningItem}
	router, s := d.start(t, respond(200, responsesReply(`"completed"`, unusable...)), d.say("Done."))
	req := d.request()
	step(t, router, req)
	step(t, router, req)
	sent := s.requests()[1]
	if want := `balance?","role":"user","type":"message"},` + strings.Join(
		items,
		",",
	) + `,{"call_id":"a"`; !strings.Contains(
		sent.Raw,
		want,
	) ||
		sent.Get("include.0").Str != "reasoning.encrypted_content" {
		t.Errorf("sent %s", sent.Raw)
	}
}

func TestAModelThatCannotReasonIsNotAskedTo(t *testing.T) {
	d := responsesDialect
	router, s := d.start(t, d.fail(400, "Encrypted content is not supported with this model."), d.say("Hi."))
	if step(t, router, d.request()); s.requests()[1].Get("include").Exists() {
		t.Errorf("sent %s", s.requests()[1].Raw)
	}
}

func TestAReplyThatReachesItsLimitIsCutOffWhateverItsStatus(t *testing.T) {
	d := responsesDialect
	router, _ := d.start(t, d.say("Once upon a"))
	req := d.request()
	req.Sampling.MaxTokens = new(int64(20))
	wantFailure(t, router, req, codes.OutOfRange, "length limit")
}

func TestChatSaysWhenAModelNeedsResponses(t *testing.T) {
	d := openAIDialect
	router, _ := d.start(t, d.fail(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses."))
	wantFailure(t, router, d.request(), codes.FailedPrecondition, "api: responses")
}

// answerHere stands in for the network, so that a provider's own address can be tested and nothing is sent.
type answerHere func(*http.Request) string

func (a answerHere) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(a(r)))}, nil
}

func TestTheAddressChoosesTheAPIAndTheKeysHeader(t *testing.T) {
	const azure, version = "https://x.openai.azure.com/openai", "?api-version=2025-04-01-preview"
	for _, tc := range []struct{ base, api, key, want string }{
		{"", "", "k", "https://api.openai.com/v1/responses Bearer k"},
		{"", "chat", "k", "https://api.openai.com/v1/chat/completions Bearer k"},
		{"https://llm.example/v1", "", "k", "https://llm.example/v1/chat/completions Bearer k"},
		{azure + "/v1/", "responses", "k", azure + "/v1/responses k"},
		{azure + "/v1", "", "eyJk", azure + "/v1/chat/completions Bearer eyJk"},
		{azure + "/deployments/d" + version, "", "k", azure + "/deployments/d/chat/completions" + version + " k"},
		{azure + "/deployments/d/chat/completions" + version, "responses", "k", azure + "/responses" + version + " k"},
		{"https://llm.example/d" + version, "", "k", "https://llm.example/d/chat/completions" + version + " k"},
	} {
		cfg, err := ConfigFromEnv(func(name string) string {
			return map[string]string{"OPENAI_BASE_URL": tc.base, "OPENAI_API_KEY": tc.key}[name]
		})
		if err != nil {
			t.Fatal(err)
		}
		cfg.Home = t.TempDir()
		router, req := open(t, cfg), openAIDialect.request()
		router.backends["openai"].client.Transport = answerHere(func(r *http.Request) string {
			heard := turn{text: r.URL.String() + " " + r.Header.Get("Authorization") + r.Header.Get("Api-Key"), finish: "stop"}
			if strings.HasSuffix(r.URL.Path, "/responses") {
				return responsesDialect.encode(heard)
			}
			return openAIDialect.encode(heard)
		})
		req.Sampling = &modelv1.Sampling{Api: tc.api}
		if got := step(t, router, req).Message.Text; got != tc.want {
			t.Errorf("%v sent %s", tc, got)
		}
	}
	for _, query := range []string{"?key=secret", version + "&key=secret", "?key=secret" + version} {
		if _, err := parseOpenAIURL(azure + query); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives the error %v", query, err)
		}
	}
}
