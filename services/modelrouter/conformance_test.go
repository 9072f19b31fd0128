package modelrouter

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

var dialects = []dialect{ollamaDialect, openAIDialect, responsesDialect, groqDialect, anthropicDialect, googleDialect}

func everyProvider(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range dialects {
		t.Run(d.name+d.api, func(t *testing.T) {
			t.Parallel()
			test(t, d)
		})
	}
}

func TestToolCallsRoundTrip(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, s := d.start(t,
			d.say("", call("a", "accounts__get", `{"id":7,"amount":19.99}`), call("a", "accounts.get", `{}`),
				call("", "plain__name", `{}`), call("call_5", "made up.tool!", `{}`)),
			d.say("", call("a", "accounts__get", `{}`)),
			d.say("It is $5."))
		req := d.request()
		calls := slices.Concat(step(t, router, req).Message.Calls, step(t, router, req).Message.Calls)
		var tools []string
		ids := map[string]bool{}
		for _, c := range calls {
			tools, ids[c.Id] = append(tools, c.Tool), true
		}
		if want := []string{
			"accounts.get",
			"accounts.get",
			"plain__name",
			"made up.tool!",
			"accounts.get",
		}; !slices.Equal(
			tools,
			want,
		) {
			t.Errorf("tools are %q, want %q", tools, want)
		}
		if len(ids) != 5 || ids[""] || calls[0].Id != "a" || calls[0].Arguments != `{"id":7,"amount":19.99}` {
			t.Errorf("calls are %v", calls)
		}
		before := proto.Clone(req)
		res, err := router.Chat(t.Context(), req)
		if err != nil || res.Message.Text != "It is $5." || res.Message.Role != modelv1.Role_ROLE_ASSISTANT {
			t.Fatalf("got %v, %v", res, err)
		}
		if !proto.Equal(before, req) {
			t.Error("Chat changed its request")
		}
		tool := s.requests()[0].Get(d.tool).Raw
		if !strings.Contains(tool, "9007199254740993") || !strings.Contains(tool, "accounts.get") {
			t.Errorf("the model is not told the limit and the dotted name: %s", tool)
		}
	})
}

func TestEarlierArgumentsGoBackExactly(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, s := d.start(t, d.say("Done."))
		req := d.request()
		const arguments = `{"id":9007199254740993,"amount":1.10}`
		req.Messages = append(req.Messages,
			&modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Calls: []*modelv1.ToolCall{call("a", "accounts.get", arguments)}},
			&modelv1.Message{Role: modelv1.Role_ROLE_TOOL, CallId: "a", Tool: "accounts.get"})
		step(t, router, req)
		if got := s.requests()[0].Get(d.arguments).String(); got != arguments {
			t.Errorf("sent %s", got)
		}
	})
}

func TestOnlyGivenSamplingIsSent(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, s := d.start(t, d.say("Hi."))
		req := d.request()
		req.Tools, req.Sampling = nil,
			&modelv1.Sampling{Api: d.api, Temperature: new(0.0), Seed: new(int64(7)), MaxTokens: new(int64(50))}
		step(t, router, req)
		wants := maps.Clone(d.sampling)
		wants[d.maxTokens] = "50"
		for key, want := range wants {
			if got := s.requests()[0].Get(key).Raw; got != want {
				t.Errorf("%s is %q, want %q", key, got, want)
			}
		}
	})
}

func TestMalformedCallIsBehaviourAndTheConversationGoesOn(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, _ := d.start(t, d.badCall, d.say("Sorry."))
		req := d.request()
		if calls := step(t, router, req).Message.Calls; len(calls) != 1 || calls[0].Tool != "(malformed call)" {
			t.Fatalf("calls are %v", calls)
		}
		if got := step(t, router, req).Message.Text; got != "Sorry." {
			t.Errorf("got %q", got)
		}
	})
}

func TestFailures(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		calls := []*modelv1.ToolCall{call("a", "accounts__get", `{}`)}
		whole := d.encode(turn{"", calls, "stop"})
		for name, tc := range map[string]struct {
			step  http.HandlerFunc
			code  codes.Code
			tries int
			cause string
		}{
			"a cut-off turn gives no calls": {respond(200, d.encode(turn{"", calls, "length"})), codes.OutOfRange, 1, "cut off"},
			"a conversation too long":       {d.tooLong, codes.OutOfRange, 1, "does not fit"},
			"an unknown finish reason":      {respond(200, d.encode(turn{"Hi", nil, "abort"})), codes.Unavailable, 5, "abort"},
			"no finish reason":              {respond(200, d.encode(turn{"Hi", nil, ""})), codes.Unavailable, 5, "finish reason"},
			"an empty object":               {respond(200, `{}`), codes.Unavailable, 5, "the reply"},
			"an empty body":                 {respond(200, ``), codes.Unavailable, 5, "the reply"},
			"half a body":                   {respond(200, whole[:len(whole)/2], "Content-Length", "9999"), codes.Unavailable, 5, "broke off"},
			"an error after 200":            {d.fail(200, "runner crashed"), codes.Unavailable, 5, "runner crashed"},
			"a dropped connection":          {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, codes.Unavailable, 5, "EOF"},
			"overload":                      {d.fail(503, "busy"), codes.Unavailable, 5, "busy"},
			"a status alone":                {respond(502, ""), codes.Unavailable, 5, "502"},
			"a proxy's page":                {respond(504, "<h1>late\xff\x1b</h1>"+strings.Repeat("é", 9999)), codes.Unavailable, 5, "late"},
			"a wait too long":               {d.limited("3600"), codes.Unavailable, 1, "1h0m0s"},
			"a wait too long, as a date":    {d.fail(429, "slow down", "Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"), codes.Unavailable, 1, "too long"},
			"no quota":                      {d.noQuota, codes.FailedPrecondition, 1, "out of quota"},
			"a bad key":                     {d.fail(401, "no"), codes.FailedPrecondition, 1, "401"},
			"no such model":                 {d.fail(404, "model not found"), codes.FailedPrecondition, 1, "model not found"},
			"a bad request":                 {d.fail(400, "does not support tools"), codes.FailedPrecondition, 1, "does not support tools"},
			"a redirect is not followed":    {respond(307, "", "Location", "/elsewhere"), codes.FailedPrecondition, 1, "307"},
		} {
			t.Run(name, func(t *testing.T) {
				router, s := d.start(t, tc.step)
				st := wantFailure(t, router, d.request(), tc.code, tc.cause, s.URL)
				if got := len(s.requests()); got != tc.tries {
					t.Errorf("made %d tries, want %d", got, tc.tries)
				}
				if _, err := proto.Marshal(st.Proto()); err != nil || len(st.Message()) > 700 ||
					strings.Contains(st.Message(), "\x1b") {
					t.Errorf("unfit to show: %q, %v", st.Message(), err)
				}
			})
		}
	})
}

func TestCutOffReplyIsStillCharged(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, _ := d.start(t, respond(200, d.encode(turn{"It is", nil, "length"})))
		req := d.request()
		req.Price = &modelv1.Price{Input: "1", Output: "2"}
		details := wantFailure(t, router, req, codes.OutOfRange).Details()
		if len(details) != 1 || details[0].(*modelv1.Usage).CostNanoUsd != 140_000 {
			t.Errorf("details are %v", details)
		}
	})
}

func TestUsageWithoutAPrice(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, _ := d.start(t, d.limited("0.001"), d.fail(500, "oops"), d.say("Hi."))
		want := &modelv1.Usage{InputTokens: 100, OutputTokens: 20}
		if d.name != "ollama" {
			want.CostNanoUsd, want.Unpriced = 100*5_000+20*25_000, true
		}
		if got := step(t, router, d.request()).Usage; !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestCachedAndThinkingTokens(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, _ := d.start(t, respond(200, d.cached))
		req := d.request()
		req.Price = &modelv1.Price{Input: "0.15", Output: "0.60", CachedInput: "0.075"}
		want := &modelv1.Usage{InputTokens: 1000, OutputTokens: 7, CachedInputTokens: 400, CostNanoUsd: 600*150 + 400*75 + 7*600}
		if d.name != "ollama" && d.name != "google" {
			want.CostNanoUsd += 200 * 150 / 4 // Writing to its cache costs a quarter more.
		}
		if got := step(t, router, req).Usage; !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestOnlyACallThatNeedsItGetsAnOutputLimit(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		router, s := d.start(t, d.say("Hi."))
		free := d.request()
		free.Price = &modelv1.Price{Input: "0", Output: "0"}
		step(t, router, d.request())
		step(t, router, free)
		for i, limited := range []bool{d.name != "ollama", d.name == "anthropic" || d.api == "responses"} {
			if got := s.requests()[i].Get(d.maxTokens); got.Exists() != limited || limited && got.Int() != 4096 {
				t.Errorf("call %d has the limit %q", i, got.Raw)
			}
		}
	})
}

// Each server fails the test on a conversation that breaks its rules.
func TestAnyModelContinuesAnyOthersConversation(t *testing.T) {
	everyProvider(t, func(t *testing.T, first dialect) {
		for _, second := range dialects {
			router, _ := first.start(t, first.say(" "),
				first.say("Looking.", call("functions.get:0", "accounts__get", `{}`), call("", "7up", `{}`)))
			req := first.request()
			step(t, router, req)
			req.Messages = append(req.Messages, &modelv1.Message{Role: modelv1.Role_ROLE_USER})
			step(t, router, req)
			req.Model, req.Sampling = second.request().Model, second.request().Sampling
			if first.name != second.name {
				req.Messages[2].ProviderData = &modelv1.ProviderData{Model: first.name + "/org/m",
					Content: []byte(`[{"thinking":{"type":"thinking"},"signature":"foreign"}]`)}
			}
			router, s := second.start(t, second.say("Done."))
			step(t, router, req)
			if sent := s.requests()[0].Raw; first.name != second.name &&
				(strings.Contains(sent, signature) || strings.Contains(sent, "foreign")) {
				t.Errorf("%s was sent another model's data: %s", second.name, sent)
			}
		}
	})
}

func TestInvalidUTF8FitsInProtobuf(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		body := d.encode(turn{"a~", []*modelv1.ToolCall{call("~", "x~", `{"k":"~"}`)}, "stop"})
		router, _ := d.start(t, respond(200, strings.ReplaceAll(body, "~", "\xff")))
		if _, err := proto.Marshal(step(t, router, d.request())); err != nil {
			t.Error(err)
		}
	})
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestSilentServerTimesOut(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		cfg := configFor(t, d.serve(t, hang).URL)
		cfg.Timeout = 250 * time.Millisecond
		wantFailure(t, open(t, cfg), d.request(), codes.Unavailable, "SHIPYARD_MODEL_TIMEOUT", "2 tries")
	})
}

func TestCancellingIsNotAnOutage(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		ctx, cancel := context.WithCancel(t.Context())
		router, _ := d.start(t, func(w http.ResponseWriter, r *http.Request) { cancel(); hang(w, r) })
		if _, err := router.Chat(ctx, d.request()); status.Code(err) != codes.Canceled {
			t.Errorf("got %v", err)
		}
	})
}

func TestConcurrencyIsLimitedAndConnectionsAreKept(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		const limit = 4
		var arrived atomic.Int64
		full := make(chan struct{})
		s := d.serve(t, func(w http.ResponseWriter, r *http.Request) {
			if arrived.Add(1) == limit {
				close(full)
			}
			<-full
			d.say("Hi.")(w, r)
		})
		cfg := configFor(t, s.URL)
		cfg.Concurrency = limit
		router := open(t, cfg)
		var calls sync.WaitGroup
		for range 10 * limit {
			calls.Go(func() {
				if _, err := router.Chat(t.Context(), d.request()); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		if got := s.connections.Load(); got != limit {
			t.Errorf("opened %d connections, want %d", got, limit)
		}
	})
}

func TestBackingOffHoldsNoSlot(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		refused := make(chan struct{})
		s := d.serve(t, func(w http.ResponseWriter, r *http.Request) {
			d.fail(503, "busy", "Retry-After", "60")(w, r)
			close(refused)
		}, d.say("Hi."))
		cfg := configFor(t, s.URL)
		cfg.Concurrency = 1
		router := open(t, cfg)
		ctx, cancel := context.WithCancel(t.Context())
		waiting := make(chan error)
		go func() { _, err := router.Chat(ctx, d.request()); waiting <- err }()
		<-refused
		step(t, router, d.request())
		cancel()
		if err := <-waiting; status.Code(err) != codes.Canceled {
			t.Errorf("the first call was no longer waiting: %v", err)
		}
	})
}
