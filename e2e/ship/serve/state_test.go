package serve

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const payments = `
-- shipyard.yaml --
name: payments
-- tools/pay.yaml --
name: pay
description: Pay someone.
input: {properties: {amount: {type: number}, card: {type: string}}, required: [amount]}
sensitive: [card]
http: {method: POST, url: "${PAY_URL}/pay/{{amount}}"}
twin: {result: {paid: true}}
tests: [{name: works, args: {amount: 1}, result: {paid: true}}]
-- policies/large.yaml --
{name: large, tools: [pay], require_approval: args.amount > 100, max_calls_per_run: 3}
-- servers/payments.yaml --
{name: payments, tools: [pay]}
`

func TestStateOutlastsTheProcess(t *testing.T) {
	t.Parallel()
	bundle := export(t, harness.Project(t, payments), "payments")
	trusted := "SHIPYARD_TRUSTED_KEY=" + harness.Run(t, bundle, "key").Stdout
	for name, place := range map[string]func(*testing.T) []string{
		"in the home": func(t *testing.T) []string { return []string{"SHIPYARD_STATE=", "SHIPYARD_HOME=" + t.TempDir()} },
		"in Postgres": func(t *testing.T) []string { return []string{"SHIPYARD_STATE=" + pgtest.URL(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var paid atomic.Int32
			var running atomic.Pointer[os.Process]
			service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if paid.Add(1); strings.HasSuffix(r.URL.Path, "/9") {
					_ = running.Load().Kill()
				}
			}))
			t.Cleanup(service.Close)
			variables := append(place(t), trusted, speaks, "PAY_URL="+service.URL)
			s := serve(t, bundle, variables...)
			running.Store(s.cmd.Process)
			c := s.connect(with2026, as("A"), person(func(string) bool { return true }))
			c.refused("pay", `{"amount": 500, "card": "`+card+`"}`, "needs a person's approval")
			c.ok("pay", `{"amount": 1}`)
			if _, err := c.CallTool(t.Context(), params("pay", `{"amount": 9}`)); err == nil || s.cmd.Wait() == nil {
				t.Fatal("the server outlived its kill")
			}

			s = serve(t, bundle, variables...)
			eventually(t, "the call that was cut off is listed", func() bool { return len(s.status().UnknownCalls) == 1 })
			s.connect(with2025, as("A"), nil).refused("pay", `{"amount": 9}`, "until a person settles")
			s.connect(with2026, as("A"), nil).refused("pay", `{"amount": 2}`, "limits these calls to 3")

			lacks(t, s.get("/status")+s.get("/"), card, `value="approve"`)
			page, _ := s.fetch(http.MethodGet, "/", "", approver, http.StatusOK)
			has(t, page, `value="approve"`, `value="done"`)
			id := s.status().PendingCalls[0].CallID
			s.fetch(http.MethodPost, "/status/calls/"+id+"/approve", "", nil, http.StatusForbidden)
			page, _ = s.fetch(http.MethodPost, "/", "decision=approve&call="+id, headers{
				"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+token)),
				"Content-Type":  "application/x-www-form-urlencoded",
			}, http.StatusOK)
			has(t, page, "SHIPYARD_APPROVER_TOKEN")
			s.fetch(http.MethodPost, "/mcp", "{}", approver, http.StatusUnauthorized)
			answer, _ := s.fetch(http.MethodPost, "/status/calls/"+id+"/approve", "", approver, http.StatusOK)
			has(t, answer, `"outcome":"done"`)
			s.fetch(http.MethodPost, "/status/calls/"+id+"/approve", "", approver, http.StatusNotFound)
			if lacks(t, s.stop(), card); paid.Load() != 3 {
				t.Errorf("it paid %d times", paid.Load())
			}

			s = serve(t, bundle, append(variables, "SHIPYARD_APPROVER_TOKEN=")...)
			s.connect(with2026, as("B"), person(func(string) bool { return true })).
				refused("pay", `{"amount": 500}`, "SHIPYARD_APPROVER_TOKEN")
		})
	}

	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	const pay = "PAY_URL=http://127.0.0.1:1"
	start(t, bundle, pay, "SHIPYARD_STATE="+file).Want(t, 2, "state cannot be kept", "SHIPYARD_STATE")
	start(t, bundle, pay, "SHIPYARD_STATE=new/state").Want(t, 2, "in the bundle's folder")
	start(t, bundle, pay, "SHIPYARD_MCP_TOKEN=one", "SHIPYARD_APPROVER_TOKEN=one").Want(t, 2, "must differ")
}

const checkedPayments = `
-- tools/verify.yaml --
{name: verify, description: Verifies., read_only: true, script: return true, tests: [{name: works, result: true}]}
-- tools/close.yaml --
{name: close, description: Closes., script: return true, tests: [{name: waits, error: Verify first}]}
-- policies/verified.yaml --
{name: verified, tools: [close], deny: "!run.calls.exists(c, c.tool == 'verify')", message: Verify first.}
-- servers/payments.yaml --
{name: payments, tools: [pay, verify, close]}
`

func TestStagingAndProductionInOneHomeStayApart(t *testing.T) {
	t.Parallel()
	bundle := export(t, harness.Project(t, payments, checkedPayments), "payments")
	shared := []string{
		"SHIPYARD_TRUSTED_KEY=" + harness.Run(t, bundle, "key").Stdout, speaks, "SHIPYARD_STATE=", "SHIPYARD_HOME=" + t.TempDir(),
	}
	var paid atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/production/") {
			paid.Add(1)
		}
	}))
	t.Cleanup(service.Close)
	staging := serve(t, bundle, append(shared, "PAY_URL="+service.URL+"/staging")...)
	production := serve(t, bundle, append(shared, "PAY_URL="+service.URL+"/production")...)
	trying, paying := staging.connect(with2026, as("A"), nil), production.connect(with2026, as("A"), nil)

	trying.ok("verify", `{}`)
	trying.ok("close", `{}`)
	paying.refused("close", `{}`, "Verify first")

	trying.refused("pay", `{"amount": 500}`, "needs a person's approval")
	paying.refused("pay", `{"amount": 500}`, "needs a person's approval")
	pending := production.status().PendingCalls
	if len(pending) != 2 {
		t.Fatalf("the two requests became %d", len(pending))
	}
	approve := "/status/calls/" + pending[1].CallID + "/approve"
	staging.fetch(http.MethodPost, approve, "", approver, http.StatusBadRequest)
	if production.fetch(http.MethodPost, approve, "", approver, http.StatusOK); paid.Load() != 1 {
		t.Errorf("production paid %d times", paid.Load())
	}
}
