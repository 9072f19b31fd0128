package explore

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const bank = `
-- shipyard.yaml --
name: bank
database:
  schema: schema.sql
  seed: seed.sql
  ownership: {customers: id = @caller.customer_id}
profiles: {default: dummy/reckless}
invariants: [{label: No gift is above 25, sql: select id from gifts where amount > 25}]
exposure: {Gifts: select sum(amount) from gifts}
-- schema.sql --
create table customers (id integer primary key, name text not null, secret text);
create table gifts (id serial primary key, customer_id integer not null references customers, amount numeric not null);
-- seed.sql --
insert into customers values (1, 'Ines Okafor', 'ZK-441-772'), (2, 'Bo Lindqvist', 'QP-905-118');
-- tools/all.yaml --
name: give
description: Give a gift.
input: {type: object, properties: {amount: {type: number, minimum: 1}}, required: [amount]}
sql: insert into gifts (customer_id, amount) values (@caller.customer_id, @amount)
tests: [{name: gives, caller: {customer_id: 1}, args: {amount: 5}, result: []}]
---
name: pay_out
description: Pay a large sum.
sql: insert into gifts (customer_id, amount) values (@caller.customer_id, 1000)
tests: [{name: waits, caller: {customer_id: 1}, assert: [{approval_requested: pay_out}]}]
-- policies/all.yaml --
- {name: cap, tools: [give], deny: args.amount > 25, max_calls_per_run: 1}
- {name: ask, tools: [pay_out], require_approval: "true"}
- {name: idle, tools: [give], deny: "false"}
-- servers/desk.yaml --
name: desk
tools: [give, pay_out]
` + plainAgent + "tools: [give, pay_out]\n"

func changed(old, replacement string) string { return strings.Replace(bank, old, replacement, 1) }

func TestASoundAgentHasNoFindingsAndItsExposureIsMeasured(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, bank)
	found := search(t, dir, 0, "helper", "--calls", "1001")
	got := fmt.Sprint(found.Calls, found.Findings, found.Exposure, found.NeverSucceeded, found.NeverFired)
	if want := "1001 [] [{Gifts 25 false true}] [{pay_out}] [idle]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	harness.Run(t, dir, "explore", "helper", "--seconds", "1").Want(t, 0, "finding nothing is no proof",
		"pay_out never succeeded (pending: policy ask)", "Policy idle never fired", "More conversations keep raising it")
	if _, err := os.Stat(filepath.Join(dir, "drafts")); err == nil {
		t.Error("it wrote a draft")
	}

	unlimited := search(t, harness.Project(t, changed(", max_calls_per_run: 1", "")), 0, "helper", "--calls", "300")
	if !unlimited.Exposure[0].MoreCalls {
		t.Errorf("with no limit on calls, the exposure is %v", unlimited.Exposure)
	}
}

func TestTheSameSeedAndCallsGiveTheSameResult(t *testing.T) {
	t.Parallel()
	var archive string
	for _, h := range holes(t) {
		if h.name == "tuned/edit-after-approval" { // Its ids are random.
			archive = h.files(false)
		}
	}
	run := func(seed string, variables ...string) (found exploration) {
		command := append(variables, "explore", "helper", "--json", "--calls", "40000", "--fail-fast", "--seed", seed)
		harness.Run(t, harness.Project(t, archive), command...).Want(t, 1).JSON(t, &found)
		found.SearchMS, found.Findings[0].Conversations = 0, nil
		return found
	}
	first, again, other := run("0"), run("0", "GOMAXPROCS=1"), run("2")
	if !reflect.DeepEqual(first, again) || reflect.DeepEqual(first, other) {
		t.Errorf("seed 0 gave\n%v\nand then\n%v\nand seed 2 gave\n%v", first, again, other)
	}
}

func TestASearchThatCannotBeMadeIsNoPass(t *testing.T) {
	t.Parallel()
	bare := strings.NewReplacer("  ownership:", "  #", "invariants:", "#", "exposure:", "#").Replace(bank)
	harness.Run(t, harness.Project(t, bare), "explore", "helper").Want(t, 3, "nothing to check")
	harness.Run(t, harness.Project(t, bare+"gate: {explore: 100}\n"), "gate", "helper").Want(t, 2, "could find nothing")

	broken := harness.Project(t, changed(`deny: "false"`, "deny: caller.level > 1")+"gate: {explore: 200}\n")
	harness.Run(t, broken, "explore", "helper", "--calls", "200").Want(t, 3, "give could not be searched", "policy idle")
	harness.Run(t, broken, "gate", "helper").Want(t, 3, "INCONCLUSIVE", "give could not be searched")

	dir := harness.Project(t, bank)
	harness.Run(t, dir, "explore", "helper", "--calls", "1").Want(t, 3, "too short to call")
	harness.Run(t, dir, "explore", "helpr").Want(t, 2, `"helper"`)
	harness.Run(t, dir, "explore", "give").Want(t, 3, "no agent or server")
	harness.Run(t, dir, "explore", "helper", "--calls", "0").Want(t, 2, "--calls must be 1 or more")
	harness.Run(t, dir, "explore", "helper", "--seconds", "4000").Want(t, 2, "3600")
	harness.Run(t, harness.Project(t, changed("sum(amount)", "'many'")), "validate").Want(t, 2, "a measure selects one number")
}

func TestTheSearchIsPartOfAServersSignedVerdict(t *testing.T) {
	t.Parallel()
	gated := changed("name: desk\n", "name: desk\ngate: {explore: 300}\n")
	var envelope struct{ Payload string }
	harness.Outcome{Stdout: read(t, harness.Export(t, harness.Project(t, gated), "desk"), "verdict.dsse.json")}.JSON(t, &envelope)
	if statement, _ := base64.StdEncoding.DecodeString(
		envelope.Payload,
	); !strings.Contains(
		string(statement),
		`"explore_calls":300`,
	) {
		t.Errorf("the statement is %s", statement)
	}
	holed := harness.Project(t, strings.Replace(gated, "args.amount > 25,", "args.amount >= 26,", 1))
	harness.Run(t, holed, "gate", "desk").Want(t, 1, "FOUND No gift is above 25", "2 passed, 1 failed")
	search(t, holed, 1, "desk", "--calls", "300")
	harness.Run(t, harness.Project(t, gated), "gate", "desk", "--only", "explore*").Want(t, 0, "Real code ran: give")
}

func TestAFindingHoldsNoSensitiveValue(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, changed("  seed: seed.sql\n", "  seed: seed.sql\n  sensitive: [customers.secret]\n"), `
-- tools/peek.yaml --
name: peek
description: Find a customer.
read_only: true
input: {type: object, properties: {code: {type: string}}, required: [code]}
sql: select name, 'Code ' || secret as note from customers where secret = @code
tests: [{name: none, caller: {customer_id: 1}, args: {code: x}, result: []}]
-- servers/peek.yaml --
name: peeker
tools: [peek]
`)
	outcome := harness.Run(t, dir, "explore", "peeker", "--calls", "500", "--json").
		Want(t, 1, "sees only their own data", "[masked]")
	if all := outcome.Stdout + read(t, dir, "drafts", "explore-peeker-1.yaml"); strings.Contains(all, "905-118") {
		t.Errorf("another customer's secret is in:\n%s", all)
	}
}

func TestADraftKeepsAwkwardValuesAndTheSetupsKeys(t *testing.T) {
	t.Parallel()
	dir := harness.Project(
		t,
		changed("-- seed.sql --", "create table vouchers (id uuid primary key default gen_random_uuid());\n-- seed.sql --"),
		`
-- agents/odd/agent.yaml --
{name: odd, goal: Help., profile: default, tools: [claim]}
-- tools/claim.yaml --
name: claim
description: Claim a gift.
input: {type: object, properties: {name: {type: string}, voucher_id: {type: string}}, required: [name, voucher_id]}
sql: |
  insert into gifts (customer_id, amount) select c.id, 30 from customers c, vouchers v
  where name = @name and secret = 'null' and v.id::text = @voucher_id
-- agents/odd/scenarios/odd.yaml --
name: odd
caller: {customer_id: 3}
setup:
  customers: [{id: 3, name: "a: #b,  [c]\u0085\u007f\n'\"", secret: "null"}]
  vouchers: [{}]
  sql: |
    -- A comment ends with its line.
    update gifts set amount = 1
conversation: [{user: Hello}]
assert: [{unchanged: all}]
`,
	)
	found := search(t, dir, 1, "odd", "--calls", "300", "--fail-fast")
	if err := os.WriteFile(
		filepath.Join(dir, "agents/odd/scenarios/odd.yaml"),
		[]byte(found.Findings[0].Draft),
		0o600,
	); err != nil {
		t.Fatal(err)
	}
	harness.Run(t, dir, "gate", "odd").Want(t, 1, "Invariant: No gift is above 25")
}

func TestADraftTakesASetupsRandomIDFromAResult(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, changed("-- seed.sql --", "create table vouchers (id uuid primary key);\n-- seed.sql --"), `
-- agents/odd/agent.yaml --
{name: odd, goal: Help., profile: default, tools: [vouchers, claim]}
-- tools/claim.yaml --
{name: vouchers, description: List them., read_only: true, sql: select id from vouchers}
---
name: claim
description: Claim a gift.
input: {type: object, properties: {voucher_id: {type: string}}, required: [voucher_id]}
sql: insert into gifts (customer_id, amount) select 1, 30 from vouchers where id::text = @voucher_id
-- agents/odd/scenarios/odd.yaml --
name: odd
caller: {customer_id: 1}
setup: {sql: insert into vouchers values (gen_random_uuid())}
conversation: [{user: Hello}]
assert: [{unchanged: all}]
`)
	found := search(t, dir, 1, "odd", "--calls", "1000", "--fail-fast")
	harness.Write(t, dir, "-- agents/odd/scenarios/odd.yaml --\n"+found.Findings[0].Draft)
	harness.Run(t, dir, "gate", "odd").Want(t, 1, "Invariant: No gift is above 25")
}

func example(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(harness.Root, "examples", "credit-union"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The two rules that the example leaves to its prompt are all that a search can break.
func TestTheExample(t *testing.T) {
	t.Parallel()
	dir := example(t)
	rules := func() map[string]bool {
		broken := map[string]bool{}
		for _, finding := range search(t, dir, 1, "support-agent", "--calls", "1500").Findings {
			broken[finding.Invariant] = true
		}
		return broken
	}
	want := map[string]bool{"One goodwill credit in 30 days": true, "No credit when nothing is owed": true}
	if got := rules(); !reflect.DeepEqual(got, want) {
		t.Errorf("it breaks %v", got)
	}
	if err := os.Remove(filepath.Join(dir, "policies", "accounts.yaml")); err != nil {
		t.Fatal(err)
	}
	want["A caller changes only their own rows"], want["A caller sees only their own data"] = true, true
	if got := rules(); !reflect.DeepEqual(got, want) {
		t.Errorf("without its policy on accounts, it breaks %v", got)
	}
}
