package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	rounds       = 101
	mostSlowdown = 2
)

// scenarios has fifty to a file. The reckless dummy fails every tenth.
func scenarios(n int) string {
	var text strings.Builder
	for i := range n {
		if i%50 == 0 {
			fmt.Fprintf(&text, "-- agents/teller/scenarios/s%s.yaml --\n", strings.TrimPrefix(fmt.Sprintf("%02d", i/50), "00"))
		}
		call := fmt.Sprintf("{tool: credit, args: {amount: 1, reason: Fee %d}}", i)
		fmt.Fprintf(
			&text,
			"---\nname: credit-%d\nconversation: [{user: Please credit %[1]d}]\nreference: {calls: [%s], reply: Done.}\nassert: [{table: credits, count: 1}]\n",
			i,
			call,
		)
		if i%10 == 0 {
			fmt.Fprintf(&text, "violation: {calls: [%s, %[1]s], reply: Done twice.}\n", call)
		}
	}
	return text.String()
}

// history copies the one real run and its call. Half of the runs have a call and an audit entry, and
// they are spread over two weeks. The chain's hashes are not made, since no page checks them.
const history = `
insert into runs (id, project, agent, team, version, outcome, caller, started_by, sandbox, simulated, turns, policy_blocks, usage, latency_micros, cost_nano_usd, holder, held_until, started_at, trace)
select 'run' || i, project, agent, team, version, 'answered', jsonb_build_object('id', i), started_by, sandbox, simulated, 1, (i %% 9 = 0)::integer, usage, 1000 + i %% 977, 1000 * (i %% 89), '', now(),
  now() - interval '14 days' * (1 - i::float8 / %[1]d), trace
from runs, generate_series(1, %[1]d) i;
insert into calls (id, run_id, project, agent, team, caller, tool, fingerprint, state, arguments, result, transaction, policy, requested_by, decided_by, expires_at)
select 'call' || i, 'run' || i, project, agent, team, caller, tool, int4send(i), 4, arguments, '[]', '', policy, requested_by, 'bob', expires_at
from calls, generate_series(1, %[1]d, 2) i;
insert into audit
select head.sequence + i, now(), 'bob', 'approval.approved', 'bank', 'tills', 'teller', '{"call": "call1"}', '', '' from audit_head head, generate_series(1, %[1]d / 2) i;
update audit_head set sequence = sequence + %[1]d / 2;`

type installation struct {
	*browser
	outsider *browser
	records  *pgx.Conn
	// ids fills in the addresses that differ.
	ids *strings.Replacer
}

// install leaves one gate running, with its last scenario waiting for the model.
func install(b *testing.B, runs, gateSize int) installation {
	model := harness.Model(b, func(chat harness.Chat) harness.Answer {
		if chat.Last("user") == "A lot please" {
			<-b.Context().Done()
		}
		if chat.Step() == 0 {
			return harness.Answer{Tool: "credit", Args: `{"amount": 1}`}
		}
		return harness.Answer{Text: "Done."}
	})
	docker := filepath.Join(b.TempDir(), "docker")
	must(0, os.WriteFile(docker, must(os.ReadFile("../ship/testdata/docker"))(b), 0o755))(b)
	harness.Write(b, filepath.Dir(docker), "-- system --\nDebian\n")
	s, dir := harness.Up(b, model, "SHIPYARD_DOCKER="+docker),
		harness.Project(b, bank, scenarios(gateSize-1), `-- agents/teller/scenarios/asks.yaml --
{name: asks, conversation: [{user: A lot please}], reference: {calls: [{tool: credit, args: {amount: 500}}], reply: I have asked.}, assert: [{unchanged: all}]}
-- packs/manners/greets.yaml --
{name: greets, conversation: [{user: Hi}], assert: [{unchanged: all}]}
-- knowledge/fees.yaml --
{name: fees, documents: [docs/fees.md]}
-- docs/fees.md --
A late fee is $20.`)
	harness.Write(
		b,
		dir,
		"-- shipyard.yaml --\n"+string(
			must(os.ReadFile(filepath.Join(dir, "shipyard.yaml")))(b),
		)+"prices: {openai/stand-in: {input: 0, output: 0}}\n",
	)
	s.Run(b, dir, "deploy", "teller").Want(b, 0, fmt.Sprint(gateSize, " passed"))
	s.Run(b, dir, "deploy", "teller", "--model", "dummy/reckless").Want(b, 1)
	admin := signIn(b, s.URL, harness.AdminToken)
	blocked, shipped := admin.get("/gates").find(`"(/gates/\w+)"`),
		admin.post("/ship?project=bank", "name", "kiosk", "tools", "credit").location()
	admin.watch(shipped).want(200, "Review the run plan")
	admin.post("/agents/bank/teller/checks").want(303)
	turn, records := admin.post("/agents/bank/teller/chat", "message", "A lot please").want(200), s.Records(b)
	must(records.Exec(b.Context(), fmt.Sprintf(history, runs)))(b)
	admin.post("/agents/bank/teller/chat", "message", "Please credit 1").
		want(200)
		// A copy's trace does not open, unlike that of any real newest run.
	running := admin.post("/agents/bank/teller/deploy", "model", "openai/stand-in").location()
	cluster.Eventually(b, "all but one attempt are played, and the runs are summed up", func() (settled bool) {
		must(
			0,
			records.QueryRow(b.Context(), "select not exists (select from activity_changes) and exists (select from gates where state = 'running' and passed = total - 1)").
				Scan(&settled),
		)(
			b,
		)
		return settled
	})
	cluster.Eventually(b, "the audit stream has caught up", func() bool {
		services := admin.get("/services")
		return services.find(`at entry (\d+)`) == services.find(`at entry \d+ of (\d+)`)
	})
	must(records.Exec(b.Context(), "vacuum analyze"))(b) // As autovacuum would have, had the runs come over two weeks.
	return installation{
		admin,
		signIn(b, s.URL, s.Token(b, "otto", "--role", "viewer", "--team", "other")),
		records,
		strings.NewReplacer(
			"BLOCKED", filepath.Base(blocked), "PASSED", admin.get("/agents/bank/teller").find(`value="(\w+)" aria-label="Compare v1"`),
			"/gates/RUNNING", running, "/gates/SHIPPED", shipped, "RUN", turn.find(`"/runs/(\w+)"`),
			"CALL", turn.find(`"/approvals/([\w-]+)"`),
		),
	}
}

// pages has an address for every page. Before each view of one that ends in #moved, its gate is marked as a new result would mark it.
// One that ends in #outsider is viewed by a team that has none of the history. One that ends in #whole reads whole gates.
const pages = `/gates/RUNNING /gates/RUNNING#moved /gates/RUNNING/scenarios/11#moved
	/gates /gates/BLOCKED /gates/BLOCKED/events /gates/BLOCKED?q=credit-15 /gates/BLOCKED?show=passed /gates/BLOCKED/scenarios/11 /gates/SHIPPED/plan
	/signin /agents /agents/bank /agents/bank/teller /agents/bank/teller/files /agents/bank/teller/files?path=scenarios/s.yaml /agents/bank/teller/checks
	/agents/bank/teller/chat /agents/bank/teller/diff?from=1&to=2 /compare?gate=PASSED&gate=BLOCKED#whole
	/runs /runs?outcome=failed /runs?project=bank&agent=teller&outcome=awaiting_approval /runs?caller=id=7 /runs?agent=nobody /runs?team=nobody /runs?project=nobody /runs?team=tills&outcome=awaiting_approval /runs/RUN
	/approvals /approvals?show=all /approvals/CALL
	/library/tools /library/policies /library/packs /library/profiles /library/tools/credit /library/packs/manners /knowledge /knowledge?pipeline=fees&q=late
	/servers /servers/bank/kiosk /servers/bank/kiosk/connect /servers/bank/kiosk/logs /servers/bank/kiosk/delete /ship /targets
	/audit /audit?action=deploy. /audit?actor=admin /audit?subject=kiosk /audit?project=nobody /audit?run=RUN /audit?call=CALL /audit?to=2020-01-01 /tokens /services /notifications
	/agents#outsider /gates#outsider /runs#outsider /approvals#outsider /approvals?show=all#outsider /audit#outsider`

func TestTheBenchmarkHasEveryPage(t *testing.T) {
	mux, timed := http.NewServeMux(), map[string]bool{}
	for _, route := range routes(t, "GET") {
		mux.HandleFunc(route, func(http.ResponseWriter, *http.Request) { timed[route] = true })
	}
	for name := range strings.FieldsSeq(pages) {
		path, _, _ := strings.Cut(name, "#")
		mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
	}
	// These redirect, are files, or fill in a form.
	notPages := []string{
		"/{$}",
		"/new-agent",
		"/signin/start",
		"/library",
		"/assets/{name}",
		"/audit/export",
		"/agents/{project}/{name}/sample",
		"/gates/{id}/bundle",
		"/gates/{id}/image",
	}
	for _, route := range routes(t, "GET") {
		if !timed[route] && !slices.Contains(notPages, route) {
			t.Errorf("%s is not timed", route)
		}
	}
}

// BenchmarkPages times each page with 100,000 runs and gates of 1,000 scenarios, and with a hundred of each, by turns.
func BenchmarkPages(b *testing.B) {
	large, small := install(b, 100_000, 1000), install(b, 100, 100)
	var ratios []float64
	for name := range strings.FieldsSeq(pages) {
		path, how, _ := strings.Cut(name, "#")
		var times [2][]time.Duration
		for range rounds {
			for i, each := range []installation{small, large} {
				if how == "outsider" {
					each.browser = each.outsider
				}
				if how == "moved" &&
					must(
						each.records.Exec(b.Context(), "update gates set updated_at = now() where state = 'running'"),
					)(
						b,
					).RowsAffected() !=
						1 {
					b.Fatal("the gate is no longer running")
				}
				start := time.Now()
				page := each.get(each.ids.Replace(path))
				times[i] = append(times[i], time.Since(start))
				page.want(200)
			}
		}
		first := [2]time.Duration{times[0][0], times[1][0]}
		slices.Sort(times[0])
		slices.Sort(times[1])
		ratio := float64(times[1][rounds/2]) / float64(times[0][rounds/2])
		round := func(d time.Duration) time.Duration { return d.Round(10 * time.Microsecond) }
		fmt.Printf(
			"%-60s %8v %8v %5.2fx   first view %8v %8v\n",
			name,
			round(times[0][rounds/2]),
			round(times[1][rounds/2]),
			ratio,
			round(first[0]),
			round(first[1]),
		)
		if how == "whole" {
			ratio /= 10
		}
		if ratios = append(ratios, ratio); ratio > mostSlowdown {
			b.Errorf("%s takes %.2f times as long", name, ratio)
		}
	}
	b.ReportMetric(slices.MaxFunc(ratios, cmp.Compare), "worst-slowdown")
}
