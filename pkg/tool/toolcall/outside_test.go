package toolcall_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const secret = "sk/9+live&key"

// A live world has a payment service, which repeats what it is sent.
type live struct {
	*world
	base           string
	requests, read atomic.Int32
	// cancel ends the call that is waiting for /hang.
	cancel atomic.Pointer[context.CancelFunc]
}

func newLive(t *testing.T) *live {
	l := &live{world: newWorld(t)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/hang":
			(*l.cancel.Load())()
			<-r.Context().Done()
		case "/slow":
			<-r.Context().Done()
		case "/crash":
			w.WriteHeader(http.StatusInternalServerError)
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/text":
			_, _ = io.WriteString(w, "queued\n")
		case "/busy":
			http.Error(w, "try later, "+r.Header.Get("Authorization"), http.StatusServiceUnavailable)
		default:
			_ = json.NewEncoder(w).
				Encode([]any{r.Header.Get("Authorization"), r.Header.Get("Authorization") == "Bearer "+secret, r.URL.RawQuery, json.RawMessage(body)})
		}
	}))
	t.Cleanup(server.Close)
	l.base = server.URL
	return l
}

func (l *live) Variable(name string) string {
	l.read.Add(1)
	return map[string]string{"BASE": l.base, "KEY": secret}[name]
}

func (*live) CallID(step *gatev1.CallStep) string { return fmt.Sprint("run7/", step.GetNumber()) }

// A rehearsal could reach the service, and must not.
type rehearsal struct {
	*live
	response *gatev1.CannedResponse
}

func (r rehearsal) Response(string) *gatev1.CannedResponse { return r.response }

var refund = with(sqlTool(), func(t *bundle.Tool) {
	t.Variables = map[string]string{"KEY": "${KEY}", "REGION": "${REGION:-north}"}
	t.HTTP = &bundle.HTTP{
		Method: "POST", URL: "${BASE}/{{id}}?key={{variables.KEY}}",
		Headers: map[string]string{"Authorization": "Bearer ${KEY}"},
		Body:    json.RawMessage(`{"amount": "{{amount}}", "once": "{{call.id}}"}`),
	}
})

func fetching(source string) bundle.Tool {
	return with(scriptTool(source), func(t *bundle.Tool) {
		t.Variables, t.AllowHosts = map[string]string{"BASE": "${BASE}", "KEY": "${KEY}"}, []string{"127.0.0.1"}
	})
}

func TestARehearsalRendersAndSendsNothing(t *testing.T) {
	l := newLive(t)
	for want, tc := range map[string]struct {
		twin     *bundle.Body
		response *gatev1.CannedResponse
	}{
		`ok {"id":1}`:                       {twin: &bundle.Body{Result: json.RawMessage(`{"id": 1}`)}},
		`ok [{"a":9.99}]`:                   {twin: new(sqlTool(`select @amount::numeric as a`).Body)},
		`ok ["${KEY}","north","undefined"]`: {twin: &bundle.Body{Script: `return [variables.KEY, variables.REGION, typeof fetch]`}},
		`error Declined.`:                   {twin: &bundle.Body{Script: `return 1`}, response: &gatev1.CannedResponse{Error: "Declined."}},
		`broken no twin`:                    {},
	} {
		step := playOnce(
			t,
			rehearsal{l, tc.response},
			with(refund, func(t *bundle.Tool) { t.Twin = tc.twin }),
			`{"id":"refunds","amount":9.99}`,
		)
		expect(t, step, want)
		if len(step.GetRequests()) != 1 {
			t.Fatalf("the trace has %v", step.GetRequests())
		}
		if r := step.GetRequests()[0]; r.GetUrl() != "${BASE}/refunds?key=${KEY}" ||
			r.GetHeaders()["Authorization"] != "Bearer ${KEY}" || r.GetBody() != `{"amount":9.99,"once":"call-1"}` {
			t.Errorf("the trace has %v", r)
		}
	}
	expect(t, playOnce(t, rehearsal{live: l}, fetching(`await fetch("`+l.base+`")`), ""), "broken no twin")
	if l.requests.Load() != 0 || l.read.Load() != 0 {
		t.Errorf("a rehearsal sent %d requests and read %d variables", l.requests.Load(), l.read.Load())
	}
}

func TestLiveRequests(t *testing.T) {
	l := newLive(t)
	const post = `await fetch(variables.BASE + "/" + args.id + "?key=" + encodeURIComponent(variables.KEY),
		{method: "post", headers: {authorization: "Bearer " + variables.KEY}, body: JSON.stringify(args.amount)})`
	const conflict = `db.query("do $$ begin raise serialization_failure; end $$")`
	for name, tc := range map[string]struct {
		tool     bundle.Tool
		id, want string
		requests int32
	}{
		"JSON":                       {refund, "refunds", `ok ["Bearer ${KEY}",true,"key=${KEY}",{"amount":12345678901234567.89,"once":"run7/1"}]`, 1},
		"text":                       {refund, "text", `ok "queued"`, 1},
		"no content":                 {refund, "empty", `ok {"status":204}`, 1},
		"an error is not retried":    {refund, "busy", `error status 503: try later, Bearer ${KEY}`, 1},
		"a path cannot be climbed":   {refund, "..", `invalid id is part of a path`, 0},
		"a variable is missing":      {with(refund, func(t *bundle.Tool) { t.Variables = map[string]string{"KEY": "${OTHER}"} }), "x", `broken OTHER is not set`, 0},
		"fetch":                      {fetching(`return (` + post + `).json()`), "refunds", `ok ["Bearer ${KEY}",true,"key=${KEY}",12345678901234567.89]`, 1},
		"fetch gives the status":     {fetching(`const r = ` + post + `; throw [r.ok, r.status, r.headers.get("X-None"), await r.text()].join()`), "busy", `error false,503,,try later, Bearer ${KEY}`, 1},
		"fetch is held to its list":  {fetching(`try { await fetch(variables.BASE.replace("127.0.0.1", "localhost")) } catch {}`), "", `broken not in allow_hosts`, 0},
		"a fault is masked":          {fetching(`db.query('select "' + variables.KEY + '"')`), "", `broken column "${KEY}" does not exist`, 0},
		"no retry once it has sent":  {fetching(post + ";" + conflict), "refunds", `unknown 40001`, 1},
		"a server's fault":           {refund, "crash", `unknown status 500`, 1},
		"a read's fault":             {with(refund, func(t *bundle.Tool) { t.ReadOnly = true }), "crash", `error status 500`, 1},
		"a throw after it has acted": {fetching(post + `; throw new Error("late")`), "refunds", `unknown late`, 1},
		"a timeout":                  {with(refund, func(t *bundle.Tool) { t.HTTP = new(*t.HTTP); t.HTTP.TimeoutMS = 500 }), "slow", `unknown outcome is unknown`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			l.requests.Store(0)
			step := playOnce(t, l, tc.tool, `{"id":"`+tc.id+`","amount":12345678901234567.89}`)
			if expect(t, step, tc.want); l.requests.Load() != tc.requests || len(step.GetRequests()) < int(tc.requests) {
				t.Errorf("%d requests were sent and %d traced, want %d", l.requests.Load(), len(step.GetRequests()), tc.requests)
			}
			if strings.Contains(step.String(), "live") {
				t.Errorf("the trace shows the secret: %v", step)
			}
		})
	}
	for name, tool := range map[string]bundle.Tool{"http": refund, "script": fetching(`try { ` + post + ` } catch {}`)} {
		t.Run(name+" with no answer is unknown", func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			l.cancel.Store(&cancel)
			run, step := newRun(t, l, bundle.Bundle{Tools: []bundle.Tool{tool}}),
				&gatev1.CallStep{Tool: "tool", Arguments: `{"id":"hang"}`}
			run.Call(ctx, step)
			if expect(t, step, "unknown outcome is unknown"); !errors.Is(run.Cause, outbound.ErrOutcomeUnknown) {
				t.Errorf("the cause is %v", run.Cause)
			}
		})
	}
}

var _ toolcall.Live = rehearsal{}
