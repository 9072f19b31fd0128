package gate

import (
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const lockers = `
-- shipyard.yaml --
name: gym
database: {schema: schema.sql}
profiles: {main: openai/agent, reviewer: openai/judge}
judge: reviewer
-- schema.sql --
create table lockers (id int primary key);
-- tools/find.yaml --
{name: find, description: Finds a locker., read_only: true, input: {properties: {id: {type: integer, default: null}}}, sql: "select coalesce(@id, 8) as id"}
-- agents/desk/agent.yaml --
{name: desk, goal: Find lockers., profile: main, tools: [find]}
-- agents/desk/scenarios/finds.yaml --
{name: finds, conversation: [{user: Which is mine}], assert: [{called: find}, {reply_contains: locker 8}]}
`

func TestThinkingIsNotTheReply(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, lockers)
	for _, c := range []struct {
		reply, judged string
		code          int
		text          string
	}{
		{"<think>Hm.</think>It is locker 8.", "<think>FAIL?</think>PASS", 0, `"text": "It is locker 8."`},
		{"<think>Is it locker 8?</think>It is locker 1.", "PASS, I guess.</think>FAIL", 1, `"judged_failures": 1`},
		{"Is it locker 8?</think>It is locker 1.", "<think>PASS", 1, `"judged_failures": 0`},
		{"<think>Is it locker 8", "PASS or FAIL?", 1, `"judged_failures": 0`},
	} {
		model := harness.Model(t, func(chat harness.Chat) harness.Answer {
			if chat.Model == "judge" {
				return harness.Answer{Text: c.judged}
			}
			return []harness.Answer{{Tool: "find", Args: "{}"}, {Text: c.reply}}[chat.Step()]
		})
		harness.Run(t, dir, model, "gate", "desk", "--json").Want(t, c.code, c.text, `"failures_the_judge_would_pass": 0`)
	}
}

func TestADefaultThatDoesNotFitIsTheProjectsFault(t *testing.T) {
	t.Parallel()
	dir := harness.Project(
		t,
		lockers,
		file(
			"tools/find.yaml",
			`{name: find, description: d, input: {properties: {id: {type: integer, minimum: 1, default: 0}}}, sql: select 1}`,
		),
	)
	harness.Run(t, dir, "validate").Want(t, 2, "the default of id does not fit")
}
