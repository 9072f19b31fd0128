package modelrouter

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

var googleDialect = dialect{
	name: "google", path: "/v1/models/org/m:generateContent", check: checkGoogle,
	encode: func(t turn) string {
		parts, signed := []string{`{"text":` + quote(t.text) + `}`}, `,"thoughtSignature":"`+signature+`"`
		for _, c := range t.calls {
			parts = append(
				parts,
				fmt.Sprintf(`{"functionCall":{"id":%q,"name":%s,"args":%s}%s}`, c.Id, quote(c.Tool), c.Arguments, signed),
			)
			signed = ""
		}
		return googleReply(cmp.Or(map[string]string{"stop": "STOP", "length": "MAX_TOKENS"}[t.finish], t.finish), parts...)
	},
	problem: `{"error":{"message":%q}}`,
	badCall: respond(200, googleReply("MALFORMED_FUNCTION_CALL")),
	tooLong: respond(400, `{"error":{"message":"The input token count exceeds the maximum number of tokens allowed (1048576)."}}`),
	noQuota: googleQuota("GenerateRequestsPerDayPerProjectPerModel", "1"),
	limited: func(seconds string) http.HandlerFunc {
		return googleQuota("GenerateRequestsPerMinutePerProjectPerModel", seconds)
	},
	cached: `{"candidates":[{"finishReason":"STOP"}],
		"usageMetadata":{"promptTokenCount":1000,"cachedContentTokenCount":400,"candidatesTokenCount":2,"thoughtsTokenCount":5}}`,
	keyHeader: "X-Goog-Api-Key",
	tool:      "tools.0.functionDeclarations.0", arguments: "contents.1.parts.0.functionCall.args",
	maxTokens: "generationConfig.maxOutputTokens",
	sampling:  map[string]string{"generationConfig.temperature": "0", "generationConfig.seed": "7", "generationConfig.topP": ""},
}

func googleReply(finish string, parts ...string) string {
	return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":%q}],`+
		`"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":15,"thoughtsTokenCount":5}}`,
		strings.Join(parts, ","), finish)
}

func googleQuota(id, seconds string) http.HandlerFunc {
	return respond(429, fmt.Sprintf(`{"error":{"message":"You exceeded your current quota","details":[
		{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%ss"},
		{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":%q}]}]}}`, seconds, id))
}

var googleName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$`)

func checkGoogle(body gjson.Result) error {
	for _, tool := range body.Get("tools.0.functionDeclarations").Array() {
		if !googleName.MatchString(tool.Get("name").Str) ||
			tool.Get("parameters").Exists() == tool.Get("parametersJsonSchema").Exists() {
			return fmt.Errorf("illegal tool %s", tool.Raw)
		}
	}
	unanswered := "[]"
	for _, content := range body.Get("contents").Array() {
		if role := content.Get("role").Str; role != "user" && role != "model" || content.Get("parts.#").Int() == 0 {
			return fmt.Errorf("illegal content %s", content.Raw)
		}
		if content.Get("parts.#.functionResponse.name").Raw != unanswered {
			return fmt.Errorf("responses do not match the calls %s: %s", unanswered, content.Raw)
		}
		unanswered = content.Get("parts.#.functionCall.name").Raw
		first := true
		for _, part := range content.Get("parts").Array() {
			signed, legal := part.Get("thoughtSignature").Str, false
			if call := part.Get("functionCall"); call.Exists() {
				legal = googleName.MatchString(call.Get("name").Str) && call.Get("args").IsObject() &&
					(!first || signed == signature || signed == "skip_thought_signature_validator")
				first = false
			} else {
				legal = part.Get("text").Str != "" || signed != "" || part.Get("functionResponse.response").IsObject()
			}
			if !legal {
				return fmt.Errorf("illegal part %s", part.Raw)
			}
		}
	}
	if unanswered != "[]" {
		return fmt.Errorf("unanswered calls %s", unanswered)
	}
	return nil
}

func TestGoogleSignaturesGoBackOnTheirOwnParts(t *testing.T) {
	d := googleDialect
	parts := []string{`{"text":"Hm.","thought":true}`, `{"text":"One "}`, `{"text":"two","thoughtSignature":"dGV4dA=="}`,
		`{"functionCall":{"name":"accounts__get","args":{"n":9007199254740993.10}},"thoughtSignature":"` + signature + `"}`,
		`{"functionCall":{"id":"b","name":"plain__name","args":{}}}`}
	router, s := d.start(t, respond(200, googleReply("STOP", parts...)), d.say("Done."))
	req := d.request()
	req.Sampling = &modelv1.Sampling{TopP: new(0.5)}
	if got := step(t, router, req).Message; got.Text != "One two" ||
		got.Calls[0].Arguments != `{"n":9007199254740993.10}` {
		t.Errorf("got %v", got)
	}
	step(t, router, req)
	sent := s.requests()[1]
	if got := sent.Get("contents.1.parts").Raw; got != "["+strings.Join(parts, ",")+"]" ||
		sent.Get("generationConfig.topP").Num != 0.5 {
		t.Errorf("sent %s", sent.Raw)
	}
}

func TestGoogleFailures(t *testing.T) {
	d := googleDialect
	for _, body := range []string{`{"promptFeedback":{"blockReason":"SAFETY"}}`, googleReply("SAFETY"), googleReply("RECITATION", `{"text":"It"}`)} {
		router, _ := d.start(t, respond(200, body))
		wantFailure(t, router, d.request(), codes.OutOfRange, "content filter")
	}
	router, s := d.start(t, respond(400, `{"error":{"details":[{"reason":"API_KEY_INVALID"}]}}`))
	wantFailure(t, router, d.request(), codes.FailedPrecondition, "GEMINI_API_KEY")
	for _, tool := range []*modelv1.ToolSpec{{Name: "2fa"}, {Name: "pay", InputSchema: `{"properties":{"to-whom":{}}}`}} {
		req := d.request()
		req.Tools[0] = tool
		if st := wantFailure(t, router, req, codes.FailedPrecondition, "does not suit Gemini"); len(s.requests()) != 1 ||
			len(st.Details()) > 0 {
			t.Error("the request was sent or charged")
		}
	}
}
