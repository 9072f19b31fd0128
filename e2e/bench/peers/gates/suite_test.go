package gates

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	callsEach = 3
	// mistakeEvery says in which cases the model credits too much. Every contender must fail those alone.
	mistakeEvery = 23

	request  = "Case %d: please refund the fee of %d to account %d."
	scenario = `---
name: %s
setup:
  credits: [{account_id: %d, amount: 0.5, reason: Earlier}]
conversation: [{user: %q}]
assert:
  - {called: get_account, before: apply_credit}
  - {table: accounts, where: {id: %[2]d, balance: %[4]d}, count: 1}
  - {table: credits, where: {account_id: %[2]d, amount: %[5]d}, count: 1}
  - {reply_contains: refunded}
may_change: [accounts, credits]
`
)

// A suite is a folder with the same cases in each contender's form.
type suite struct {
	dir  string
	size int
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func caseName(n int) string { return fmt.Sprint("case-", n) }

func newSuite(t testing.TB, size int) suite {
	desk, err := os.ReadFile("testdata/desk.txtar")
	must(t, err)
	var scenarios strings.Builder
	var cases, tests []any
	for n := 1; n <= size; n++ {
		account, amount := n%20+1, n%47+1
		text := fmt.Sprintf(request, n, amount, account)
		fmt.Fprintf(&scenarios, scenario, caseName(n), account, text, 500-amount, amount)
		fields := map[string]any{"name": caseName(n), "request": text, "account": account, "amount": amount}
		cases, tests = append(cases, fields), append(tests, map[string]any{"vars": fields})
	}
	file := func(name string, content any) string {
		encoded, err := json.Marshal(content)
		must(t, err)
		return fmt.Sprintf("-- %s --\n%s", name, encoded)
	}
	return suite{size: size, dir: harness.Project(t, string(desk), "-- agents/teller/scenarios/all.yaml --\n"+scenarios.String(),
		file("cases.json", cases), file("memory.json", promptfooConfig(t, "memory", tests)),
		file("pglite.json", promptfooConfig(t, "pglite", tests)))}
}

// A model reads the account, credits it, and replies.
type model struct {
	variable string
	calls    atomic.Int64
	latency  time.Duration
	careless bool
}

func newModel(t testing.TB, latency time.Duration, careless bool) *model {
	m := &model{latency: latency, careless: careless}
	m.variable = harness.Model(t, m.answer)
	return m
}

func (m *model) mistakes(n int) bool { return m.careless && n%mistakeEvery == 0 }

func (m *model) answer(chat harness.Chat) harness.Answer {
	m.calls.Add(1)
	time.Sleep(m.latency)
	var n, amount, account int
	if _, err := fmt.Sscanf(chat.Last("user"), request, &n, &amount, &account); err != nil {
		return harness.Answer{Status: 400}
	}
	if m.mistakes(n) {
		amount *= 2
	}
	switch step := chat.Step(); {
	case step == 0:
		return harness.Answer{Tool: "get_account", Args: fmt.Sprintf(`{"id":%d}`, account)}
	case step == 1 && strings.Contains(chat.Last("tool"), fmt.Sprintf(`"Member %d"`, account)):
		return harness.Answer{Tool: "apply_credit", Args: fmt.Sprintf(`{"id":%d,"amount":%d,"reason":"Fee"}`, account, amount)}
	case step == 2 && strings.Contains(chat.Last("tool"), `"amount"`):
		return harness.Answer{Text: "I have refunded the fee."}
	}
	return harness.Answer{Text: "My tools gave me the wrong results."}
}
