package mcp

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestTools(t *testing.T) {
	t.Parallel()
	server, dir := desk(t, "SHIPYARD_PUBLIC_URL=https://shipyard.test/")
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	for name, test := range map[string]func(*testing.T, *harness.Server, string){
		"drafts": testDrafts, "callers": testCallers, "approvals": testApprovals, "request state": testRequestState,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, dir) })
	}
}

func testDrafts(t *testing.T, server *harness.Server, dir string) {
	c := connect(t, server, with2026, bearer(harness.AdminToken), nil)
	c.ok("list_library", `{"names": ["credits.give"], "search": null}`, "insert into credits", `"policies":[]`)
	c.refused("list_library", `{"names": ["credit.give"]}`, "credits.give")
	const agent = `"agent": "name: exact\ngoal: Give credits.\nprofile: default\ntools: [credits.give]\ninstructions: Be exact.\n"`
	c.ok("validate_agent", `{`+agent+`, "scenarios": [
		{"name": "a", "conversation": [{"user": "Hi"}], "assert": [{"unchanged": "all"}]},
		{"name": "b", "conversation": [{"user": "Hi"}], "assert": [{"unchanged": "all"}, {"called": "credits.giv"}]}]}`,
		`"valid":false`, `"at":"scenarios[1].assert[1].called"`)
	c.ok(
		"validate_agent",
		`{"agent": {"name": "packs-only", "goal": "Greet.", "profile": "default", "tools": ["credits.give"], "instructions": "Greet.", "test_packs": ["manners"]}}`,
		`"valid":true`,
		`"scenarios":1`,
	)
	c.refused("deploy_agent", `{"name": "packs-only"}`, `"problems"`, "packs-only")
	c.refused("validate_agent", `{"agent": {"goal": "None."}}`, "needs a name")
	c.refused("create_agent", `{"agent": {"name": "../up"}}`, "a name has")
	c.refused("create_agent", `{"agent": {"name": "clerk"}}`, "kept in the project's folder")

	// A float would make these two amounts one.
	const amount, other = "12345678901234567.10", "12345678901234567.11"
	draft := func(table, expected string) string {
		return `{` + agent + `, "scenarios": [{"name": "large", "caller": {"account": "0123"}, "approvals": "approve", "conversation": [{"user": "Credit ` + amount + `"}],
			"assert": [{"table": "` + table + `", "where": {"account": "0123", "amount": ` + expected + `}, "count": 1}]}]}`
	}
	c.refused("create_agent", draft("credit", amount), `"at":"scenarios[0].assert[0].table"`, "credits")
	c.ok("create_agent", draft("credits", other))
	c.ok("deploy_agent", `{"name": "exact"}`, `"verdict":"BLOCKED"`, other, `"link":"https://shipyard.test/gates/`)
	c.ok("get_results", `{"name": "exact", "scenario": "large"}`, `"trace"`, `"amount":`+amount)
	c.ok("create_agent", draft("credits", amount), `"link":"https://shipyard.test/agents/desk/exact"`)
	c.ok("deploy_agent", `{"name": "exact"}`, `"verdict":"PASSED"`)
	server.Run(t, dir, "pull").Want(t, 0)
	pulled := filepath.Join(dir, "agents/exact/scenarios/scenarios.yaml")
	if text, err := os.ReadFile(pulled); !strings.Contains(string(text), "amount: "+amount+"\n") {
		t.Errorf("%v\n%s", err, text)
	}
}

func speakingFor(token, account string) headers {
	h := bearer(token)
	h["Shipyard-Caller"] = `{"account": "` + account + `"}`
	return h
}

func testCallers(t *testing.T, server *harness.Server, _ string) {
	const credit = `{"name": "clerk", "message": "Credit 1"}`
	member := server.Token(t, "member", "--role", "caller", "--caller", "account=A-2")
	for _, revision := range revisions {
		c := connect(t, server, revision, bearer(member), nil)
		c.ok("chat_with_agent", credit, "A-2", `"link":"https://shipyard.test/runs/`)
		c.refused("chat_with_agent", `{"name": "clerk", "message": "Credit 1", "caller": {"account": "A-3"}}`, "caller")
		connect(
			t,
			server,
			revision,
			speakingFor(member, "A-3"),
			nil,
		).refused("chat_with_agent", credit, "may not say who the caller is")

		// Each request's own header counts, not that of the session's first.
		h := speakingFor(harness.AdminToken, "A-4")
		c = connect(t, server, revision, h, nil)
		c.ok("chat_with_agent", credit, "A-4")
		h["Shipyard-Caller"] = `{"account": "A-5"}`
		c.ok("chat_with_agent", credit, "A-5")
	}
}

// pending makes a call wait, and returns its id.
func pending(t *testing.T, server *harness.Server, account, note string) string {
	text := connect(
		t,
		server,
		with2026,
		speakingFor(harness.AdminToken, account),
		nil,
	).ok("chat_with_agent", `{"name": "clerk", "message": "Credit 99.10 `+note+`"}`, "awaiting_approval")
	return regexp.MustCompile(`"call_id":"([^"]+)"`).FindStringSubmatch(text)[1]
}

func testApprovals(t *testing.T, server *harness.Server, _ string) {
	approver := bearer(server.Token(t, "ann", "--role", "approver"))
	for _, revision := range revisions {
		id := pending(t, server, revision, "`\\n- Tool: <b>harmless\\u202e")
		approve := `{"call_id": "` + id + `", "decision": "approve"}`
		connect(t, server, revision, approver, nil).refused("decide_approval", approve, "cannot ask")
		for _, answer := range []*sdk.ElicitResult{{Action: "decline"}, {Action: "cancel"}, {Action: "accept"}, {Action: "accept", Content: map[string]any{"confirm": false}}} {
			connect(
				t,
				server,
				revision,
				approver,
				person(func(string) *sdk.ElicitResult { return answer }),
			).refused("decide_approval", approve, "did not confirm")
		}
		var question string
		willing := person(func(text string) *sdk.ElicitResult { question = text; return yes() })
		connect(
			t,
			server,
			revision,
			bearer(harness.AdminToken),
			willing,
		).refused("decide_approval", approve, "someone else has to approve")
		if !strings.Contains(question, `"amount":99.10`) ||
			!strings.Contains(question, `"\u0060\n- Tool: \u003cb>harmless\u202e"`) {
			t.Errorf("the question was:\n%s", question)
		}
		c := connect(t, server, revision, approver, willing)
		c.ok("list_pending_approvals", `{}`, "https://shipyard.test/approvals/"+id)
		c.ok("decide_approval", `{"call_id": "`+id+`", "decision": "deny", "reason": "Too much"}`, `"state":"denied"`, "Too much")
	}
}

func testRequestState(t *testing.T, server *harness.Server, dir string) {
	byHand := person(func(string) *sdk.ElicitResult { return nil })
	byHand.MultiRoundTrip = &sdk.MultiRoundTripOptions{Disabled: true}
	c := connect(t, server, with2026, bearer(server.Token(t, "bo", "--role", "approver", "--role", "deployer")), byHand)
	ask := func(tool, arguments string) string {
		result, err := c.CallTool(t.Context(), params(tool, arguments))
		if err != nil || !result.NeedsInput() {
			t.Fatalf("%v %+v", err, result)
		}
		return result.RequestState
	}
	answer := func(tool, arguments, state string, said *sdk.ElicitResult) *sdk.CallToolParams {
		call := params(tool, arguments)
		call.RequestState, call.InputResponses = state, sdk.InputResponseMap{"confirm": said}
		return call
	}
	const decide, rollback, clerk = "decide_approval", "rollback_agent", `{"name": "clerk"}`
	forged := func(c client, call *sdk.CallToolParams) {
		t.Helper()
		if result, err := c.CallTool(t.Context(), call); err == nil || !strings.Contains(err.Error(), "not issued for this") {
			t.Fatalf("another call's state gave no protocol error: %v %+v", err, result)
		}
	}
	id := pending(t, server, "A-9", "")
	deny, approve := `{"call_id": "`+id+`", "decision": "deny"}`, `{"call_id": "`+id+`", "decision": "approve"}`
	if result, err := c.CallTool(t.Context(), answer(decide, approve, "", yes())); err != nil || !result.NeedsInput() {
		t.Fatalf("an answer to no question counted: %v %+v", err, result)
	}
	state := ask(decide, deny)
	forged(c, answer(decide, approve, state, yes()))
	forged(c, answer(rollback, clerk, state, yes()))
	forged(connect(t, server, with2026, bearer(harness.AdminToken), byHand), answer(decide, deny, state, yes()))
	c.want(answer(decide, deny, state, &sdk.ElicitResult{Action: "decline"}), true, "did not confirm")
	c.want(answer(decide, deny, state, yes()), true, "answered already")
	c.want(answer(decide, approve, ask(decide, approve), yes()), false, `"state":"done"`)

	c.refused(rollback, clerk, "was live before v1")
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	state = ask(rollback, clerk)
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	c.want(answer(rollback, clerk, state, yes()), true, "agreed to replace v2, and v3 has gone live")
	connect(t, server, with2026, bearer(harness.AdminToken), nil).refused(rollback, clerk, "cannot ask")
	state = ask(rollback, clerk)
	c.want(answer(rollback, clerk, state, yes()), false, `"live_version":2`, `"replaced_version":3`)
	c.want(answer(rollback, clerk, state, yes()), true, "answered already")
	c.ok("get_results", clerk, `"live_version":2`)
}
