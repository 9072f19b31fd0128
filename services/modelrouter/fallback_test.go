package modelrouter

import (
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// chain asks d first, and then a second provider that plays backup.
func chain(t *testing.T, d dialect, first, backup http.HandlerFunc) (Config, *modelv1.ChatRequest, *server) {
	second := anthropicDialect
	if d.name == second.name {
		second = googleDialect
	}
	cfg := configFor(t, d.serve(t, first).URL)
	s := second.serve(t, backup)
	if other := configFor(t, s.URL); second.name == "google" {
		cfg.Google = other.Google
	} else {
		cfg.Anthropic = other.Anthropic
	}
	req := d.request()
	req.Price = &modelv1.Price{Input: "1", Output: "1"}
	req.Fallbacks = []*modelv1.Fallback{{Model: second.request().Model, Price: &modelv1.Price{Input: "0.01", Output: "0.01"}}}
	return cfg, req, s
}

func TestWhenTheNextModelIsTried(t *testing.T) {
	everyProvider(t, func(t *testing.T, d dialect) {
		backup := anthropicDialect.say("Backup.")
		if d.name == "anthropic" {
			backup = googleDialect.say("Backup.")
		}
		const backupCost, firstCost = 1200, 120_000
		for name, tc := range map[string]struct {
			first http.HandlerFunc
			// cost is zero if the next model must not be tried.
			cost int64
		}{
			"an outage":                 {d.fail(503, "down"), backupCost},
			"no quota":                  {d.noQuota, backupCost},
			"a long pause":              {d.limited("600"), backupCost},
			"five paid, broken replies": {respond(200, d.encode(turn{finish: "abort"})), 5*firstCost + backupCost},
			"a refusal":                 {d.say("I will not."), 0},
			"a malformed call":          {d.badCall, 0},
			"a cut-off reply":           {respond(200, d.encode(turn{finish: "length"})), 0},
			"a bad request":             {d.fail(400, "no"), 0},
		} {
			cfg, req, second := chain(t, d, tc.first, backup)
			res, err := open(t, cfg).Chat(t.Context(), req)
			if tc.cost == 0 && (len(second.requests()) > 0 || err == nil && res.Model != req.Model) ||
				tc.cost > 0 && (res.GetModel() != req.Fallbacks[0].Model || res.GetUsage().GetCostNanoUsd() != tc.cost) {
				t.Errorf("%s: got %v, %v", name, res, err)
			}
		}
	})
}

func TestCheaperModelAnswersNearTheCap(t *testing.T) {
	d := openAIDialect
	cfg, req, _ := chain(t, d, d.say("Dear."), anthropicDialect.say("Cheap."))
	cfg.BudgetNanoUSD = new(int64(1e6))
	if got := step(t, open(t, cfg), req).Message.Text; got != "Cheap." {
		t.Errorf("got %q", got)
	}
}

func TestFailedChainNamesEveryCause(t *testing.T) {
	d := openAIDialect
	cfg, req, _ := chain(t, d, d.fail(503, "down"), anthropicDialect.noQuota)
	wantFailure(t, open(t, cfg), req, codes.Unavailable, "down", "anthropic/org/m", "out of quota")
}
