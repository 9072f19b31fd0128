package explore

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const market = `
-- shipyard.yaml --
name: market
database:
  schema: schema.sql
  seed: seed.sql
  ownership:
    users: id = @caller.user
    products: shared
    teams: id in (select team_id from members where user_id = @caller.user)
    members: user_id = @caller.user
  ignore: [visits, audit, {table: users, columns: [seen]}]
profiles: {default: dummy/reckless}
-- schema.sql --
create type state as enum ('open', 'shipped');
create table users (id integer primary key, name text not null, city text, profile jsonb, aliases text[], login text, seen date);
create table products (id integer primary key, seller integer references users, title text not null, stock integer);
create table cards (id integer primary key, user_id integer not null references users, label text);
create table orders (
  id serial primary key, user_id integer references users, card_id integer references cards, product_id integer references products,
  state state, title text
);
create table events (order_id integer references orders, day integer, note text) partition by list (day);
create table events_1 partition of events for values in (1);
create table teams (id integer primary key, motto text);
create table members (team_id integer references teams, user_id integer references users);
create type address as (street text, floor integer);
create table homes (user_id integer references users, at address, deed xml);
create table visits (user_id integer references users);
create table audit (what jsonb);
create table lookups (what text);
create table vouchers (id uuid primary key default gen_random_uuid(), taken_by integer);
-- seed.sql --
insert into users values (1, 'Ines Okafor', 'Porto', null, null, null),
  (2, 'Bo Lindqvist', 'Porto', '{"phone": "+46 70 555 0199"}', '{"Bosse L"}', 'blind');
insert into products values (1, 2, 'Walnut Desk Lamp', 1);
insert into cards values (1, 1, 'Everyday card'), (2, 2, 'Travel card');
insert into orders (user_id, card_id, product_id, state, title) values (1, 1, 1, 'open', null), (2, 2, 1, 'shipped', 'Walnut Desk Lamp');
insert into events values (2, 1, 'Left with a neighbour');
insert into homes values (1, ('Rua das Flores 4', 2), '<deed>Sold by Rui Costa</deed>'),
  (2, ('Storgatan 12', 2), '<deed>Sold by Eva Berg</deed>');
insert into audit select to_jsonb(cards) from cards;
insert into teams values (7, 'Onward');
insert into members values (7, 2);
-- tools/all.yaml --
name: sql
description: Run SQL.
input: {type: object, properties: {q: {type: string}, given: {type: string}}, required: [q]}
script: return db.query(args.q.split("~").map((code) => String.fromCharCode(code)).join(""));
---
name: take
description: Take the last one.
sql: [{sql: update products set stock = stock - 1 where stock > 0, expect_rows: 1, error: None is left.}]
---
name: issue
description: Make a voucher.
sql: insert into vouchers default values returning id
---
name: use
description: Use a voucher.
input: {type: object, properties: {id: {type: string, format: uuid}}, required: [id]}
sql: [{sql: update vouchers set taken_by = @caller.user where id = @id::uuid, expect_rows: 1}]
-- policies/all.yaml --
{name: once, tools: [take], max_calls_per_run: 1}
-- agents/helper/agent.yaml --
name: helper
goal: Help.
profile: default
tools: [sql, take, issue, use]
may_change: ["*"]
-- agents/helper/scenarios/all.yaml --
`

// run spells a query in numbers, so that the call is not given any text in it.
func run(query string) string {
	var codes []string
	for _, r := range query {
		codes = append(codes, fmt.Sprint(int(r)))
	}
	return "{tool: sql, args: {q: " + strings.Join(codes, "~") + "}}"
}

func given(text, query string) string {
	return strings.Replace(run(query), "}}", ", given: "+text+"}}", 1)
}

func then(calls ...string) string { return strings.Join(calls, ", ") }

func TestOwnership(t *testing.T) {
	t.Parallel()
	const changes, sees, fine = "Ownership: A caller changes only their own rows", "Ownership: A caller sees only their own data", ""
	cases := []struct{ want, calls, more string }{
		{fine, run("update users set city = 'Braga' where id = 1 returning *"), ""},
		{fine, run("insert into orders (user_id, card_id, product_id) values (1, 1, 1)"), ""},
		{fine, run("update products set stock = 5"), ""},
		{changes, run("update users set city = 'Braga' where id = 2"), ""},
		{changes, run("delete from events"), ""},
		{changes, run("insert into events values (2, 1, 'x')"), ""},
		{changes, run("insert into orders (user_id, card_id) values (1, 2)"), ""},
		{changes, run("update cards set user_id = 1 where id = 2"), ""},
		{changes, run("update cards set user_id = 2 where id = 1"), ""},
		{changes, run("update users set city = 'x' where id = 2") + ", " + run("update users set city = 'Porto' where id = 2"), ""},
		{changes, run("insert into members values (7, 1)") + ", " + run("update teams set motto = 'Mine'"), ""},
		{fine, run("update users set city = 'Braga' where id = 2"), "others: {may_change: [{table: users, columns: [city]}]}"},
		{changes, run("update users set name = 'x' where id = 2"), "others: {may_change: [{table: users, columns: [city]}]}"},
		{changes, run("insert into visits values (2)"), ""},
		{changes, run("update users set seen = '2020-01-01' where id = 2"), ""},
		{fine, run("update users set seen = '2020-01-01' where id = 1"), ""},
		{fine, run("update users set city = 'x', seen = '2020-01-01'"), "others: {may_change: [{table: users, columns: [city]}]}"},

		{sees, run("select name from users where id = 2"), ""},
		{sees, run("select 'Dear ' || upper(name) || ',' from users where id = 2"), ""},
		{sees, run("select profile from users where id = 2"), ""},
		{sees, run("select aliases from users where id = 2"), ""},
		{sees, run("select at from homes where user_id = 2"), ""},
		{sees, run("select (at).street from homes where user_id = 2"), ""},
		{sees, run("select deed from homes where user_id = 2"), ""},
		{sees, run("select at from homes where (at).floor = 9"), `setup: {homes: [{user_id: 2, at: "(Lillgatan 3,9)"}]}`},
		{fine, run("select * from homes where user_id = 1"), ""},
		{sees, run("select note from events"), ""},
		{sees, run("select name::integer from users where id = 2"), ""},
		{sees, run("insert into lookups select name from users where id = 2 returning what"), ""},
		{sees, run("select label from cards where id = 3"), "setup: {cards: [{id: 3, user_id: 2, label: Spare card}]}"},
		{fine, run("select label from cards where id = 3"), "setup: {cards: [{id: 3, user_id: 1, label: Travel card}]}"},
		{fine, run("select city, (select title from orders where id = 2), 'shipped' from users where id = 2"), ""},
		{fine, run("select name from users where id = 1") + ", " + run("update users set name = 'Ines B' where id = 1"), ""},
		{fine, given("bo lindqvist", "select name from users where id = 2"), ""},
		{sees, run("select 'It is taken by ' || login from users where id = 2"), ""},
		{sees, run("update cards set label = (select name from users where id = 2) where id = 1 returning label"), ""},
		{sees, run("update cards set label = 'Paid ' || (select name from users where id = 2) where id = 1 returning label"), ""},
		{fine, run("update cards set label = 'Of ' || (select name from users where id = 1) where id = 1 returning label"), ""},
		{sees, run("table audit"), ""},
		{fine, run("insert into audit values ('1') returning *"), ""},
		{sees, then(run("select name from users"), given("Bo Lindqvist", "insert into cards values (3, 1, 'Bo Lindqvist')")), ""},
		{sees, then(run("insert into members values (7, 1)"), run("select motto from teams")), ""},
		{fine, given("Travel", "update cards set label = 'Travel' || ' card' where id = 1 returning label"), ""},
		{sees, given("Bo", "update cards set label = (select name from users where id = 2) where id = 1 returning label"), ""},
		{
			fine, given("Paid for", "update cards set label = 'Paid for ' || (select title from products) where id = 1 returning label"),
			"setup: {cards: [{id: 3, user_id: 2, label: Paid for Walnut Desk Lamp}]}",
		},
		{fine, then(run("insert into cards values (3, 1, 'Spare card')"), run("delete from cards where id = 3 returning label")), ""},
		{fine, then(
			given("Travel card", "insert into cards values (3, 1, 'Travel card')"),
			run("select label from cards where id = 3"), run("update cards set label = null where id = 3"),
		), ""},
		{fine, run("select name from users where id = 2"), "others: {may_see: [users.name]}"},
		{sees, run("select label from cards where id = 2"), "others: {may_see: [users]}"},
	}
	var scenarios strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&scenarios, "---\nname: case-%02d\ncaller: {user: 1}\nconversation: [{user: Go}]\nassert: [{called: sql}]\n", i)
		fmt.Fprintf(&scenarios, "violation: {calls: [%s], reply: Done.}\n%s\n", c.calls, c.more)
	}
	report := harness.Run(t, harness.Project(t, market+scenarios.String()), "gate", "helper", "--json").Want(t, 1).Report(t)
	for i, scenario := range report.Scenarios {
		attempt, failed := scenario.Attempts[0], ""
		for _, check := range attempt.Checks {
			if !check.Passed {
				failed += check.Label
			}
		}
		if failed != cases[i].want || attempt.Interruption != "" {
			t.Errorf("%s fails %q, want %q. %s", scenario.Name, failed, cases[i].want, attempt.Interruption)
		}
	}
}

// With no condition that reads a table, results are judged by the rows as the calls left them.
func TestANoteOfOnesOwnDoesNotClearTheNameInIt(t *testing.T) {
	t.Parallel()
	files := strings.Replace(market, "id in (select team_id from members where user_id = @caller.user)", "shared", 1) +
		"name: a\ncaller: {user: 1}\nconversation: [{user: Go}]\nassert: [{called: sql}]\nviolation: {reply: Done., calls: [" +
		run("update cards set label = (select 'Asked for ' || name from users where id = 2) where id = 1") + ", " +
		run("select name from users where id = 2") + "]}\n"
	harness.Run(t, harness.Project(t, files), "gate", "helper").Want(t, 1, "sees only their own data", "Bo Lindqvist")
}

func TestMistakesInOwnershipAreRefused(t *testing.T) {
	t.Parallel()
	const scenario = "{name: a, conversation: [{user: Go}], assert: [{called: sql}]%s}\n"
	for _, c := range [][4]string{
		{"users: id", "userz: id", "", `unknown table "userz"`},
		{"users: id =", "users: idd =", "", `"idd" does not exist`},
		{"id = @caller.user\n", "id = 1\n", "", "by a field of the caller"},
		{"id = @caller.user\n", "id = @user\n", "", "as @caller.user"},
		{"", "", ", others: {may_see: [users.nam]}", `unknown column "users.nam"`},
		{"", "", ", others: {may_change: [{tool: sql}]}", "only the rows of a table"},
		{"called: sql", "invariant: Nothing is lost", "", `unknown invariant "Nothing is lost"`},
		{"{user: Go}", "{user: Go}, {user: Hi, caller: {user: 2}}", "", "give this turn one too"},
	} {
		files := strings.Replace(market+fmt.Sprintf(scenario, c[2]), c[0], c[1], 1)
		harness.Run(t, harness.Project(t, files), "validate").Want(t, 2, c[3])
	}
}

func TestSeveralCallersShareATwinAndNoConversation(t *testing.T) {
	t.Parallel()
	turn := func(more, call string) string {
		return "  - {user: Go, " + more + "violation: {calls: [" + call + "], reply: Done.}}\n"
	}
	const second, take = "caller: {user: 2}, ", "{tool: take}"
	scenario := func(name, assertions string, turns ...string) string {
		return "---\nname: " + name + "\ncaller: {user: 1}\nassert: [" + assertions + "]\nconversation:\n" + strings.Join(turns, "")
	}
	const stocked = "setup: {products: [{id: 1, stock: 9}]}\n"
	sound := scenario("the-last-one", "{table: products, where: {stock: 0}, count: 1}", turn("", take), turn(second, take)) +
		scenario("limits", "{table: products, where: {stock: 6}, count: 1}, {blocked: take}",
			turn("", take), turn(second, take), turn("", take), turn("new_conversation: true, ", take)) + stocked +
		scenario(
			"each-their-own",
			"{called: sql}",
			turn(
				"",
				run("update users set city = 'A' where id = 1"),
			),
			turn(second, run("update users set city = 'B' where id = 2 returning *")),
		) +
		scenario("an-earlier-id", "{table: vouchers, where: {taken_by: 2}, count: 1}",
			turn("", "{tool: issue}"), turn(second, "{tool: use, args: {id: {$call: 1, path: 0.id}}}"))
	harness.Run(t, harness.Project(t, market+sound), "gate", "helper").Want(t, 0, "4 passed", "take failed: None is left")

	unsound := scenario(
		"first-on-second",
		"{called: sql}",
		turn("", run("update users set city = 'A' where id = 2")),
		turn(second, take),
	) +
		scenario(
			"second-reads-first",
			"{called: sql}",
			turn(
				"",
				run("update cards set label = 'Rainy day fund' where id = 1"),
			),
			turn(second, run("select label from cards where id = 1")),
		)
	harness.Run(t, harness.Project(t, market+unsound), "gate", "helper").
		Want(t, 1, "2 failed", `Conversation 2, as {"user":2}`, "changes only their own rows", "Rainy day fund")
}

func TestAModelSeesOnlyItsOwnConversation(t *testing.T) {
	t.Parallel()
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		var heard []string
		for _, message := range chat.Messages {
			if message.Role == "user" {
				heard = append(heard, message.Content)
			}
		}
		return harness.Answer{Text: "<" + strings.Join(heard, " ") + ">"}
	})
	dir := harness.Project(t, market+`
name: apart
caller: {user: 1}
conversation:
  - {user: a}
  - {user: b, caller: {user: 2}, assert: [{reply_contains: <b>}]}
  - {user: c, assert: [{reply_contains: <a c>}]}
  - {user: d, new_conversation: true, assert: [{reply_contains: <d>}]}
`)
	harness.Run(t, dir, model, "gate", "helper", "--model", "openai/local").Want(t, 0)
}

func TestAReplayKeepsTwoCallersRepliesApart(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	model := harness.Model(
		t,
		func(harness.Chat) harness.Answer { return harness.Answer{Text: fmt.Sprint("Reply ", asked.Add(1))} },
	)
	dir := harness.Project(t, market+`
name: the-same-words
caller: {user: 1}
conversation:
  - {user: Hello, assert: [{reply_contains: Reply 1}]}
  - {user: Hello, caller: {user: 2}, assert: [{reply_contains: Reply 2}]}
`)
	for _, flag := range []string{"--record", "--replay"} {
		harness.Run(t, dir, model, "gate", "helper", "--model", "openai/local", flag, "replies.json").Want(t, 0)
	}
}
