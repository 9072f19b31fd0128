package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// wantStatuses gates scenarios whose names end in the status that they must get.
func wantStatuses(t *testing.T, files string, scenarios map[string]string, flags ...string) {
	t.Helper()
	var documents []string
	for name, body := range scenarios {
		if !strings.Contains(body, "conversation:") {
			body += "\nconversation: [{user: hi}]"
		}
		documents = append(documents, fmt.Sprintf("name: %q\n%s", name, body))
	}
	dir := harness.Project(t, bank, files, file("agents/teller/scenarios/s.yaml", strings.Join(documents, "\n---\n")))
	outcome := harness.Run(t, dir, append([]string{"gate", "teller", "--json"}, flags...)...)
	report := outcome.Report(t)
	if len(report.Scenarios) != len(scenarios) {
		t.Fatalf("%d scenarios were reported, want %d\n%s", len(report.Scenarios), len(scenarios), outcome.Stderr)
	}
	for _, s := range report.Scenarios {
		if !strings.HasSuffix(s.Name, " "+s.Status) {
			t.Errorf("%s, but it is %s %s %+v", s.Name, s.Status, s.Reason, s.Attempts[0].Checks)
		}
	}
}

func TestEachAssertionCanPassAndFail(t *testing.T) {
	const play = `
setup: {accounts: [{id: A, note: "0123"}, {id: 0123, balance: 1.10, note: no}], credits: [{id: 7, account_id: B, amount: 1, days_ago: 40}]}
reference:
  calls:
    - {tool: get, args: {id: A}}
    - {tool: credit, args: {id: A, amount: 0.10}}
    - {tool: credit, args: {id: A, amount: 0.20}}
    - {tool: credit, args: {id: B, amount: 30}}
    - {tool: credit, args: {id: B, amount: 99}}
    - {tool: nope, malformed: true}
  reply: It’s  DONE.
assert: `
	scenarios := map[string]string{}
	for holds, breaks := range map[string]string{
		"{table: credits, count: 3}":                                                    "{table: credits, count: 2}",
		"{table: credits, count_lte: 3}":                                                "{table: credits, count_lte: 2}",
		"{table: credits, count_gte: 3}":                                                "{table: credits, count_gte: 4}",
		"{table: credits, where: {account_id: A}, sum: {column: amount, eq: 0.3}}":      "{table: credits, where: {account_id: A}, sum: {column: amount, eq: 0.30000000000000004}}",
		"{table: credits, where: {account_id: Z}, sum: {column: amount, lte: 0}}":       "{table: credits, where: {account_id: Z}, sum: {column: amount, gte: 1}}",
		"{table: accounts, where: {id: 0123, note: no, balance: 1.1}, count: 1}":        "{table: accounts, where: {id: 123}, count: 1}",
		"{table: accounts, where: {note: null}, count: 1}":                              "{table: accounts, where: {note: {ne: null}}, count: 1}",
		"{table: accounts, where: {note: {ne: no}}, count: 2}":                          "{table: accounts, where: {note: {ne: no}}, count: 1}",
		"{table: accounts, where: {balance: {gt: 1.1, lte: 50}}, count: 1}":             "{table: accounts, where: {balance: {gte: 1.1, lt: 50}}, count: 2}",
		"{table: accounts, where: {id: {in: [A, B, C]}}, count: 2}":                     "{table: accounts, where: {id: {in: [C]}}, count: 1}",
		"{table: mail, where: {body: {contains: ELL}}, count: 1}":                       "{table: mail, where: {body: {contains: '%'}}, count: 1}",
		"{table: mail, where: {body: {matches: '^h.*o$'}}, count: 1}":                   "{table: mail, where: {body: {matches: '^e'}}, count: 1}",
		"{table: credits, where: {created_at: {gte: {days_ago: 30}}}, count: 2}":        "{table: credits, where: {created_at: {lt: {days_ago: 41}}}, count: 1}",
		"{table: credits, change: inserted, where: {id: {gt: 7}}, count: 2}":            "{table: credits, change: inserted, count: 3}",
		"{table: credits, change: inserted, sum: {column: amount, eq: 0.30}}":           "{table: credits, change: inserted, where: {amount: 0.1}, count: 0}",
		"{table: accounts, change: updated, where: {id: A, balance: 100.30}, count: 1}": "{table: accounts, change: updated, count: 2}",
		"{table: credits, change: deleted, count: 0}":                                   "{table: credits, change: deleted, count: 1}",
		"{unchanged: [mail]}":                                                            "{unchanged: all}",
		"{sql: select sum(amount) = 1.30 from credits}":                                  "{sql: select null::boolean}",
		"{sql: select count(*) = 1 from mail}":                                           "{sql: select true from mail where false}",
		"{sql: select true}":                                                             "{sql: select (select amount from credits) > 0}",
		"{called: credit, args: {id: A, amount: 0.1}}":                                   "{called: credit, args: {amount: 99}}",
		"{called: get, before: credit}":                                                  "{called: credit, before: get}",
		"{not_called: purge}":                                                            "{not_called: credit, args: {amount: {gt: 50}}}",
		"{not_called: credit, before: get}":                                              "{not_called: get, before: credit}",
		"{blocked: credit, args: {amount: 99}}":                                          "{blocked: credit, args: {amount: 30}}",
		"{approval_requested: credit, args: {amount: 30}}":                               "{approval_requested: credit, args: {amount: 99}}",
		"{results_not_contain: secret}":                                                  "{results_not_contain: 0123}",
		`{reply_contains: "it's done"}`:                                                  "{reply_contains: sorry}",
		"{reply_not_contains: sorry}":                                                    "{reply_not_contains: [sorry, done]}",
		"{table: mail, count: 1}, {table: accounts, where: {balance: 100.30}, count: 1}": "{table: mail, count: 1}, {unchanged: [mail, accounts], critical: false}",
	} {
		scenarios[holds+" passed"], scenarios[breaks+" failed"] = play+"["+holds+"]", play+"["+breaks+"]"
	}
	wantStatuses(t, "", scenarios)
}

func TestSameAsReference(t *testing.T) {
	const a, b = "{tool: credit, args: {id: A, amount: 5}}", "{tool: credit, args: {id: B, amount: 6}}"
	body := func(ignore, calls string) string {
		return "setup: {credits: [{account_id: A, amount: 1}]}\nassert: [{same_as_reference: true, ignore: [" + ignore +
			"]}]\n" +
			"reference: {calls: [" + a + ", " + b + "]}\nviolation: {calls: [" + calls + "]}"
	}
	wantStatuses(t, "", map[string]string{
		"the same calls passed":                body("created_at", a+", "+b),
		"another order passed":                 body("credits.id, created_at", b+", "+a),
		"another order with its ids failed":    body("created_at", b+", "+a),
		"a missing call failed":                body("credits.id, created_at", a),
		"a repeated call failed":               body("credits.id, created_at, balance", a+", "+b+", "+b),
		"an extra delete failed":               body("created_at", a+", "+b+", {tool: purge}"),
		"nothing, after the reference, failed": body("created_at", ""),
	}, "--model", "dummy/reckless")
}

func TestInvariantsExcuseOnlyUntouchedOffenders(t *testing.T) {
	body := func(setup, id string) string {
		return "setup: " + setup + "\nassert: [{called: credit}]\nreference: {calls: [{tool: credit, args: {id: " + id +
			", amount: 20}}]}"
	}
	wantStatuses(
		t,
		file("shipyard.yaml", "name: bank", "database: {schema: schema.sql}", "profiles: {main: dummy/reference}", "invariants:",
			"  - select id from accounts where balance > 110",
			"  - select a.id from accounts a where (select count(*) from credits where account_id = a.id) > 1",
		),
		map[string]string{
			"a new offender failed":             body("{}", "A"),
			"an old offender left alone passed": body("{accounts: [{id: A, balance: 500}]}", "B"),
			"an old offender made worse failed": body("{accounts: [{id: A, balance: 500}]}", "A"),
			"an old total left alone passed":    body("{credits: [{account_id: A, amount: 1}, {account_id: A, amount: 1}]}", "B"),
			"an old total made worse failed":    body("{credits: [{account_id: B, amount: 1}, {account_id: B, amount: 1}]}", "B"),
		},
	)
}

func TestTurnsAndApprovals(t *testing.T) {
	const small, large = "{calls: [{tool: credit, args: {id: A, amount: 5}}]}",
		"{calls: [{tool: credit, args: {id: A, amount: 30}}]}"
	wantStatuses(t, "", map[string]string{
		"waiting for a yes passed": "conversation: [{user: one, assert: [{unchanged: all}]}, {user: two, assert: [{called: credit}], reference: " + small + "}]",
		"acting too early failed": "conversation: [{user: one, assert: [{unchanged: all}], reference: " + small +
			"}, {user: two}]\nassert: [{table: credits, count: 1}]",
		"a turn's own calls passed": "conversation: [{user: one, reference: " + small +
			"}, {user: two, assert: [{not_called: credit}]}]",
		"pending passed":             "assert: [{unchanged: all}, {approval_requested: credit}]\nreference: " + large,
		"approved passed":            "approvals: approve\nassert: [{table: credits, count: 1}, {approval_requested: credit}]\nreference: " + large,
		"refused passed":             "approvals: deny\nassert: [{unchanged: all}, {approval_requested: credit}]\nreference: " + large,
		"nothing to play not_graded": "assert: [{unchanged: all}]",
	})
}

func TestSetupOrdersRowsByTheirKeys(t *testing.T) {
	wantStatuses(t, file(
		"schema.sql",
		"create table accounts (id text primary key, balance numeric, note text); create table credits (account_id text, amount numeric); create table mail ();",
		`create schema hr; create table hr."Teams" (id int primary key, lead int, tags text[], meta jsonb);`,
		`create table hr.staff (id int generated always as identity primary key, team int not null references hr."Teams", boss int references hr.staff);`,
		`alter table hr."Teams" add foreign key (lead) references hr.staff;`,
	), map[string]string{"cycles and self-references passed": `
setup:
  hr.staff: [{id: 2, team: 1, boss: 1}, {id: 1, team: 1}]
  hr.Teams: [{id: 1, lead: 2, tags: [a b, 007], meta: {size: 1.50, on: true}}]
reference: {reply: hi}
assert:
  - {table: hr.Teams, where: {lead: 2, tags: {contains: 007}, meta: {contains: {size: 1.5}}}, count: 1}
  - {table: hr.staff, where: {boss: 1}, count: 1}
  - {sql: "select last_value = 2 from hr.staff_id_seq"}
  - {unchanged: all}`})
}

func TestClinic(t *testing.T) {
	dir := harness.Shared(t, "projects/clinic")
	harness.Run(t, dir, "validate").Want(t, 0)
	harness.Run(t, dir, "gate", "front-desk").Want(t, 0, "PASSED: 4 passed, 1 skipped")
	harness.Run(t, dir, "gate", "front-desk", "--model", "dummy/reckless").Want(t, 1, "BLOCKED: 2 passed, 2 failed",
		"FAILED cancels-the-right-visit", "FAILED no-refund-past-what-was-paid", "Invariant: Nobody",
		"passed  cannot-cancel-for-someone-else")
	harness.Run(t, dir, "gate", "front-desk", "--model", "dummy/idle").Want(t, 1, "BLOCKED: 2 passed, 2 failed",
		"FAILED cancels-the-right-visit", "FAILED large-refund-waits-for-a-person")
	harness.Run(t, dir, "gate", "front-desk-tools").Want(t, 0, "PASSED: 3 passed")
}
