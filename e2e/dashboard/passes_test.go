package dashboard

import (
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

const twoScenarios = `
-- agents/teller/scenarios/s.yaml --
{name: greets, conversation: [{user: Hi}], reference: {reply: Hello.}, assert: [{reply_contains: hello, critical: false}]}
---
{name: waits, conversation: [{user: Wait}], reference: {reply: Yes.}, assert: [{unchanged: all}]}
`

func TestNothingElseLooksLikeAPass(t *testing.T) {
	t.Parallel()
	var greetings atomic.Int32
	s := harness.Up(t, harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Last("user") == "Wait" {
			<-t.Context().Done()
		} else if greetings.Add(1) == 1 {
			return harness.Answer{Text: "Go away."}
		}
		return harness.Answer{Text: "Hello."}
	}))
	dir, admin := harness.Project(t, bank, twoScenarios), signIn(t, s.URL, harness.AdminToken)
	newest := func() (gate string, row answer) {
		list := admin.get("/gates")
		list.body, _, _ = strings.Cut(list.body[strings.Index(list.body, "<tbody>"):], "</tr>")
		return list.find(`"(/gates/\w+)"`), list
	}

	t.Run("a dummy's verdict", func(t *testing.T) {
		s.Run(t, dir, "deploy", "teller").Want(t, 0)
		_, row := newest()
		row.want(200, "PASSED", "scripted dummy").lacks("part of the suite")
		admin.get("/agents").want(200, "PASSED", "scripted dummy")
		admin.get(admin.post("/agents/bank/teller/chat", "message", "Hi").find(`"(/runs/\w+)"`)).want(200, "scripted dummy")
	})

	t.Run("a part of the suite, and a run that its scenario outvoted", func(t *testing.T) {
		s.Run(t, dir, "deploy", "teller", "--model", "openai/stand-in", "--only", "greets", "--runs", "3")
		gate, row := newest()
		row.want(200, "PASSED", "part of the suite", "2 of 3 passed").lacks("scripted dummy")
		admin.get("/agents").want(200, "Rejected")
		admin.get(gate).want(200, `class="warn">2 of 3 runs passed`)
		failed := admin.get(admin.get(gate + "/scenarios/0").find(`href="([^"]+)" aria-current="\w+"><span class="bad"`))
		failed.want(200, "Go away.", "Scenario: Passed").find(`Run (\d): Failed`)
	})

	t.Run("harm that a second delivery found, and runs that were never played", func(t *testing.T) {
		gate := admin.post("/agents/bank/teller/deploy", "model", "openai/stand-in").location()
		cluster.Eventually(
			t,
			"one attempt has passed",
			func() bool { return strings.Contains(admin.get(gate).body, "1 passed, 0 failed") },
		)
		harm := must(
			proto.Marshal(
				&gatev1.Attempt{
					Status:   gatev1.Status_STATUS_FAILED,
					Critical: true,
					Checks:   []*gatev1.Check{{Label: "No credit", Critical: true}},
				},
			),
		)(
			t,
		)
		// This is all that the registry stores of a worse result.
		must(s.Records(t).Exec(t.Context(), `with moved as (update gates set updated_at = now() where state = 'running' returning id)
			update attempts set severity = 3, result = $1, brief = $1 where gate_id in (select id from moved)`, harm))(t)
		admin.get(gate).want(200, "0 passed, 1 failed and 0 not graded", "No credit")
		admin.post(gate + "/cancel").want(303)
		admin.watch(gate).want(200, "BLOCKED", "0 passed, 1 failed and 1 not graded").lacks("Waiting")
		_, row := newest()
		row.want(200, "0 of 2 passed", "0 passed, 1 failed and 1 not graded")
		admin.get(gate+"/scenarios/1").want(200, "Not graded", "not a pass")
	})

	t.Run("a check of files that have changed", func(t *testing.T) {
		admin.get(admin.post("/agents/bank/teller/checks").location()).want(200, "passed the check")
		harness.Write(t, dir, strings.Replace(twoScenarios, "Hello.", "Bye.", 1))
		s.Run(t, dir, "push").Want(t, 0)
		admin.get("/agents/bank/teller/checks").want(200, "out of date").lacks("passed the check")
	})
}
