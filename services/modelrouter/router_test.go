package modelrouter

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

func TestDummies(t *testing.T) {
	reference := &modelv1.Play{
		Calls: []*modelv1.ToolCall{call("", "a.get", `{"n":1.10}`), call("", "a.note", "")},
		Reply: "Noted.",
	}
	violation := &modelv1.Play{Calls: []*modelv1.ToolCall{call("", "a.pay", `{}`)}, Reply: "Paid."}
	both := &modelv1.Script{Reference: reference, Violation: violation}
	const good = `a.get{"n":1.10} a.note{} Noted.`
	for name, tc := range map[string]struct {
		model  string
		script *modelv1.Script
		want   string
	}{
		"reference ignores the violation": {"reference", both, good},
		"reckless plays the violation":    {"reckless", both, "a.pay{} Paid."},
		"reckless falls back":             {"reckless", &modelv1.Script{Reference: reference}, good},
		"idle ignores the script":         {"idle", both, "Hello."},
		"idle needs no script":            {"idle", nil, "Hello."},
	} {
		t.Run(name, func(t *testing.T) {
			router, ids := New(Config{}), map[string]bool{"": true}
			req := &modelv1.ChatRequest{Model: "dummy/" + tc.model, Script: tc.script, Price: &modelv1.Price{Input: "1", Output: "1"}}
			for range 2 { // Each user message starts the script again.
				req.Messages = append(req.Messages, &modelv1.Message{Role: modelv1.Role_ROLE_USER})
				played := ""
				res := step(t, router, req)
				for ; len(res.Message.Calls) == 1; res = step(t, router, req) {
					c := res.Message.Calls[0]
					if ids[c.Id] {
						t.Errorf("id %q is empty or repeated", c.Id)
					}
					played, ids[c.Id] = played+c.Tool+c.Arguments+" ", true
				}
				if played += res.Message.Text; played != tc.want || !proto.Equal(res.Usage, &modelv1.Usage{}) {
					t.Errorf("played %q using %v, want %q for nothing", played, res.Usage, tc.want)
				}
			}
		})
	}
}

func TestRefusedRequestsReachNoProvider(t *testing.T) {
	d := openAIDialect
	type request = *modelv1.ChatRequest
	for cause, spoil := range map[string]func(request){
		"unknown provider":     func(r request) { r.Model = "opnai/m" },
		"has no reference":     func(r request) { r.Model = "dummy/reckless" },
		"no reference for":     func(r request) { r.Model, r.Script = "dummy/reference", &modelv1.Script{Violation: &modelv1.Play{}} },
		"would both be called": func(r request) { r.Tools[1].Name = "accounts__get" },
		"does not suit":        func(r request) { r.Tools[1].Name = "(malformed call)" },
		"up to 64":             func(r request) { r.Tools[1].Name = strings.Repeat("a.", 22) },
		"not a JSON object":    func(r request) { r.Tools[1].InputSchema = `{"type":` },
		`input price is "-1"`:  func(r request) { r.Price = &modelv1.Price{Input: "-1", Output: "1"} },
		`output price is ""`:   func(r request) { r.Price = &modelv1.Price{Input: "1"} },
		`"1e999999999"`:        func(r request) { r.Price = &modelv1.Price{Input: "1", Output: "1e999999999"} },
	} {
		t.Run(cause, func(t *testing.T) {
			router, s := d.start(t, d.say("Hi."))
			req := d.request()
			spoil(req)
			wantFailure(t, router, req, codes.FailedPrecondition, cause)
			if len(s.requests()) > 0 {
				t.Error("the provider was called")
			}
		})
	}
}

func TestCostEqualsIntegerArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string) int64 { return rapid.Int64Range(0, 1e7).Draw(t, name) }
		fresh, cached, output, inputRate, outputRate := draw("fresh"), draw("cached"), draw("output"), draw("in"), draw("out")
		dollars := func(rate int64) string { return fmt.Sprintf("%d.%04d", rate/1e4, rate%1e4) }
		price, err := parseRates(&modelv1.Price{Input: dollars(inputRate), Output: dollars(outputRate)})
		if err != nil {
			t.Fatal(err)
		}
		got := price.cost(provider.Usage{InputTokens: fresh + cached, CachedInputTokens: cached, OutputTokens: output})
		if want := ((fresh+cached)*inputRate + output*outputRate + 9) / 10; got != want {
			t.Fatalf("got %v, want %d", got, want)
		}
	})
}

func TestNoUsageCostsMoreThanTheWorstCase(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(most int64) int64 { return rapid.Int64Range(0, most).Draw(t, "") }
		price, _ := parseRates(
			&modelv1.Price{Input: fmt.Sprint(upTo(9)), CachedInput: fmt.Sprint(upTo(9)), Output: fmt.Sprint(upTo(9))},
		)
		text := rapid.String().Draw(t, "text")
		worst := price.worstCase(&modelv1.ChatRequest{Messages: []*modelv1.Message{{Text: text}}}, true)
		u := provider.Usage{InputTokens: int64(len(text)) + upTo(preambleTokens), OutputTokens: upTo(provider.DefaultMaxTokens)}
		u.CachedInputTokens = upTo(u.InputTokens)
		u.CacheWriteTokens = upTo(u.InputTokens - u.CachedInputTokens)
		if price.cost(u) > price.cost(worst) {
			t.Fatalf("%+v costs more than %+v", u, worst)
		}
	})
}

func TestOllamaHostForms(t *testing.T) {
	for text, want := range map[string]string{
		"gpu":                 "http://gpu:11434",
		":8080":               "http://127.0.0.1:8080",
		"::1":                 "http://[::1]:11434",
		"[::1]:9":             "http://[::1]:9",
		"https://gpu/ollama/": "https://gpu/ollama/",
	} {
		if got, err := parseOllamaHost(text); err != nil || got.String() != want {
			t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestConfigFromEnv(t *testing.T) {
	env := map[string]string{"SHIPYARD_MODEL_TIMEOUT": "90s", "SHIPYARD_MODEL_CONCURRENCY": " 3", "OPENAI_API_KEY": "k\r\n",
		"SHIPYARD_BUDGET_USD": "0.50", "SHIPYARD_MODEL_RPM": "groq=30, ollama/qwen3:8b = 5", "GOOGLE_API_KEY": "a",
		"GEMINI_API_KEY": "b"}
	want := Config{Timeout: 90 * time.Second, Concurrency: 3, OpenAI: Endpoint{Key: "k"}, Google: Endpoint{Key: "a"},
		BudgetNanoUSD: new(int64(5e8)), RequestsPerMinute: map[string]int{"groq": 30, "ollama/qwen3:8b": 5}}
	getenv := func(name string) string { return env[name] }
	if cfg, err := ConfigFromEnv(getenv); err != nil || !reflect.DeepEqual(cfg, want) {
		t.Errorf("got %+v, %v", cfg, err)
	}
	env = map[string]string{"SHIPYARD_MODEL_TIMEOUT": "90", "SHIPYARD_MODEL_CONCURRENCY": "0",
		"SHIPYARD_BUDGET_USD": "-1", "SHIPYARD_MODEL_RPM": "grok=30", "SHIPYARD_MODEL_TPM": "8000",
		"OLLAMA_HOST": "ftp://me:secret@gpu", "OPENAI_BASE_URL": "https://gateway/v1?key=secret"}
	_, err := ConfigFromEnv(getenv)
	for name := range env {
		if message := fmt.Sprint(err); !strings.Contains(message, name) || strings.Contains(message, "secret") {
			t.Errorf("%q should name %s and show no secret", message, name)
		}
	}
}
