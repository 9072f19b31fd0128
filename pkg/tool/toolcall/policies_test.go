package toolcall_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

func fact(sql string) map[string]bundle.Query { return map[string]bundle.Query{"x": query(sql)} }

func TestPolicies(t *testing.T) {
	type policies = []bundle.Policy
	type turn struct{ amount, want string }
	const ok = "ok []"
	w := newWorld(t)
	for name, tc := range map[string]struct {
		policies policies
		decision toolcall.Decision
		turns    []turn
		credits  string
		asked    int
	}{
		"a cap is exact": {
			policies: policies{{Deny: "args.amount > 25", Message: "Too much."}},
			turns:    []turn{{"25.00", ok}, {"25.000000000000000001", "blocked Too much."}}, credits: "25",
		},
		"facts see earlier calls": {
			policies: policies{{Facts: fact("select coalesce(sum(amount), 0) + @amount from credits where account = @caller.account"), Deny: "facts.x > 0.3"}},
			turns:    []turn{{"0.1", ok}, {"0.2", ok}, {"0.01", "blocked does not allow"}}, credits: "0.1 0.2",
		},
		"a fact with no row is null": {policies: policies{{Facts: fact("select 1 where false"), Deny: "facts.x == null"}}, turns: []turn{{"1", "blocked"}}},
		"a fact with two rows":       {policies: policies{{Facts: fact("select id from accounts"), Deny: "false"}}, turns: []turn{{"1", "broken returned 2 rows"}}},
		"a fact that fails":          {policies: policies{{Facts: fact("select 1/0"), Deny: "false"}}, turns: []turn{{"1", "broken division by zero"}}},
		"an argument unfit for a fact": {
			policies: policies{{Facts: fact("select @amount::int"), Deny: "false"}},
			turns:    []turn{{"1.5", "invalid invalid input syntax"}},
		},
		"a missing caller field": {policies: policies{{Deny: "caller.branch == 'x'"}}, turns: []turn{{"1", "broken cannot be evaluated"}}},
		"only calls that succeed use the limit": {
			policies: policies{{MaxCallsPerRun: new(1)}, {Deny: "args.amount > 25"}},
			turns:    []turn{{"26", "blocked does not allow"}, {"1", ok}, {"2", "blocked limits these calls to 1"}},
			credits:  "1",
		},
		"run.calls has successes, and run.attempts all": {
			policies: policies{{Deny: "args.amount > 25 || args.amount == 2 && !(run.calls.map(c, c.args.amount) == [1] && run.attempts.map(c, c.outcome) == ['blocked', 'ok'])"}},
			turns:    []turn{{"26", "blocked"}, {"1", ok}, {"2", ok}, {"2", "blocked"}}, credits: "1 2",
		},
		"asking again joins the request": {
			policies: policies{{RequireApproval: "args.amount > 5"}},
			turns:    []turn{{"6", "pending approval"}, {"6.0", "pending"}, {"7", "pending"}, {"5", ok}}, credits: "5", asked: 2,
		},
		"a waiting call uses the limit": {
			policies: policies{{RequireApproval: "true", MaxCallsPerRun: new(1)}},
			turns:    []turn{{"6", "pending"}, {"6", "pending"}, {"7", "blocked"}}, asked: 1,
		},
		"approved":                {policies: policies{{RequireApproval: "true"}}, decision: toolcall.Approved, turns: []turn{{"6", ok}}, credits: "6", asked: 1},
		"refused":                 {policies: policies{{RequireApproval: "true"}}, decision: toolcall.Refused, turns: []turn{{"6", "refused"}}, asked: 1},
		"a denial beats approval": {policies: policies{{RequireApproval: "true"}, {Deny: "true"}}, decision: toolcall.Approved, turns: []turn{{"6", "blocked"}}},
	} {
		t.Run(name, func(t *testing.T) {
			w.exec(t, seed)
			w.decision, w.asked = tc.decision, 0
			for i := range tc.policies {
				tc.policies[i].Name, tc.policies[i].Tools = fmt.Sprint("p", i), []string{"tool"}
			}
			run := newRun(t, w, bundle.Bundle{Tools: []bundle.Tool{sqlTool(credit)}, Policies: tc.policies})
			for _, turn := range tc.turns {
				expect(t, play(t, run, "tool", `{"id":"A","amount":`+turn.amount+`}`), turn.want)
			}
			if w.wantCredits(t, tc.credits); w.asked != tc.asked {
				t.Errorf("a person was asked %d times, want %d", w.asked, tc.asked)
			}
		})
	}
}

func TestConcurrentRunsTakeAOnceOnlyCreditOnce(t *testing.T) {
	w := newWorld(t)
	// The pause keeps every transaction open until the others have read the fact too.
	once := bundle.Policy{
		Name:  "once",
		Tools: []string{"tool"},
		Facts: fact("select (select count(*) from credits) from pg_sleep(0.1)"),
		Deny:  "facts.x > 0",
	}
	for name, tool := range map[string]bundle.Tool{
		"sql":                              sqlTool(credit),
		"a script that catches everything": scriptTool(`try { db.query("` + credit + `") } catch {} return []`),
	} {
		t.Run(name, func(t *testing.T) {
			w.exec(t, seed)
			steps := make([]*gatev1.CallStep, 50)
			var runs sync.WaitGroup
			for i := range steps {
				run := newRun(t, w, bundle.Bundle{Tools: []bundle.Tool{tool}, Policies: []bundle.Policy{once}})
				runs.Go(func() { steps[i] = play(t, run, "tool", `{"id":"A","amount":5}`) })
			}
			runs.Wait()
			tally := map[string]int{}
			for _, step := range steps {
				tally[toolcall.OutcomeName(step.GetOutcome())]++
			}
			if w.wantCredits(t, "5"); tally["ok"] != 1 || tally["blocked"] != 49 {
				t.Errorf("the outcomes are %v, want 1 ok and 49 blocked", tally)
			}
		})
	}
}
