package toolcall_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// A bank is a live database behind a pool, with a service that counts payments.
type bank struct {
	*world
	pool     *livedb.Pool
	base     string
	payments atomic.Int32
}

func newBank(t *testing.T, w *world, url string) *bank {
	w.exec(t, seed)
	b := &bank{world: w, pool: livedb.New(func(context.Context) (string, error) { return url, nil })}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		b.payments.Add(1)
		time.Sleep(20 * time.Millisecond) // Long enough for the calls to overlap.
	}))
	t.Cleanup(server.Close)
	t.Cleanup(b.pool.CloseIdle)
	b.base = server.URL
	return b
}

func (b *bank) Database(ctx context.Context) (*pgtext.Conn, func(), error) { return b.pool.Take(ctx) }
func (b *bank) Variable(string) string                                     { return b.base }
func (*bank) CallID(*gatev1.CallStep) string                               { return "call" }

// race makes n calls at once, to each of the tools in turn, and counts their outcomes.
func (b *bank) race(t *testing.T, n int, of bundle.Bundle, args func(i int) string) string {
	shared := newRun(t, b, of)
	var mu sync.Mutex
	var calls sync.WaitGroup
	outcomes := map[string]int{}
	for i := range n {
		calls.Go(func() {
			run := *shared
			step := play(t, &run, of.Tools[i%len(of.Tools)].Name, args(i))
			mu.Lock()
			defer mu.Unlock()
			if outcomes[toolcall.OutcomeName(step.GetOutcome())]++; run.Cause != nil {
				t.Log(run.Cause)
			}
		})
	}
	calls.Wait()
	return fmt.Sprint(outcomes)
}

func (w *world) value(t *testing.T, sql string) string {
	t.Helper()
	results, err := w.admin.Run(t.Context(), pgtext.SQL(sql))
	if err != nil {
		t.Fatal(err)
	}
	return string(results[0].Rows[0][0])
}

func paying(source string) bundle.Tool {
	tool := scriptTool(strings.ReplaceAll(source, "PAY", `await fetch(variables.URL, {method: "POST"})`))
	tool.Variables, tool.AllowHosts = map[string]string{"URL": "${URL}"}, []string{"127.0.0.1"}
	return tool
}

func TestCallsAtOnceKeepTheBooks(t *testing.T) {
	const (
		payout = `const [a] = db.query("select balance from accounts where id = @id%s");
			if (a.balance < 10) throw new Error("Too little.");
			PAY;
			db.query("update accounts set balance = $1 where id = $2", [a.balance - 10, args.id]);`
		total   = "select sum(balance) from accounts"
		credits = "select count(*) from credits"
		credit  = "insert into credits values (@id, 1)"
	)
	once := []bundle.Policy{{
		Name: "once", Tools: []string{"tool", "other"}, Deny: "facts.given > 0",
		Facts: map[string]bundle.Query{"given": query(credits)},
	}}
	refund := paying(`PAY; db.query("` + credit + `")`)
	other := with(sqlTool(credit), func(t *bundle.Tool) { t.Name = "other" })
	one, own := func(int) string { return `{"id":"1"}` }, func(i int) string { return fmt.Sprintf(`{"id":"%d"}`, i+1) }
	cases := map[string]struct {
		tools    []bundle.Tool
		policies []bundle.Policy
		calls    int
		args     func(int) string
		// want has the outcomes, the number of payments and the query's value.
		query, want string
	}{
		"each payment is debited": {[]bundle.Tool{paying(fmt.Sprintf(payout, ""))}, nil, 8, own, total, "map[ok:8] 8 80"},
		"a balance is paid out once": {
			[]bundle.Tool{paying(fmt.Sprintf(payout, ""))},
			nil,
			8,
			one,
			total,
			"map[error:6 ok:2] 2 140",
		},
		"a script locks its own rows": {
			[]bundle.Tool{paying(fmt.Sprintf(payout, " for update"))},
			nil,
			8,
			one,
			total,
			"map[error:6 ok:2] 2 140",
		},
		"one refund":              {[]bundle.Tool{refund}, once, 12, one, credits, "map[blocked:11 ok:1] 1 1"},
		"one refund, by any tool": {[]bundle.Tool{other, refund}, once, 12, one, credits, "map[blocked:11 ok:1] * 1"},
		"a hot row": {
			[]bundle.Tool{sqlTool("update accounts set balance = balance + 1 where id = @id")},
			nil,
			300,
			one,
			total,
			"map[ok:300] 0 460",
		},
		"a hot row that a script reads": {
			[]bundle.Tool{scriptTool(strings.NewReplacer("PAY", "", "- 10", "* 1 + 1", "%s", "").Replace(payout))},
			nil,
			60,
			one,
			total,
			"map[ok:60] 0 220",
		},
	}
	w := newWorld(t)
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		b := newBank(t, w, reach(w.url))
		for name, tc := range cases {
			w.exec(t, "truncate accounts, credits; insert into accounts select generate_series(1, 8), 'ann', 20; analyze")
			b.payments.Store(0)
			outcomes := b.race(t, tc.calls, bundle.Bundle{Tools: tc.tools, Policies: tc.policies}, tc.args)
			payments := fmt.Sprint(b.payments.Load())
			want := strings.Replace(tc.want, "*", payments, 1)
			if got := outcomes + " " + payments + " " + w.value(t, tc.query); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
			if held := w.value(t, "select count(*) from pg_locks where locktype = 'advisory'"); held != "0" {
				t.Errorf("%s: %s locks are still held", name, held)
			}
		}
	})
}

func TestACallQueuesForARowThatAnotherApplicationKeepsBusy(t *testing.T) {
	w := newWorld(t)
	b := newBank(t, w, w.url)
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	for range 3 {
		conn, err := pgtext.Connect(ctx, w.url, nil)
		if err != nil {
			t.Fatal(err)
		}
		others.Go(func() {
			defer conn.Close()
			for conn.Script(ctx, "update accounts set owner = owner where id = 'B'; select pg_sleep(0.01)") == nil {
			}
		})
	}
	add := sqlTool("update accounts set balance = balance + 1 where id = 'B'")
	got := b.race(t, 6, bundle.Bundle{Tools: []bundle.Tool{add}}, func(int) string { return "{}" })
	stop()
	others.Wait()
	if got += w.value(t, "select balance from accounts where id = 'B'"); got != "map[ok:6]26" {
		t.Errorf("got %s", got)
	}
}

func TestACommitThatFailsAfterAPaymentIsUnknown(t *testing.T) {
	w := newWorld(t)
	tool := paying(`PAY; db.query("insert into credits values ('nobody', 1)")`)
	expect(t, playOnce(t, newBank(t, w, w.url), tool, "{}"), "unknown foreign key")
}

func TestTheURLsOptionsHoldInEveryCall(t *testing.T) {
	w := newWorld(t)
	w.exec(t, `create schema "my shop"; grant usage on schema "my shop" to teller`)
	t.Setenv("PGTZ", "Asia/Tokyo")
	show := sqlTool(`select concat_ws('|', current_schema, current_user, current_setting('timezone'),
		current_setting('statement_timeout'), date '2026-01-02') as is`)
	litter := sqlTool("select set_config('search_path', 'pg_catalog', false), set_config('role', 'pg_monitor', false)")
	options := func(text string) string { return "options=" + strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		base := strings.Replace(reach(w.url), "options=&", "", 1) + "&"
		for parameters, want := range map[string]string{
			"pgbouncer=true": "public|postgres|UTC|30s|2026-01-02",
			options(`-csearch_path="my\ shop",public -c role=teller --statement-timeout=5s -c DateStyle=German`): "my shop|teller|UTC|5s|2026-01-02",
			"search_path=pg_catalog&timezone=Europe/Paris":                                                       "pg_catalog|postgres|Europe/Paris|30s|2026-01-02",
		} {
			b := newBank(t, w, base+parameters)
			for range 3 {
				expect(t, playOnce(t, b, show, "{}"), `ok [{"is":"`+want+`"}]`)
				playOnce(t, b, litter, "{}")
			}
		}
		write := sqlTool("insert into credits values ('A', 1)")
		b := newBank(t, w, base+options("-c default_transaction_read_only=on"))
		expect(t, playOnce(t, b, write, "{}"), "broken read-only transaction")
		b = newBank(t, w, base+options("-c role=nobody"))
		expect(t, playOnce(t, b, write, "{}"), "broken refused the connection or its options")
		w.wantCredits(t, "")
	})
}
