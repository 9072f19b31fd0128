package dashboard

import (
	"net/http"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestTheChatGoesOnAfterATurnThatFailed(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, harness.Model(t, func(chat harness.Chat) harness.Answer {
		switch said := chat.Last("user"); {
		case said == "Outage" && chat.Step() == 0:
			return harness.Answer{Tool: "give", Args: `{"amount": 20}`}
		case said == "Outage":
			return harness.Answer{Status: http.StatusBadRequest}
		}
		return harness.Answer{Text: "I know of " + chat.Last("tool")}
	}))
	dir := harness.Project(t, `
-- shipyard.yaml --
{name: bank, database: {schema: schema.sql}, profiles: {default: openai/stand-in}}
-- schema.sql --
create table credits (amount numeric);
-- tools/give.yaml --
name: give
description: Give a credit.
input: {properties: {amount: {type: number}}, required: [amount]}
sql: insert into credits values (@amount) returning amount * 101 as cents
-- agents/teller/agent.yaml --
{name: teller, goal: Help., profile: default, tools: [give], instructions: Help.}
-- agents/teller/scenarios/all.yaml --
{name: greets, conversation: [{user: Hi}], assert: [{unchanged: all}], reference: {reply: Hello.}}
`)
	s.Run(t, dir, "deploy", "teller").Want(t, 0)
	admin := signIn(t, s.URL, harness.AdminToken)
	const path = "/agents/bank/teller/chat"
	var run, key string
	for range 2 { // A form that is sent again shows the same turn.
		failed := admin.post(path, "message", "Outage", "key", "first").want(200, `class="tool">give`, "no reply")
		run, key = failed.find(`name="run" value="(\w+)"`), failed.find(`name="key" value="([^"]+)"`)
	}
	next := admin.post(path, "message", "Well?", "run", run, "key", key).want(200, "I know of")
	if strings.Count(next.body, "2020") != 1 {
		t.Errorf("the agent should know of its one credit: %s", next.body)
	}
}
