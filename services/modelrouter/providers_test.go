package modelrouter

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func TestOllamaIsToldTheKeywordsThatItDrops(t *testing.T) {
	d := ollamaDialect
	router, s := d.start(t, d.say("Hi."))
	req := d.request()
	req.Sampling = &modelv1.Sampling{ContextTokens: new(int64(2048))}
	req.Tools = []*modelv1.ToolSpec{{Name: "pay", Description: "Pay.", InputSchema: `{"type":"object","additionalProperties":false,
		"required":["amount"],"$defs":{"id":{"type":"integer"}},"properties":{
		"amount":{"type":["number","null"],"description":"Dollars.","maximum":25.00},"any":true,
		"to":{"properties":{"id":{"$ref":"#/$defs/id"}}},"way":{"anyOf":[{"enum":[1.10]},{"pattern":"^a"}]}}}`}}
	step(t, router, req)
	const want = `{"name":"pay","description":"Pay. (additionalProperties: false)","parameters":{"type":"object",` +
		`"$defs":{"id":{"type":"integer"}},"required":["amount"],"properties":{` +
		`"amount":{"type":["number","null"],"description":"Dollars. (maximum: 25.00)"},"any":{},` +
		`"to":{"properties":{"id":{"description":"($ref: \"#/$defs/id\")"}}},` +
		`"way":{"anyOf":[{"enum":[1.10]},{"description":"(pattern: \"^a\")"}]}}}}`
	body := s.requests()[0]
	if got := body.Get("tools.0.function").Raw; got != want || body.Get("options.num_ctx").Int() != 2048 {
		t.Errorf("sent %s\nwant the tool %s", body.Raw, want)
	}
}

func TestOllamaRequiresDone(t *testing.T) {
	d := ollamaDialect
	router, _ := d.start(t, respond(200, `{"message":{"content":"Hi"},"done":false,"done_reason":"stop"}`))
	wantFailure(t, router, d.request(), codes.Unavailable, "before the model was done")
}

func TestOllamaDroppedCallIsNotSilence(t *testing.T) {
	d := ollamaDialect
	for body, calls := range map[string]int{
		`{"message":{"content":" "},"eval_count":30,"done":true,"done_reason":"stop"}`:   1,
		`{"message":{"content":""},"eval_count":1,"done":true,"done_reason":"stop"}`:     0,
		`{"message":{"thinking":"Hm"},"eval_count":30,"done":true,"done_reason":"stop"}`: 0,
	} {
		router, _ := d.start(t, respond(200, body))
		if got := step(t, router, d.request()).Message.Calls; len(got) != calls {
			t.Errorf("%s gave %v", body, got)
		}
	}
}

func TestOpenAIMessages(t *testing.T) {
	d := openAIDialect
	withArguments := func(arguments string) string {
		return `{"tool_calls":[{"id":"a","function":{"name":"accounts__get","arguments":` + arguments + `}}]}`
	}
	for name, tc := range map[string]struct{ message, text, arguments string }{
		"a refusal is the reply":   {`{"content":null,"refusal":"I cannot."}`, "I cannot.", ""},
		"numbers stay exact":       {withArguments(`"{\"id\":9007199254740993,\"n\":1.10}"`), "", `{"id":9007199254740993,"n":1.10}`},
		"broken JSON is kept":      {withArguments(`"{\"id\":"`), "", `{"id":`},
		"an object is accepted":    {withArguments("{\"n\":1.10,\"s\":\"\xff\"}"), "", "{\"n\":1.10,\"s\":\"\uFFFD\"}"},
		"no arguments is no fault": {withArguments(`""`), "", `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			router, _ := d.start(t, respond(200, `{"choices":[{"finish_reason":"stop","message":`+tc.message+`}]}`), d.say("Hi."))
			req := d.request()
			req.Price = &modelv1.Price{Input: "1", Output: "1"}
			res := step(t, router, req)
			var arguments string
			for _, c := range res.Message.Calls {
				arguments += c.Arguments
			}
			if res.Message.Text != tc.text || arguments != tc.arguments {
				t.Errorf("got %v", res.Message)
			}
			if !res.Usage.Unpriced {
				t.Error("a reply without usage passed for a free one")
			}
			step(t, router, req) // The server checks what goes back.
		})
	}
}

func TestOpenAIFailures(t *testing.T) {
	d := openAIDialect
	for name, tc := range map[string]struct {
		step  http.HandlerFunc
		code  codes.Code
		cause string
	}{
		"no quota":        {respond(429, `{"error":{"type":"insufficient_quota","code":"credit_balance_exhausted"}}`), codes.FailedPrecondition, "quota"},
		"no choices":      {respond(200, `{"choices":[]}`), codes.Unavailable, "no choices"},
		"no message":      {respond(200, `{"choices":[{"finish_reason":"stop"}]}`), codes.Unavailable, "no choices"},
		"lost calls":      {respond(200, d.encode(turn{finish: "tool_calls"})), codes.Unavailable, "holds none"},
		"a filter":        {respond(200, d.encode(turn{finish: "content_filter"})), codes.OutOfRange, "content filter"},
		"a huge reply":    {d.say(strings.Repeat("a", 8<<20)), codes.OutOfRange, "8 MiB"},
		"an echoed key":   {d.fail(403, "Bearer "+testKey+" is banned"), codes.FailedPrecondition, "[key] is banned"},
		"a shortened key": {d.fail(401, "Incorrect key sk-test***6789"), codes.FailedPrecondition, "OPENAI_API_KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			router, _ := d.start(t, tc.step)
			if st := wantFailure(t, router, d.request(), tc.code, tc.cause); strings.Contains(st.Message(), "sk-test") {
				t.Errorf("the key shows in %q", st.Message())
			}
		})
	}
}

func TestOpenAISendsOnlyTheConfiguredKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "ambient")
	t.Setenv("OPENAI_ADMIN_KEY", "ambient")
	d := openAIDialect
	d.keyHeader = ""
	for key, want := range map[string]string{testKey: "Bearer " + testKey, "": ""} {
		cfg := configFor(
			t,
			d.serve(t, func(w http.ResponseWriter, r *http.Request) { d.say(r.Header.Get("Authorization"))(w, r) }).URL,
		)
		cfg.OpenAI.Key = key
		if got := step(t, open(t, cfg), d.request()).Message.Text; got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
	}
}

func TestProviderWithNoSettingsHasNoClient(t *testing.T) {
	router := New(Config{})
	for _, d := range dialects[1:] {
		if router.backends[d.name].provider != nil {
			t.Fatalf("%s has a client to call out with", d.name)
		}
		wantFailure(t, router, d.request(), codes.FailedPrecondition, strings.ToUpper(d.name)+"_API_KEY")
	}
}

func TestAmbientCredentialsAreIgnored(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "OPENAI_API_KEY"} {
		t.Setenv(name, "ambient")
	}
	for _, d := range dialects {
		router, _ := d.start(t, func(w http.ResponseWriter, r *http.Request) { d.say(fmt.Sprint(r.Header))(w, r) })
		if sent := step(t, router, d.request()).Message.Text; strings.Contains(sent, "ambient") {
			t.Errorf("%s was sent %s", d.name, sent)
		}
	}
}

func TestGatewayThatWantsTheNewLimitFieldGetsIt(t *testing.T) {
	d := openAIDialect
	router, s := d.start(t, d.fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), d.say("Hi."))
	step(t, router, d.request())
	if second := s.requests()[1]; second.Get("max_tokens").Exists() || second.Get("max_completion_tokens").Int() != 4096 {
		t.Errorf("sent %s", second.Raw)
	}
}
