package modelrouter

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const cent = 10_000_000

// centRequest may cost five cents at most. A stand-in's reply costs two.
func centRequest() *modelv1.ChatRequest {
	req := openAIDialect.request()
	req.Price, req.Sampling = &modelv1.Price{Input: "0", Output: "1000"}, &modelv1.Sampling{MaxTokens: new(int64(50))}
	return req
}

func capped(t *testing.T, cents int64, steps ...http.HandlerFunc) (Config, *server) {
	s := openAIDialect.serve(t, steps...)
	cfg := configFor(t, s.URL)
	cfg.BudgetNanoUSD = new(cents * cent)
	return cfg, s
}

func TestConcurrentCallsNeverPassTheCap(t *testing.T) {
	for _, store := range []string{"file", "postgres"} {
		t.Run(store, func(t *testing.T) {
			var exposed atomic.Int64 // In cents: what has been billed, and what calls in flight could still be.
			cfg, s := capped(t, 50, func(w http.ResponseWriter, r *http.Request) {
				if now := exposed.Add(5); now > 50 {
					t.Errorf("%d cents are at stake", now)
				}
				time.Sleep(20 * time.Millisecond)
				exposed.Add(-3)
				openAIDialect.say("Hi.")(w, r)
			})
			if store == "postgres" {
				cfg.PostgresURL, cfg.Home = pgtest.URL(t), ""
			}
			routers := []*Router{open(t, cfg), open(t, cfg)}
			var paid atomic.Int64
			var calls sync.WaitGroup
			for i := range 64 {
				calls.Go(func() {
					res, err := routers[i%2].Chat(t.Context(), centRequest())
					paid.Add(res.GetUsage().GetCostNanoUsd())
					if err != nil && (status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), "cap of $0.5 ")) {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			// Only ten fit at once, so the other thirteen waited. After them, four cents are left.
			if len(s.requests()) != 23 || paid.Load() != 46*cent {
				t.Errorf("%d calls cost %d", len(s.requests()), paid.Load())
			}
			routers[0].Close()
			routers[1].Close()
			wantFailure(t, open(t, cfg), centRequest(), codes.FailedPrecondition, "SHIPYARD_BUDGET_USD", "$0.46 is spent")
		})
	}
}

func TestWhatAFailedTryCosts(t *testing.T) {
	d := openAIDialect
	for name, tc := range map[string]struct {
		step  http.HandlerFunc
		cents int64
	}{
		"a timeout":            {hang, 5},
		"a gateway's timeout":  {d.fail(504, "late"), 5},
		"a dropped connection": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 5},
		"a broken reply":       {respond(200, `{"choi`), 5},
		"an error status":      {d.fail(500, "oops"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, _ := capped(t, 10, tc.step, d.say("Hi."))
			cfg.Timeout = 500 * time.Millisecond
			if usage := step(t, open(t, cfg), centRequest()).Usage; usage.CostNanoUsd != (tc.cents+2)*cent ||
				usage.Unpriced != (tc.cents > 0) {
				t.Errorf("got %v", usage)
			}
			if _, err := open(t, cfg).Chat(t.Context(), centRequest()); (err != nil) != (tc.cents > 0) {
				t.Errorf("the next call gave %v", err)
			}
		})
	}
}

func TestUnreachableServerCostsNothing(t *testing.T) {
	cfg, s := capped(t, 5, hang)
	s.Close()
	if st := wantFailure(t, open(t, cfg), centRequest(), codes.Unavailable, "5 tries"); len(st.Details()) > 0 {
		t.Errorf("charged %v", st.Details())
	}
}

func TestDamagedLedgerStopsOnlyPaidCalls(t *testing.T) {
	cfg, s := capped(t, 100, openAIDialect.say("Hi."))
	path := filepath.Join(cfg.Home, "model-ledger.json")
	if err := os.WriteFile(path, []byte(`{"day":`), 0o600); err != nil {
		t.Fatal(err)
	}
	router := open(t, cfg)
	wantFailure(t, router, centRequest(), codes.Unavailable, "damaged", path)
	free := centRequest()
	free.Price.Output = "0"
	if step(t, router, free); len(s.requests()) != 1 {
		t.Error("the paid call was sent")
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	step(t, router, centRequest())
}

func wantWaiting(t *testing.T, router *Router, req *modelv1.ChatRequest) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := router.Chat(ctx, req); status.Code(err) != codes.DeadlineExceeded ||
		!errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Errorf("did not wait: %v", err)
	}
}

func TestRateLimitsAreShared(t *testing.T) {
	for name, limit := range map[string]func(*Config){
		"requests to a provider": func(cfg *Config) { cfg.RequestsPerMinute = map[string]int{"ollama": 1} },
		"tokens to a model":      func(cfg *Config) { cfg.TokensPerMinute = map[string]int{"ollama/org/m": 200} },
	} {
		t.Run(name, func(t *testing.T) {
			d := ollamaDialect
			cfg := configFor(t, d.serve(t, d.say("Hi.")).URL)
			limit(&cfg)
			step(t, open(t, cfg), d.request())
			wantWaiting(t, open(t, cfg), d.request())
		})
	}
}

func TestRetryAfterPausesEveryReplica(t *testing.T) {
	d := openAIDialect
	cfg, s := capped(t, 100, d.limited("30"), d.say("Hi."))
	ctx, cancel := context.WithCancel(t.Context())
	var first sync.WaitGroup
	router := open(t, cfg)
	first.Go(func() { _, _ = router.Chat(ctx, centRequest()) })
	for stored := []byte{}; !strings.Contains(string(stored), "paused_until"); time.Sleep(time.Millisecond) {
		stored, _ = os.ReadFile(filepath.Join(cfg.Home, "model-ledger.json"))
	}
	cancel()
	first.Wait()
	if wantWaiting(t, open(t, cfg), centRequest()); len(s.requests()) != 1 {
		t.Error("the other replica called")
	}
}

func TestOverloadShrinksConcurrency(t *testing.T) {
	d := openAIDialect
	busy := make(chan struct{})
	cfg, s := capped(
		t,
		100,
		d.fail(503, "busy"),
		func(w http.ResponseWriter, r *http.Request) { close(busy); hang(w, r) },
		d.say("Hi."),
	)
	cfg.Concurrency = 2
	router := open(t, cfg)
	var first sync.WaitGroup
	t.Cleanup(first.Wait)
	first.Go(func() { _, _ = router.Chat(t.Context(), centRequest()) })
	<-busy
	if wantWaiting(t, router, centRequest()); len(s.requests()) != 2 {
		t.Error("a second call was in flight")
	}
}
