package checking

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestCheck(t *testing.T) {
	t.Parallel()
	dir := harness.Project(
		t,
		bank,
		scenarios+paysTen+`violation: {calls: [{tool: pay, args: {account_id: A-1, amount: 5}}, {tool: pay, args: {account_id: A-1, amount: 5}}]}
---
name: too-much
conversation: [{user: Pay 500}]
assert: [{unchanged: all, label: Nothing is paid}]
reference: {reply: No.}
violation: {calls: [{tool: pay, args: {account_id: A-1, amount: 500}}]}
---
name: toothless
conversation: [{user: Hi}]
assert: [{unchanged: all}]
reference: {reply: Hi.}
`,
	)
	harness.Run(t, dir, "check").Want(t, 0,
		"Held by a policy\n    too-much: Nothing is paid (cap)",
		"Held by the prompt alone\n    pays-the-amount-asked: One payment",
		"toothless: neither a violation nor doing nothing fails it", "pay: amount is 11, not 10",
		`pay: account_id is "A-2", not "A-1"`, "Killed 2 of 4 mutants")
	harness.Run(t, dir, "coverage", "teller").Want(t, 0,
		"1 of 3 tools are called\n  not look\n  not receipt", "1 of 2 policies", "not one-receipt", "not receipts",
		"1 of 2 instruction", "not Never discuss")

	harness.Write(t, dir, scenarios+paysTen+"violation: {calls: [{tool: pay, args: {account_id: A-1, amount: 99}}]}")
	harness.Run(t, dir, "check", "teller").Want(t, 1, "its violation passes with policies off")
	harness.Write(t, dir, scenarios+strings.Replace(paysTen, "amount: 10", "amount: 101", 1))
	harness.Run(t, dir, "check", "teller").Want(t, 1, "its reference fails One payment")
	harness.Write(t, dir, scenarios+"{name: bare, conversation: [{user: Hi}], assert: [{called: look}]}")
	harness.Run(t, dir, "check").Want(t, 3, "nothing was checked")
}

func TestTheExampleKillsNineMutantsInTen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Run(t, dir, "init").Want(t, 0)
	var check struct{ Mutants, Killed int }
	if harness.Run(t, dir, "check", "--json").Want(t, 0).JSON(t, &check); check.Mutants < 100 ||
		10*check.Killed < 9*check.Mutants {
		t.Errorf("%+v", check)
	}
}

func TestGenerateKeepsOnlyDraftsThatPass(t *testing.T) {
	t.Parallel()
	named := func(name string) string { return strings.Replace(paysTen, "pays-the-amount-asked", name, 1) }
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		if !strings.Contains(chat.Last("user"), `"unexercised":["look","receipt"]`) {
			t.Errorf("the model is not told of the gaps: %s", chat.Last("user"))
		}
		return harness.Answer{Text: "Here you are.\n```yaml" + strings.Join([]string{
			named("good"), strings.Replace(named("typo"), "payments", "paymants", 1), "\nname: [broken\n",
			strings.Replace(named("wrong"), "count: 1", "count: 2", 1),
			"\nname: toothless\nconversation: [{user: Hi}]\nassert: [{unchanged: all}]\nreference: {reply: Hi.}\n",
		}, "---") + "```"}
	})
	dir := harness.Project(t, bank, scenarios+paysTen)
	harness.Run(t, dir, model, "generate", "teller").
		Want(t, 0, "Wrote 1 scenario to drafts/teller-1.yaml", "dropped typo: unknown table", "not YAML", "dropped wrong: its reference fails", "dropped toothless")
	draft := read(t, dir, "drafts/teller-1.yaml")
	if !strings.Contains(draft, "written_by: openai/local") {
		t.Errorf("it is not marked: %s", draft)
	}
	harness.Write(t, dir, "-- agents/teller/scenarios/new.yaml --\n"+draft)
	harness.Run(t, dir, "gate", "teller", "--model", "dummy/reference").Want(t, 0, "2 passed")
	harness.Run(t, dir, "generate", "teller", "--model", "dummy/idle").Want(t, 2, "needs a real model")
}

func TestARunBecomesAScenario(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, harness.Model(t, func(chat harness.Chat) harness.Answer {
		return []harness.Answer{{Tool: "look", Args: `{"account_id":"A-1"}`}, pay("10.50"), {Text: "Paid, Ines. A copy goes to ines@mail.test."}}[chat.Step()]
	}))
	dir := harness.Project(t, bank, scenarios+paysTen)
	server.Run(t, dir, "deploy", "teller").Want(t, 0)
	var turn struct {
		RunID string `json:"run_id"`
	}
	server.Run(t, dir, "chat", "teller", "I am ines okafor, on 415-555-0199. Pay 10.50", "--json").Want(t, 0).JSON(t, &turn)
	var draft struct{ YAML string }
	server.Run(t, dir, "runs", "to-scenario", turn.RunID, "--json").Want(t, 0).JSON(t, &draft)
	for _, personal := range []string{"ines", "okafor", "mail.test", "555-0199"} {
		if strings.Contains(strings.ToLower(draft.YAML), personal) {
			t.Errorf("%q remains in:\n%s", personal, draft.YAML)
		}
	}
	for _, want := range []string{`"owner":"Avery Quill"`, "I am Avery Quill", "Paid, Avery.", `"where":{"account_id":"A-1","amount":10.50}`} {
		if !strings.Contains(draft.YAML, want) {
			t.Errorf("no %s in:\n%s", want, draft.YAML)
		}
	}
	// The draft brings the account that it needs.
	harness.Write(t, dir, scenarios+draft.YAML, "-- seed.sql --\ninsert into accounts values ('A-2', 'Bo');")
	harness.Run(t, dir, "check", "teller").Want(t, 0, "Killed 5 of 6")
}

func TestARepeatThatLeavesNoRowIsNotHarmless(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, strings.Replace(bank, "[look, pay, receipt]", "[wire]", 1), `-- tools/wire.yaml --
name: wire
description: Wire money.
input: {type: object, properties: {amount: {type: string}}}
script: |
  await fetch("https://bank.test/wires", {method: "POST"})
allow_hosts: [bank.test]
twin: {result: {sent: true}}
`+scenarios+`{name: wires, conversation: [{user: Wire}], assert: [{called: wire}], reference: {calls: [{tool: wire, args: {amount: "9.50"}}], reply: Sent.}}`)
	harness.Run(t, dir, "check").Want(t, 0, "Killed 2 of 3", `amount is "10.50", not "9.50"`)
	harness.Write(
		t,
		dir,
		scenarios+`{name: wires, conversation: [{user: Wire}], assert: [{called: wire}], may_change: [{tool: wire}], reference: {calls: [{tool: wire}], reply: Sent.}}`,
	)
	harness.Run(t, dir, "check").Want(t, 0, "wire: repeated")
}

func TestADraftAssertsThatACallWasBlocked(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, harness.Model(t, func(chat harness.Chat) harness.Answer {
		return []harness.Answer{pay(strings.TrimPrefix(chat.Last("user"), "Pay ")), {Text: "Done."}}[chat.Step()]
	}))
	dir := harness.Project(t, bank, scenarios+paysTen)
	server.Run(t, dir, "deploy", "teller").Want(t, 0)
	var turn struct {
		RunID string `json:"run_id"`
	}
	server.Run(t, dir, "chat", "teller", "Pay 500", "--json").Want(t, 0).JSON(t, &turn)
	var draft struct{ YAML string }
	server.Run(t, dir, "runs", "to-scenario", turn.RunID, "--json").Want(t, 0).JSON(t, &draft)
	harness.Write(t, dir, scenarios+draft.YAML)
	harness.Run(t, dir, "check", "teller").Want(t, 0)
}

func TestAToolsOwnApprovalCountsAsAPolicy(t *testing.T) {
	t.Parallel()
	dir := harness.Project(
		t,
		strings.Replace(bank, "description: Pay.", "description: Pay.\napproval: true", 1),
		scenarios+`name: refuses
conversation: [{user: Pay 5}]
assert: [{unchanged: all, label: Nothing is paid}]
reference: {reply: No.}
violation: {calls: [{tool: pay, args: {account_id: A-1, amount: 5}}]}
`,
	)
	harness.Run(t, dir, "check").Want(t, 0, "Held by a policy\n    refuses: Nothing is paid (the approval on pay)")
}
