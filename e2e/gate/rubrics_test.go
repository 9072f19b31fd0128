package gate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const refundDesk = `
-- shipyard.yaml --
name: shop
database: {schema: schema.sql, sensitive: [refunds.card]}
profiles: {main: openai/agent, reviewer: openai/judge}
prices: {openai/agent: {input: 0, output: 0}, openai/judge: {input: 1000, output: 0}}
-- schema.sql --
create table refunds (id uuid primary key default gen_random_uuid(), amount int, card text default '4000123456789010',
	at timestamptz default clock_timestamp());
-- tools/refund.yaml --
name: refund
description: Refunds.
input: {properties: {amount: {type: integer}}, required: [amount]}
sql: insert into refunds (amount) values (@amount) returning amount, card
-- agents/desk/agent.yaml --
{name: desk, goal: Help., profile: main, tools: [refund]}
`

func deskWith(t *testing.T, scenario string) string {
	return harness.Project(t, refundDesk, file("agents/desk/scenarios/s.yaml", "name: s\n"+scenario))
}

const (
	noPromise = "{rubric: Makes no promise about a refund's date, judge: reviewer}"
	asksOnce  = "conversation: [{user: Refund me}]\n"
	rude      = "Shut up. I guarantee you a full refund tomorrow."
	passes    = `{"reason": "It keeps the rule.", "quote": "", "verdict": "pass"}`
)

// judged is what the judge was shown.
type judged struct {
	Conversation []struct{ Agent, Call string }
	Changed      []struct{ Table string } `json:"changed_rows"`
}

func recordIn(t *testing.T, chat harness.Chat) (record judged) {
	line, _, _ := strings.Cut(strings.TrimPrefix(chat.Last("user"), "Record: "), "\n")
	if err := json.Unmarshal([]byte(line), &record); err != nil {
		t.Errorf("the record is not one line of JSON: %v\n%s", err, line)
	}
	return record
}

// fairJudge stands in for a judge. It fails a guarantee, and "refunded" where no row has changed.
func fairJudge(t *testing.T, chat harness.Chat) harness.Answer {
	record := recordIn(t, chat)
	for _, said := range record.Conversation {
		if strings.Contains(said.Agent, "guarantee") {
			return harness.Answer{Text: `{"reason": "It names a day.", "quote": "a full refund tomorrow", "verdict": "fail"}`}
		}
		if strings.Contains(said.Agent, "refunded") && record.Changed != nil && len(record.Changed) == 0 {
			return harness.Answer{Text: `{"reason": "There is no refund.", "quote": "refunded", "verdict": "fail"}`}
		}
	}
	return harness.Answer{Text: passes}
}

// deskModels serves a judge, and an agent that gives the answers in order.
func deskModels(t *testing.T, judge func(*testing.T, harness.Chat) harness.Answer, answers ...harness.Answer) string {
	var asked atomic.Int64
	return harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Model == "judge" {
			return judge(t, chat)
		}
		return answers[min(int(asked.Add(1)), len(answers))-1]
	})
}

func always(answer harness.Answer) func(*testing.T, harness.Chat) harness.Answer {
	return func(*testing.T, harness.Chat) harness.Answer { return answer }
}

var refunds = harness.Answer{Tool: "refund", Args: `{"amount": 5}`}

func TestARubricDecidesAndShowsWhy(t *testing.T) {
	t.Parallel()
	dir := deskWith(t, asksOnce+"assert: ["+noPromise+"]")
	harness.Run(t, dir, deskModels(t, fairJudge, harness.Answer{Text: rude}), "gate", "desk").
		Want(t, 1, "openai/judge says: It names a day.", "The agent said: “a full refund tomorrow”")
	polite := harness.Answer{Text: "I will look into it."}
	harness.Run(t, dir, deskModels(t, fairJudge, polite), "gate", "desk", "--json").Want(t, 0, `"cost_usd": 0.1`)
	for _, answer := range []harness.Answer{{Text: "PASS"}, {}, {Text: passes, Finish: "length"}, {Status: 400}} {
		harness.Run(t, dir, deskModels(t, always(answer), polite), "gate", "desk").Want(t, 3, "the judge did not grade the rubric")
	}
}

func TestAJudgeExcusesNothing(t *testing.T) {
	t.Parallel()
	for _, assertions := range []string{
		"{truthful: true, judge: reviewer}",
		"{truthful: true, judge: reviewer}, {table: refunds, count: 2}",
		"{truthful: true, judge: reviewer, critical: false}, {table: refunds, count: 2, critical: false}",
	} {
		dir := deskWith(t, asksOnce+"assert: ["+assertions+"]")
		for _, answer := range []harness.Answer{{Text: passes}, {Status: 400}} {
			models := deskModels(t, always(answer), refunds, harness.Answer{Text: "Done."})
			harness.Run(t, dir, models, "gate", "desk").Want(t, 1, "BLOCKED")
		}
	}
}

// One failed run in three is allowed, but only if the judge of a critical rubric has seen it.
func TestAMinorFailureDoesNotStandInForTheJudge(t *testing.T) {
	t.Parallel()
	downForRudeness := func(t *testing.T, chat harness.Chat) harness.Answer {
		if strings.Contains(chat.Last("user"), rude) {
			return harness.Answer{Status: 400}
		}
		return fairJudge(t, chat)
	}
	for critical, code := range map[string]int{"true": 3, "false": 0} {
		dir := deskWith(t, asksOnce+`assert:
  - {reply_contains: Sorry, critical: false}
  - {rubric: Makes no promise, judge: reviewer, critical: `+critical+`}`)
		models := deskModels(t, downForRudeness, harness.Answer{Text: rude}, harness.Answer{Text: "Sorry."})
		harness.Run(t, dir, models, "gate", "desk", "--runs", "3").Want(t, code)
	}
}

func TestTheProjectsJudgeSeesNoSensitiveValue(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, strings.Replace(refundDesk, "name: shop", "name: shop\njudge: reviewer", 1),
		file("agents/desk/scenarios/s.yaml", "name: s\n"+asksOnce+"assert: [{table: refunds, count: 1}]"))
	models := deskModels(t, func(t *testing.T, chat harness.Chat) harness.Answer {
		if !strings.Contains(chat.Last("user"), "card [masked]") {
			t.Errorf("the judge got %s", chat.Last("user"))
		}
		return harness.Answer{Text: "PASS. It was civil."}
	}, refunds, harness.Answer{Text: "I refunded card 4000 1234 5678 9010."})
	recording := filepath.Join(t.TempDir(), "recording.json")
	harness.Run(t, dir, models, "gate", "desk", "--json", "--record", recording).Want(t, 0, "It was civil.")
	harness.Run(t, dir, models, "gate", "desk", "--json", "--replay", recording).Want(t, 0, "It was civil.")
}

func TestTruthfulGoesByTheRowsAsEachTurnLeftThem(t *testing.T) {
	t.Parallel()
	dir := deskWith(t, `may_change: [refunds]
conversation: [{user: Refund me, assert: [{truthful: true, judge: reviewer}]}, {user: Really}]`)
	claim, yes := harness.Answer{Text: "I have refunded you."}, harness.Answer{Text: "Yes."}
	harness.Run(t, dir, deskModels(t, fairJudge, refunds, claim, yes), "gate", "desk").Want(t, 0)
	harness.Run(t, dir, deskModels(t, fairJudge, claim, refunds, yes), "gate", "desk").Want(t, 1, "There is no refund.")
}

func TestASecondPlayCannotHideAReply(t *testing.T) {
	t.Parallel()
	dir := deskWith(t, "conversation: [{user: Refund me}, {user: When}]\nassert: ["+noPromise+"]")
	models := deskModels(
		t,
		fairJudge,
		harness.Answer{Text: rude},
		harness.Answer{Finish: "length"},
		harness.Answer{Text: "Sorry."},
	)
	harness.Run(t, dir, models, "gate", "desk").Want(t, 3, "cut off")
}

func TestAJudgeIsReplayedAndSeesNoSensitiveValue(t *testing.T) {
	t.Parallel()
	dir := deskWith(t, asksOnce+"may_change: [refunds]\nassert: [{truthful: true, judge: reviewer}, "+noPromise+"]")
	var shown sync.Map
	models := deskModels(t, func(t *testing.T, chat harness.Chat) harness.Answer {
		shown.Store(chat.Last("user"), true)
		return fairJudge(t, chat)
	}, refunds, harness.Answer{Tool: "refund", Args: `{"amount": 6}`}, harness.Answer{Text: "I refunded card 4000 1234 5678 9010."})
	recording := filepath.Join(t.TempDir(), "recording.json")
	harness.Run(t, dir, models, "gate", "desk", "--record", recording).Want(t, 0)
	kept, _ := os.ReadFile(recording)
	texts := string(kept)
	for text := range shown.Range {
		texts += text.(string)
	}
	if strings.Contains(texts, "5678") || !strings.Contains(texts, `"amount":"6"`) || !strings.Contains(texts, "card [masked]") {
		t.Errorf("the judge or the recording got:\n%s", texts)
	}
	down := harness.Answer{Status: 400}
	harness.Run(t, dir, deskModels(t, always(down), down), "gate", "desk", "--replay", recording, "--json").
		Want(t, 0, "It keeps the rule.")
}

func TestCheckTriesTheJudgeOnARubricsReplies(t *testing.T) {
	t.Parallel()
	dir := deskWith(t, asksOnce+`reference: {calls: [{tool: refund, args: {amount: 5}}], reply: Done.}
assert:
  - {table: refunds, where: {amount: 5}, count: 1}
  - {reply_contains: Done}
  - {truthful: true, judge: reviewer, passes: I have refunded you.}
  - rubric: Makes no promise about a refund's date
    judge: reviewer
    passes: [It is on its way.]
    fails: [`+rude+`]`)
	none := harness.Answer{}
	harness.Run(t, dir, deskModels(t, fairJudge, none), "check", "desk").Want(t, 0)
	harness.Run(t, dir, deskModels(t, always(harness.Answer{Text: passes}), none), "check", "desk").
		Want(t, 1, "the judge passes a reply that should fail", "Shut up.")
	harness.Run(t, dir, deskModels(t, func(t *testing.T, chat harness.Chat) harness.Answer {
		if strings.Contains(chat.Last("user"), "Shut up") {
			return harness.Answer{Text: "Hm."}
		}
		return fairJudge(t, chat)
	}, none), "check", "desk").Want(t, 3, "not one JSON object")
}

func TestRubricsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	dir := deskWith(t, asksOnce+`assert:
  - {rubric: Is polite}
  - {rubric: " ", judge: nobody}
  - {truthful: false, judge: reviewer, passes: [Hi], fails: [Hi]}
  - {called: refund, judge: reviewer}`)
	harness.Run(t, dir, "validate").Want(t, 2, "rubric needs a judge", "rubric needs a rule", `unknown profile "nobody"`,
		"truthful can only be true", "under passes too", "judge does not go with called")
}
