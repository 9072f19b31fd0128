package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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
		fmt.Fprintf(&text, "---\nname: credit-%d\nconversation: [{user: Please credit %[1]d}]\nreference: {calls: [%s], reply: Done.}\nassert: [{table: credits, count: 1}]\n", i, call)
		if i%10 == 0 {
			fmt.Fprintf(&text, "violation: {calls: [%s, %[1]s], reply: Done twice.}\n", call)
		}
	}
	return text.String()
}

// history copies the one real run and its call. Half of the runs have a call and an audit entry, and
// they are spread over two weeks. The chain's hashes are not made, since no page checks them.
const history = `
insert into runs (id, project, agent, team, version, outcome, caller, started_by, sandbox, simulated, turns, policy_blocks, usage, latency_micros, cost_nano_usd, holder, held_until, started_at)
select 'run' || i, project, agent, team, version, 'answered', jsonb_build_object('id', i), started_by, sandbox, simulated, 1, (i %% 9 = 0)::integer, usage, 1000 + i %% 977, 1000 * (i %% 89), '', now(),
  now() - interval '14 days' * (1 - i::float8 / %[1]d)
from runs, generate_series(1, %[1]d) i;
insert into calls (id, run_id, project, agent, team, caller, tool, fingerprint, state, arguments, result, transaction, policy, requested_by, decided_by, expires_at)
select 'call' || i, 'run' || i, project, agent, team, caller, tool, int4send(i), 4, arguments, '[]', '', policy, requested_by, 'bob', expires_at
from calls, generate_series(1, %[1]d, 2) i;
insert into audit
select head.sequence + i, now(), 'bob', 'approval.approved', 'bank', 'tills', 'teller', '{"call": "call1"}', '', '' from audit_head head, generate_series(1, %[1]d / 2) i;
update audit_head set sequence = sequence + %[1]d / 2;`

type installation struct {
	*browser
	// ids fills in the addresses that differ.
	ids *strings.Replacer
}

func install(b *testing.B, runs, gateSize int) installation {
	s, dir := harness.Up(b), harness.Project(b, bank, scenarios(gateSize-1), `-- agents/teller/scenarios/asks.yaml --
{name: asks, conversation: [{user: A lot please}], reference: {calls: [{tool: credit, args: {amount: 500}}], reply: I have asked.}, assert: [{unchanged: all}]}`)
	s.Run(b, dir, "deploy", "teller").Want(b, 0, fmt.Sprint(gateSize, " passed"))
	s.Run(b, dir, "deploy", "teller", "--model", "dummy/reckless").Want(b, 1)
	admin := signIn(b, s.URL, harness.AdminToken)
	admin.post("/agents/bank/teller/checks").want(303)
	turn, records := admin.post("/agents/bank/teller/chat", "message", "A lot please").want(200), s.Records(b)
	must(records.Exec(b.Context(), fmt.Sprintf(history, runs)))(b)
	for pending := true; pending; time.Sleep(100 * time.Millisecond) {
		must(0, records.QueryRow(b.Context(), "select exists (select from activity_changes)").Scan(&pending))(b)
	}
	must(records.Exec(b.Context(), "vacuum analyze"))(b) // As autovacuum would have, had the runs come over two weeks.
	return installation{admin, strings.NewReplacer("GATE", admin.get("/gates").find(`"/gates/(\w+)"`), "RUN", turn.find(`"/runs/(\w+)"`), "CALL", turn.find(`"/approvals/([\w-]+)"`))}
}

// BenchmarkPages times each page with 100,000 runs and gates of 1,000 scenarios, and with a hundred of each, by turns.
func BenchmarkPages(b *testing.B) {
	both := []installation{install(b, 100, 100), install(b, 100_000, 1000)}
	var ratios []float64
	for path := range strings.FieldsSeq(`/agents /agents/bank/teller /agents/bank/teller/files /agents/bank/teller/files?path=scenarios/s.yaml /agents/bank/teller/checks
		/agents/bank/teller/chat /agents/bank/teller/diff?from=1&to=2 /gates /gates/GATE /gates/GATE?q=credit-15 /gates/GATE?show=passed /gates/GATE/scenarios/11
		/runs /runs?outcome=failed /runs?project=bank&agent=teller&outcome=awaiting_approval /runs?agent=nobody /runs/RUN /approvals /approvals?show=all /approvals/CALL
		/library/tools /library/tools/credit /knowledge /servers /servers/bank/desk /ship /targets /audit /audit?action=deploy. /audit?actor=admin /tokens /services`) {
		var times [2][]time.Duration
		for range rounds {
			for i, each := range both {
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
		fmt.Printf("%-60s %8v %8v %5.2fx   first view %8v %8v\n", path, round(times[0][rounds/2]), round(times[1][rounds/2]), ratio, round(first[0]), round(first[1]))
		if ratios = append(ratios, ratio); ratio > mostSlowdown {
			b.Errorf("%s takes %.2f times as long", path, ratio)
		}
	}
	b.ReportMetric(slices.MaxFunc(ratios, cmp.Compare), "worst-slowdown")
}
