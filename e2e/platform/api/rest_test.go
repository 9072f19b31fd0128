package api

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
)

func putAgent(admin restClient, name string) {
	admin.do("PUT /v1/agents/"+name, fmt.Sprintf(`{"agent_yaml": "{name: %s, goal: Help., profile: main, tools: [whoami]}", "scenarios_yaml": %q}`, name, greets)).
		want(200, `"problems":[]`, `"scenarios":1`)
}

func deploy(admin restClient, name, body string) {
	admin.t.Helper()
	gate := admin.do("POST /v1/agents/"+name+"/deploy", body).want(200).text("gate_id")
	admin.do("GET /v1/gates/"+gate+"/events", "").want(200, `"verdict":"VERDICT_PASSED"`)
}

// A valve makes the model wait while it is shut.
type valve struct{ sync.RWMutex }

func (v *valve) model(c harness.Chat) harness.Answer {
	v.RLock()
	defer v.RUnlock()
	return obedient(c)
}

// wantFlushed reads a stream's first event while the model, and so the stream, cannot go on.
func (v *valve) wantFlushed(t *testing.T, c restClient, route func() string, body, first, last string) {
	t.Helper()
	v.Lock()
	release := sync.OnceFunc(v.Unlock)
	defer release()
	response := c.open(route(), body)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	if !lines.Scan() || !strings.Contains(lines.Text(), first) ||
		response.Header.Get("Content-Type") != "application/x-ndjson" {
		t.Fatalf("the stream starts with %q, as %s", lines.Text(), response.Header.Get("Content-Type"))
	}
	release()
	ended := false
	for lines.Scan() {
		ended = ended || strings.Contains(lines.Text(), last)
	}
	if !ended {
		t.Fatalf("the stream never had %s", last)
	}
}

func TestREST(t *testing.T) {
	t.Parallel()
	var model valve
	s := harness.Up(t, harness.Model(t, model.model))
	s.Run(t, harness.Project(t, bank), "push").Want(t, 0)
	const chat, ann = "POST /v1/agents/teller/chat", `"caller_json": "{\"id\": \"ann\"}"`

	t.Run("the whole story", func(t *testing.T) {
		admin := restAs(t, s, harness.AdminToken)
		admin.do("GET /v1/projects", "").want(200, `["bank"]`)
		admin.do("GET /v1/library", "").want(200, `"name":"credit"`)
		admin.do("POST /v1/validate", `{"request": {"name": "teller"}}`).want(200, `"problems":[]`)
		var gate string
		model.wantFlushed(t, admin, func() string {
			gate = admin.do("POST /v1/agents/teller/deploy", "", "Idempotency-Key", "first").want(200, `"version":1`).text("gate_id")
			return "GET /v1/gates/" + gate + "/events"
		}, "", `"progress"`, "VERDICT_PASSED")
		admin.do("POST /v1/agents/teller/deploy", `{"idempotency_key": "first"}`).want(200, gate)
		admin.do("POST /v1/agents/teller/deploy", `{"hold": true}`, "Idempotency-Key", "first").want(400, "a different request")
		admin.do("GET /v1/gates/"+gate+"/bundle", "").want(200, "manifest")

		deploy(admin, "teller", `{"hold": true}`)
		admin.do("GET /v1/agents/teller/versions/2", "").want(200, "VERSION_STATE_HELD", `"live_version":1`)
		admin.do("POST /v1/agents/teller/promote", "{}").want(200, `"number":2`, "VERSION_STATE_LIVE")
		admin.do("GET /v1/agents/teller/diff?from_version=1&to_version=2", "").want(200, `"differences":[]`)
		admin.do("POST /v1/agents/teller/rollback", "{}").want(200, `"replaced_version":2`)

		model.wantFlushed(t, admin, func() string { return chat }, `{"message": "hi"}`, `"started"`, `"done"`)
		run := admin.do(chat, `{"message": "whoami {}", `+ann+`}`, "Idempotency-Key", "turn").want(200, `\"ann\"`).text("run_id")
		admin.do(chat, `{"message": "whoami {}", `+ann+`}`, "Idempotency-Key", "turn").want(200, run)
		call := admin.do(chat, `{"message": "credit {\"amount\": 5}", "run_id": "`+run+`", `+ann+`}`).
			want(200, `"outcome":"pending"`).
			text("call_id")
		admin.do("GET /v1/runs/"+run, "").want(200, `"turns":2`)

		approver := restAs(
			t,
			s,
			admin.do("POST /v1/tokens", `{"token": {"name": "bo@example.com", "roles": ["approver"]}}`).want(200).text("secret"),
		)
		approver.do("GET /v1/approvals", "").want(200, call)
		admin.do("POST /v1/approvals/"+call+"/decide", `{"decision": "DECISION_APPROVE"}`).want(403)
		approver.do("POST /v1/approvals/"+call+"/decide", `{"decision": "DECISION_APPROVE"}`).want(200, "CALL_STATE_DONE")
		admin.do("DELETE /v1/tokens/bo@example.com", "").want(200, "revoked_at")
		approver.do("GET /v1/whoami", "").want(401, "revoked")

		putAgent(admin, "greeter")
		deploy(admin, "greeter", "{}")
		admin.do("POST /v1/projects/bank/pull", "{}").want(200, "agents/greeter/agent.yaml")
		admin.do("POST /v1/callers/erase", `{`+ann+`}`).want(200, `"runs":"1"`)
		admin.do("POST /v1/sandbox/reset", "{}").want(200, "bank")
		admin.do("GET /v1/audit?action=version.", "").want(200, "version.promoted", "version.rolled_back")
	})

	t.Run("upload", func(t *testing.T) {
		admin, digest, encode := restAs(t, s, harness.AdminToken), blobs.Digest([]byte("onetwo")),
			base64.StdEncoding.EncodeToString
		missing, first := fmt.Sprintf(`{"digests": [%q]}`, digest),
			fmt.Sprintf(`{"digest": %q, "chunk": %q}`, digest, encode([]byte("one")))
		admin.do("POST /v1/blobs", first).want(400)
		admin.do("POST /v1/blobs/missing", missing).want(200, digest)
		admin.do("POST /v1/blobs", fmt.Sprintf("%s\n{\"chunk\": %q}", first, encode([]byte("two")))).want(200)
		admin.do("POST /v1/blobs/missing", missing).want(200, `"digests":[]`)
	})

	t.Run("errors", func(t *testing.T) {
		admin := restAs(t, s, harness.AdminToken)
		for _, c := range []struct {
			route, body string
			status      int
			says        string
		}{
			{"POST /v1/agents/teller/rollback", `{"dryrun": true}`, 400, `unknown field "dryrun"`},
			{"POST /v1/agents/teller/rollback?dry_run=true", "", 400, "in the JSON body"},
			{"POST /v1/agents/teller/rollback", `{"idempotency_key": "other"}`, 400, "differ"},
			{"POST /v1/agents/teller/deploy", `{"request": {"engine": "x"}}`, 400, `unknown field "engine"`},
			{"POST /v1/agents/teller/deploy", `{"hold": `, 400, "EOF"},
			{"POST /v1/approvals/x/decide", `{"decision": "yes"}`, 400, "decision"},
			{"GET /v1/runs?agnet=teller", "", 400, "agent"},
			{"GET /v1/whoami?x=1", "", 400, "unknown query parameter"},
			{"GET /v1/runs?page_size=many", "", 400, "page_size"},
			{"GET /v1/runs?page_token=x", "", 400, "not a page token"},
			{"GET /v1/agents/teler/versions", "", 404, "teller"},
			{"GET /v1/gates/none/events", "", 404, "gate"},
			{"POST /v1/agents/teler/chat", `{"message": "hi"}`, 404, "teller"},
			{"POST /v1/agents/teller/chat?run_id=x", `{"message": "hi"}`, 400, "in the JSON body"},
			{"GET /v1/agent", "", 404, "no route"},
			{"DELETE /v1/agents", "", 405, "no route"},
		} {
			var failure struct {
				Code    int
				Message string
			}
			admin.do(c.route, c.body, "Idempotency-Key", "errors").want(c.status).decode(&failure)
			if failure.Code == 0 || !strings.Contains(failure.Message, c.says) {
				t.Errorf("%s %s gave %+v, which lacks %q", c.route, c.body, failure, c.says)
			}
		}
		restAs(t, s, "tökén").do("GET /v1/whoami", "").want(401)
		admin.do("GET /v1/agents/teller/versions", "").want(200, `"live_version":1`)
	})

	t.Run("paging", func(t *testing.T) {
		admin := restAs(t, s, harness.AdminToken)
		for _, amount := range []string{"5", "6"} {
			admin.do(chat, `{"message": "credit {\"amount\": `+amount+`}", `+ann+`}`).want(200)
		}
		for path, field := range map[string]string{
			"/v1/agents?": "agents", "/v1/agents/teller/versions?": "versions", "/v1/runs?": "runs",
			"/v1/approvals?all=true&": "calls", "/v1/tokens?": "tokens", "/v1/audit?": "entries",
		} {
			list := func(size int) (items []string, pages int) {
				for token := ""; pages == 0 || token != ""; pages++ {
					var page map[string]any
					admin.do(fmt.Sprintf("GET %spage_size=%d&page_token=%s", path, size, url.QueryEscape(token)), "").want(200).decode(&page)
					for _, item := range page[field].([]any) {
						items = append(items, fmt.Sprint(item))
					}
					token = page["next_page_token"].(string)
				}
				return items, pages
			}
			whole, _ := list(1000)
			if joined, pages := list(1); len(whole) < 2 || pages != len(whole) || !slices.Equal(joined, whole) {
				t.Errorf("%s: %d pages of one gave %v, want %v", path, pages, joined, whole)
			}
		}
	})
}
