package modelrouter

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func TestEffortAndExtraAreSent(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		effort := map[string][2]string{
			"ollama":          {`"think":"low"`, `"think":false`},
			"openai":          {`"reasoning_effort":"low"`, `"reasoning_effort":"none"`},
			"groq":            {`"reasoning_effort":"low"`, `"reasoning_effort":"none"`},
			"openairesponses": {`"reasoning":{"effort":"low"}`, `"reasoning":{"effort":"none"}`},
			"anthropic":       {`"output_config":{"effort":"low"}`, `"thinking":{"type":"disabled"}`},
			"google":          {`"thinkingConfig":{"thinkingLevel":"LOW"}`, `"thinkingConfig":{"thinkingBudget":0}`},
		}[d.name+d.api]
		router, s := d.start(t, d.say("Hi."))
		for i, provider := range []string{d.name, "another"} {
			req := d.request()
			req.Sampling = &modelv1.Sampling{
				Api: d.api, ReasoningEffort: []string{"low", "none"}[i], MaxTokens: new(int64(50)), ExtraProvider: provider,
				ExtraJson: `{"a.b": 9007199254740993, "options": {"top_k": 3}, "generationConfig": {"topK": 3}}`,
			}
			step(t, router, req)
			sent := s.requests()[i]
			hasExtra := sent.Get(`a\.b`).Raw == "9007199254740993" && sent.Get("options.top_k").Int() == 3
			if !strings.Contains(sent.Raw, effort[i]) || hasExtra != (provider == d.name) || sent.Get(d.maxTokens).Int() != 50 {
				t.Errorf("with the extra of %s, it sent %s", provider, sent.Raw)
			}
		}
	})
}

const (
	reasoningFields = `"reasoning_content":"Hm.","reasoning_details":[{"index":0,"signature":"s","text":"Hm.","type":"reasoning.text"},` +
		`{"data":"d","index":0,"type":"reasoning.encrypted"}]`
	signedCall = `{"extra_content":{"google":{"thought_signature":"g"}},"function":{"name":"accounts__get","arguments":"{}"},` +
		`"id":"a","type":"function"}`
)

func TestReasoningAndACallsOwnDataGoBack(t *testing.T) {
	d := openAIDialect
	whole := respond(
		200,
		`{"choices":[{"finish_reason":"tool_calls","message":{`+reasoningFields+`,"tool_calls":[`+signedCall+`]}}]}`,
	)
	inParts := events(
		chunk(`{"reasoning_content":"H","reasoning_details":[{"index":0,"type":"reasoning.text","text":"H","signature":""}]}`),
		chunk(`{"reasoning_content":"m.","reasoning_details":[{"index":0,"type":"reasoning.text","text":"m."}]}`),
		chunk(`{"reasoning_details":[{"index":0,"signature":"s"},{"index":0,"type":"reasoning.encrypted","data":"d"}]}`),
		chunk(`{"tool_calls":[{"index":0,"id":"a","function":{"name":"accounts__get","arguments":"{"}}]}`),
		chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"}"},"extra_content":{"google":{"thought_signature":"g"}}}]}`),
		`{"choices":[{"finish_reason":"tool_calls"}]}`)
	router, s := d.start(t, whole, d.say("Done."), inParts, d.say("Done."))
	for _, i := range []int{1, 3} {
		req := d.request()
		step(t, router, req)
		step(t, router, req)
		want := `{"role":"assistant","content":null,"tool_calls":[` + signedCall + `],` + reasoningFields + `}`
		if got := s.requests()[i].Get("messages.2").Raw; got != want {
			t.Errorf("request %d sent back %s", i, got)
		}
	}
}

func TestDeepSeekCanGoOnFromAnotherModelsCall(t *testing.T) {
	d := openAIDialect
	router, s := d.start(t, d.say("", call("a", "accounts__get", "{}")),
		d.fail(400, "The `reasoning_content` in the thinking mode must be passed back to the API."), d.say("Done."))
	req := d.request()
	step(t, router, req)
	if step(t, router, req); s.requests()[2].Get("messages.#.reasoning_content").Raw != `[""]` {
		t.Errorf("sent %s", s.requests()[2].Raw)
	}
}

func TestOpenAIsCacheWritesAreReserved(t *testing.T) {
	d := openAIDialect
	router, _ := d.start(t, respond(504, ""), d.fail(400, "stop"))
	req := d.request()
	req.Price = &modelv1.Price{Input: "1", Output: "0"}
	call, err := router.prepare("openai", req.Model, req.Price, req)
	if err != nil {
		t.Fatal(err)
	}
	// A try that a gateway gave up on is charged its whole reservation.
	usage := wantFailure(t, router, req, codes.FailedPrecondition).Details()[0].(*modelv1.Usage)
	if input := call.claim.Tokens - 4096; usage.CostNanoUsd != input*1250 {
		t.Errorf("%d tokens were reserved at %d", input, usage.CostNanoUsd)
	}
}
