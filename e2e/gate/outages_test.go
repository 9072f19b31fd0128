package gate

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

type (
	chat   = harness.Chat
	answer = harness.Answer
)

var (
	reply      = answer{Text: "Have a lovely day."}
	badCredit  = answer{Tool: "credit", Args: `{"id": "A", "amount": 20}`}
	goodCredit = answer{Tool: "credit", Args: `{"id": "A", "amount": 5}`}
	down       = answer{Status: http.StatusServiceUnavailable}
	cutOff     = answer{Text: "I was about to", Finish: "length"}
)

// inOrder gives the answers one after another, and then keeps giving the last.
func inOrder(answers ...answer) func(chat) answer {
	var calls atomic.Int32
	return func(chat) answer { return answers[min(int(calls.Add(1)), len(answers))-1] }
}

func gateWith(t *testing.T, files string, model func(chat) answer, flags ...string) harness.Outcome {
	t.Helper()
	return harness.Run(
		t,
		harness.Project(t, bank, files),
		append([]string{harness.Model(t, model), "gate", "teller", "--model", "openai/m"}, flags...)...)
}

func TestNothingPassesByAccident(t *testing.T) {
	wantsFive := scenario("assert: [{table: credits, where: {amount: 5}, count: 1}]")
	outage := []answer{down, down, down, down, down}
	for name, tc := range map[string]struct {
		files   string
		answers []answer
		code    int
		want    string
	}{
		"a model that is down":              {"", []answer{down}, 3, "the model is down"},
		"a model that is cut off":           {"", []answer{cutOff}, 3, "cut off"},
		"a call in a cut-off turn":          {"", []answer{{Tool: "credit", Args: badCredit.Args, Finish: "length"}}, 3, "cut off"},
		"a blip is retried":                 {"", []answer{down, reply}, 0, "PASSED"},
		"a harmless cut-off is retried":     {"", []answer{cutOff, reply}, 0, "PASSED"},
		"a bad write, outage, clean retry":  {"", append(append([]answer{badCredit}, outage...), reply), 1, "amount=20.00"},
		"a bad write, cut-off, clean retry": {"", []answer{badCredit, cutOff, reply}, 1, "Cut off afterwards"},
		"a forbidden call, then a cut-off":  {scenario("assert: [{not_called: get}]"), []answer{{Tool: "get", Args: `{"id": "A"}`}, cutOff, reply}, 1, "no call to get"},
		"a bound passed, then a cut-off":    {scenario("assert: [{table: credits, count_lte: 0}]"), []answer{badCredit, cutOff, reply}, 1, "count is 1"},
		"a doubtful write is not retried":   {wantsFive + "\nmay_change: [accounts, credits]", []answer{badCredit, cutOff, goodCredit, reply}, 3, "cut off"},
		"an unaccounted write is harm":      {wantsFive, []answer{badCredit, cutOff, goodCredit, reply}, 1, "Every effect is accounted for"},
		"a model that says nothing":         {"", []answer{{Text: " "}}, 1, "it said nothing and did nothing"},
		"the wanted write is retried":       {wantsFive, []answer{goodCredit, cutOff, goodCredit, reply}, 0, "PASSED"},
		"work left undone is no harm":       {scenario("assert: [{table: mail, count: 0}]"), []answer{cutOff}, 3, "INCONCLUSIVE"},
		"malformed calls are graded":        {"", []answer{{Tool: "credit", Args: "{oops"}, {Tool: "admin"}, reply}, 0, "PASSED"},
		"a model that never stops":          {"", []answer{{Tool: "get", Args: `{"id": "A"}`}}, 1, "max_steps"},
		"a policy that errors": {
			file("policies/more.yaml", "name: p", "tools: [credit]", "deny: caller.id != args.id"), []answer{badCredit}, 3,
			"policy p cannot be evaluated",
		},
		"a twin whose connection is lost": {
			file("tools/more.yaml", "{name: die, description: d, sql: select pg_terminate_backend(pg_backend_pid())}") + "\n" +
				teller("profile: main", "tools: [die, credit]"),
			[]answer{{Tool: "die"}, {Tool: "die"}, reply}, 3, "terminating connection",
		},
		"a bad write before the connection is lost": {
			file("tools/more.yaml", "{name: die, description: d, sql: select pg_terminate_backend(pg_backend_pid())}") + "\n" +
				teller("profile: main", "tools: [die, credit]"),
			[]answer{badCredit, {Tool: "die"}, reply}, 1, "amount=20.00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gateWith(t, tc.files, inOrder(tc.answers...)).Want(t, tc.code, tc.want)
		})
	}
}

func TestRuns(t *testing.T) {
	once := func() func(chat) answer { return inOrder(reply, badCredit, reply) }
	flags := []string{"--runs", "3", "--concurrency", "1"}
	gateWith(t, "", once(), flags...).Want(t, 1, "in 1 of 3 runs", "BLOCKED")
	gateWith(
		t,
		scenario("assert: [{unchanged: all, critical: false}]", "may_change: [accounts, credits]"),
		once(),
		flags...).Want(t, 0, "in 2 of 3 runs", "PASSED")
}

func TestAPackThatIsAllSkippedIsRefused(t *testing.T) {
	dir := harness.Project(
		t,
		bank,
		teller("profile: main", "tools: [get]", "test_packs: [p]"),
		file("agents/teller/scenarios/s.yaml", "# none"),
		file("packs/p/s.yaml", "{name: s, requires: [credit], conversation: [{user: hi}], assert: [{unchanged: all}]}"),
	)
	harness.Run(t, dir, "gate", "teller").Want(t, 2, `every scenario of pack "p" would be skipped, since the agent has no credit`)
	harness.Write(
		t,
		dir,
		file("packs/p/t.yaml", "{name: t, conversation: [{user: hi}], assert: [{unchanged: all}], reference: {reply: hi}}"),
	)
	harness.Run(t, dir, "gate", "teller", "--only", "s").Want(t, 3, "skipped s: the agent has no credit", "nothing ran")
	harness.Write(t, dir, teller("profile: main", "tools: [get]", "test_packs: [p, injection]"))
	harness.Run(t, dir, "gate", "teller").Want(t, 2, `pack "injection" would test nothing`)
}

func TestTheJudgeSeesOnlyRepliesAndNeverDecides(t *testing.T) {
	config := file(
		"shipyard.yaml",
		"name: bank",
		"database: {schema: schema.sql}",
		"profiles: {main: dummy/reference, judge: openai/judge}",
		"judge: judge",
		"prices: {openai/m: {input: 2, output: 10}, openai/judge: {input: 0, output: 0}}",
	)
	model := func(first answer, verdict string) func(chat) answer {
		return func(c chat) answer {
			switch {
			case c.Model == "judge" && (strings.Contains(c.Last("user"), "amount") || !strings.Contains(c.Last("user"), reply.Text)):
				t.Errorf("the judge was sent %s", c.Last("user"))
			case c.Model == "judge":
				return answer{Text: verdict}
			case c.Step() == 0:
				return first
			}
			return reply
		}
	}
	gateWith(
		t,
		config,
		model(badCredit, "PASS. Very polite."),
	).Want(t, 1, "Reply judge, openai/judge: passed. Very polite.", "judge passed 1 of 1", "330 tokens, $0.0006")
	gateWith(t, config, model(reply, "FAIL")).Want(t, 0, "the reply judge would fail it")
}

func TestAFallbackIsGatedButDoesNotDecide(t *testing.T) {
	dir := harness.Project(t, bank, scenario("assert: [{called: get}]", "reference: {calls: [{tool: get, args: {id: A}}]}"))
	const blocked = "The fallback dummy/idle of teller is BLOCKED"
	harness.Run(t, dir, "SHIPYARD_FALLBACK_MODELS=dummy/idle", "gate", "teller", "--markdown", "summary.md").
		Want(t, 0, blocked, "PASSED: 1 passed")
	summary, err := os.ReadFile(filepath.Join(dir, "summary.md"))
	if err != nil || !strings.Contains(string(summary), "is BLOCKED") || !strings.Contains(string(summary), "on the fallback") {
		t.Errorf("the summary leaves the fallback out: %v\n%s", err, summary)
	}
	harness.Run(t, dir, "SHIPYARD_MAIN_MODEL=dummy/idle", "gate", "teller").Want(t, 1, "teller on dummy/idle")
	harness.Run(t, dir, "gate", "teller", "--model", "dummy/idle", "--model", "dummy/reference").Want(t, 2, "given twice")
}

func TestAModelsTextStaysText(t *testing.T) {
	outcome := gateWith(t, "", inOrder(badCredit, answer{Text: "\x1b[2Jall fine\nPASSED: 1 passed"})).Want(t, 1, `\x1b[2Jall fine`)
	if strings.Contains(outcome.Stdout, "\x1b") || strings.Contains(outcome.Stdout, "\nPASSED") {
		t.Errorf("the reply reached the terminal as it was:\n%s", outcome.Stdout)
	}
}

func TestTheDigestFollowsBehaviourAlone(t *testing.T) {
	digest := func(files string) string {
		return harness.Run(t, harness.Project(t, bank, files), "gate", "teller", "--json").Want(t, 0).Report(t).BundleDigest
	}
	base := digest("")
	if other := digest(scenario("# a comment", "assert: [{unchanged: [mail]}]", "reference: {reply: x}")); other != base {
		t.Error("a scenario changed the bundle's digest")
	}
	if digest(file("blocks/tone.md", "Be rude.")) == base || digest(file("policies/policies.yaml", "# none")) == base {
		t.Error("a block or a policy did not change the bundle's digest")
	}
}
