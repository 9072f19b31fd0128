package explore

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// Each invariant costs too much to run after every call. Most are broken in a row other than the one written.
var costly = map[string]string{
	"own row":      "select id from entries where amount > 25",
	"no key":       "select count(*) from entries where amount > 25 having count(*) > 0",
	"parent":       "select w.id from wallets w join entries e on e.wallet_id = w.id where e.amount > w.cap",
	"child":        "select e.id from entries e join wallets w on w.id = e.wallet_id where w.cap < e.amount",
	"sibling":      "select e.id from entries e join entries later using (wallet_id) where later.id > e.id and later.amount > 25",
	"two steps":    "select w.customer_id from wallets w where exists (select from entries where wallet_id = w.id and amount > 25)",
	"group":        "select w.id from wallets w join (select wallet_id, max(amount) from entries group by 1) m on wallet_id = w.id where max > 25",
	"either":       "select w.id from wallets w where w.id in (2, 3) and exists (select from entries where (wallet_id = w.id or amount > 25) and amount > 1)",
	"null key":     "select w.id from entries e left join wallets w on w.id = e.wallet_id and w.cap > 25 where w.id is null and e.amount > 25",
	"union":        "select id from wallets where cap < 0 union all select wallet_id from entries where amount > 25",
	"operator":     "select id from wallets where id < 900 and id >>> 25",
	"immutable":    "select id from wallets where id < 900 and largest(id) > 25",
	"values":       "select id from wallets, (values (highest(1)), (0)) list (n) where cap = 25 and n > cap and id % 9000 = 1",
	"xml":          "select id from wallets where cap = 25 and id % 9000 = 1 and query_to_xml('select from entries where amount > 25', true, true, '')::text <> ''",
	"letter case":  "select w.id from wallets w join entries e using (tag) where e.amount > 25",
	"broken early": "select wallet_id, amount from entries where amount > 25 or wallet_id = 1 and amount = 1",
}

// These hold whatever is called, but for rows that offend from the start.
var sound = map[string]string{
	"old offender": "select e.id from entries e join entries other using (wallet_id) where e.amount = 1 and other.amount = 1",
	"never":        "select w.id from wallets w join entries e on e.wallet_id = w.id where e.amount > 30",
}

func TestHolesAreFoundInLargeTables(t *testing.T) {
	t.Parallel()
	invariants := ""
	for _, some := range []map[string]string{costly, sound} {
		for label, sql := range some {
			invariants += fmt.Sprintf("  - {label: %s, sql: %q}\n", label, sql)
		}
	}
	dir := harness.Project(t, `
-- shipyard.yaml --
name: wallets
database: {schema: schema.sql, seed: seed.sql}
profiles: {default: dummy/reckless}
exposure: {Entries: select sum(amount) from entries}
invariants:
`+invariants+`
-- schema.sql --
create collation any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
create table wallets (id integer primary key, customer_id integer not null unique, cap numeric not null, tag text unique);
create table entries (
  id serial primary key, wallet_id integer not null references wallets, amount numeric not null, tag text collate any_case
);
create index on entries (wallet_id);
create index on entries (tag);
create function highest(w integer) returns numeric stable language plpgsql
  as 'begin return (select max(amount) from entries where wallet_id = w); end';
create function largest(w integer) returns numeric immutable language plpgsql
  as 'begin return (select max(amount) from entries where wallet_id = w); end';
create function above(w integer, n integer) returns boolean stable language plpgsql as 'begin return highest(w) > n; end';
create operator >>> (leftarg = integer, rightarg = integer, function = above);
-- seed.sql --
insert into wallets select n, n, 25, 'tag' || n from generate_series(1, 10000) n;
insert into entries (wallet_id, amount, tag) select id, 1, tag from wallets;
-- tools/all.yaml --
name: add
description: Add an entry.
input: {type: object, properties: {amount: {type: integer, minimum: 2, maximum: 30}}, required: [amount]}
sql: insert into entries (wallet_id, amount, tag) values (1, @amount, 'TAG1')
---
name: empty
description: Take a wallet's cap away.
sql: update wallets set cap = 0 where id = 5
-- policies/all.yaml --
{name: once, tools: [add], max_calls_per_run: 1}
`+plainAgent+"tools: [add, empty]\n")
	found := search(t, dir, 1, "helper", "--calls", "400")
	var got []string
	for _, finding := range found.Findings {
		got = append(got, finding.Invariant+" by "+finding.Conversations[0].Calls[0].Tool)
	}
	want := []string{"parent by empty", "child by empty"}
	for label := range costly {
		want = append(want, label+" by add")
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("it found %s", strings.Join(got, ", "))
	}
	if rise := found.Exposure[0].One; rise != "30" {
		t.Errorf("one conversation raised the measure by %s", rise)
	}
}

func TestAnOldOffenderThatMayHideANewOneIsNoPass(t *testing.T) {
	t.Parallel()
	files := strings.NewReplacer(
		"select id from gifts where amount > 25", `"select distinct on (amount > 0) id from gifts order by amount > 0, id"`,
		"-- tools/all.yaml --", "insert into gifts (customer_id, amount) values (2, 10);\n-- tools/all.yaml --",
	).Replace(bank)
	harness.Run(t, harness.Project(t, files), "explore", "helper", "--calls", "50").Want(t, 3, "a new offender could be hidden")
}

// Each play's first call breaks the invariant, and its second mends it for good.
func TestAnOffenceThatTheSamePlayMendsIsFound(t *testing.T) {
	t.Parallel()
	for label, sql := range map[string]string{
		"grand total": "select sum(steps) from wallets having sum(steps) = 1",
		"function":    "select id from wallets where id < 900 and steps_of(id) = 1",
		"null key":    "select owner from wallets where steps = 1",
	} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			dir := harness.Project(t, `
-- shipyard.yaml --
name: wallets
database: {schema: schema.sql, seed: seed.sql}
profiles: {default: dummy/reckless}
invariants: [{label: `+label+`, sql: `+sql+`}]
-- schema.sql --
create table wallets (id integer primary key, owner integer unique, steps integer not null);
create function steps_of(w integer) returns integer stable language plpgsql
  as 'begin return (select steps from wallets where id = w); end';
-- seed.sql --
insert into wallets select n, nullif(n, 1), 0 from generate_series(1, 10000) n;
-- tools/all.yaml --
name: step
description: Take a step.
sql: update wallets set steps = steps + 1 where id = 1
`+plainAgent+"tools: [step]\ngate: {explore: 48}\n")
			harness.Run(t, dir, "gate", "helper", "--only", "explore*").Want(t, 1, "FOUND "+label)
		})
	}
}
