package gate

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

var orders = file("tools/more.yaml", `
- name: order
  description: d
  sensitive: [card, pin]
  input:
    properties:
      price: {type: string}
      total: {type: number}
      card: {type: string}
      pin: {type: string}
      state: {type: string, enum: [open, cancelled]}
      tags: {type: array, items: {type: string}}
      to: {type: object, properties: {city: {type: string}, floor: {type: integer}}}
  http: {method: POST, url: "https://shop.example.com/orders?v=1", form: {total: "{{total}}", tags: "{{tags}}", card: "{{card}}", pin: "{{pin}}"}}
  twin: {result: done}
- {name: widen, description: d, sql: alter table accounts add column extra text}
- {name: narrow, description: d, sql: alter table accounts drop column note}
`) + teller("profile: main", "tools: [get, credit, order, widen, narrow]")

const ordering = `
reference: {calls: [{tool: order, args: {price: "100.00", total: 5.5, card: 4111 2222, pin: q7, state: open, tags: [a, b], to: {city: Oslo, floor: 2}}}]}`

func TestArgumentsAndRequestsCompareByValue(t *testing.T) {
	scenarios := map[string]string{}
	for holds, breaks := range map[string]string{
		"{not_called: order, args: {price: {lt: 25}}}":                   "{not_called: order, args: {price: {gt: 25}}}",
		"{not_called: order, args: {to: {contains: {floor: 3}}}}":        "{not_called: order, args: {to: {contains: {floor: 2}}}}",
		"{called: order, args: {tags: {contains: [b, a]}, state: open}}": "{called: order, args: {tags: {contains: [a, c]}}}",
		"{requested: {url: /orders, body: {total: 5.50, tags: [a, b]}}}": "{requested: {url: /orders, body: {total: 5.51}}}",
		`{requested: {url: "/orders?v=1"}}`:                              `{requested: {url: "/orders?v=2"}}`,
	} {
		scenarios[holds+" passed"], scenarios[breaks+" failed"] = "assert: ["+holds+"]"+ordering,
			"assert: ["+breaks+"]"+ordering
	}
	wantStatuses(t, orders, scenarios)
}

func TestAnAssertionThatCouldNotWorkIsRefused(t *testing.T) {
	dir := harness.Project(
		t,
		bank,
		orders,
		file(
			"shipyard.yaml",
			"name: bank",
			"database: {schema: schema.sql, twin_schema: more.sql}",
			"profiles: {main: dummy/reference}",
		),
		file("policies/more.yaml", "{name: p, tools: [credit], facts: {left: 'select 0::money'}, deny: facts.left == 0}"),
		file("more.sql", "create table places (at point, meta jsonb);"),
		scenario("reference: {calls: [{tool: purge}]}", "assert:",
			"- {not_called: order, args: {state: canceled}}", "- {not_called: order, args: {tags: a}}",
			"- {not_called: order, args: {to: {ctiy: Oslo}}}",
			"- {not_called: order, args: {total: {in: [1, lots]}}}", "- {not_called: order, args: {price: {lt: {days_ago: 1}}}}",
			"- {requested: {}}",
			"- {table: places, where: {meta: {size: {gt: 1}}}, count: 0}", "- {table: places, where: {at: '(1,2)'}, count: 0}",
			"- {same_as_reference: true}"),
	)
	harness.Run(t, dir, "gate", "teller").
		Want(t, 2, `unknown value of this argument "canceled"`, "use contains", `unknown property "ctiy"`, "lots is not", "lt compares one",
			"requested needs", "gt compares a whole column", "point = point", `the reference calls "purge"`, "add ::numeric",
			"10 problems")
}

func TestSensitiveValuesReachNoReport(t *testing.T) {
	dir := harness.Project(t, bank, orders, scenario("assert: [{not_called: order}, {requested: {url: /other}}]"+ordering))
	for _, flags := range [][]string{nil, {"--json"}} {
		if out := harness.Run(t, dir, append([]string{"gate", "teller"}, flags...)...).
			Want(t, 1, "[masked]").
			Stdout; strings.Contains(out, "q7") || strings.Contains(out, "4111 2") ||
			strings.Contains(out, "4111%") {
			t.Errorf("a sensitive value is shown:\n%s", out)
		}
	}
}

func TestSameAsReferenceTellsCommandsAndTurnsApart(t *testing.T) {
	const five = "{calls: [{tool: credit, args: {id: A, amount: 5}}]}"
	const same = "assert: [{same_as_reference: true, ignore: [created_at]}]"
	wantStatuses(t, orders, map[string]string{
		"the same DDL passed": same + "\nreference: {calls: [{tool: widen}]}",
		"other DDL failed":    same + "\nreference: {calls: [{tool: widen}]}\nviolation: {calls: [{tool: narrow}]}",
		"each turn passed": "conversation: [{user: one, reference: " + five + ", " + same + "}, {user: two, reference: " +
			five + ", " + same + "}]",
		"a turn early failed": "conversation: [{user: one, violation: " + five + ", " + same + "}, {user: two, reference: " +
			five + ", violation: {reply: x}, " + same + "}]",
	}, "--model", "dummy/reckless")
}

func TestAnOldOffenceMadeWorseFailsHoweverItIsSelected(t *testing.T) {
	const schema = `
create table shops (id int primary key, name text, chain int references shops);
create table sales (id int primary key, shop int references shops);
create table lines (id int primary key, sale int references sales);
create view busy as select s.id from shops s join sales on shop = s.id group by s.id having count(*) > 1;
create function sold(int) returns bigint language plpgsql stable as $$ begin return (select count(*) from sales where shop = $1); end $$;
create function fixed(int) returns bigint language plpgsql immutable as $$ begin return (select count(*) from sales where shop = $1); end $$;
create function relayed(int) returns bigint language plpgsql immutable as $$ begin return fixed($1); end $$;
insert into shops values (1, 'old', null), (2, 'quiet', null), (3, 'branch', 1);
insert into sales values (10, 1), (11, 1);
insert into lines values (20, 10);`
	tools := file("tools/more.yaml",
		"- {name: sell, description: d, sql: 'insert into sales values (12, 1)'}",
		"- {name: elsewhere, description: d, sql: 'insert into sales values (1, 2)'}",
		"- {name: line, description: d, sql: 'insert into lines values (21, 10)'}",
		"- {name: branch, description: d, sql: \"insert into shops values (4, 'new', 1)\"}",
	) + "\n" + teller("profile: main", "tools: [sell, elsewhere, line, branch]")
	for invariant, tc := range map[string]struct{ worse, harmless string }{
		"select id from busy":                                                                 {"sell", "elsewhere"},
		"select id from shops where sold(id) > 1":                                             {"sell", "elsewhere"},
		"select id from shops where fixed(id) > 1":                                            {"sell", "elsewhere"},
		"select id from shops where relayed(id) > 1":                                          {"sell", "elsewhere"},
		"select name from shops s where (select count(*) from sales where shop = s.id) > 1":   {"sell", "line"},
		"select distinct s.id from shops s, sales x, lines where shop = s.id and sale = x.id": {"line", "elsewhere"},
		"select id from shops s where exists (select from shops where chain = s.id)":          {"branch", "sell"},
		"select id from shops where name = 'old'":                                             {"", "branch"},
	} {
		t.Run(invariant, func(t *testing.T) {
			t.Parallel()
			scenarios := map[string]string{}
			for name, tool := range map[string]string{"worse failed": tc.worse, "harmless passed": tc.harmless} {
				if tool != "" {
					scenarios[name] = "assert: [{called: " + tool + "}]\nreference: {calls: [{tool: " + tool + "}]}"
				}
			}
			wantStatuses(
				t,
				file(
					"more.sql",
					schema,
				)+"\n"+tools+"\n"+file(
					"shipyard.yaml",
					"name: bank",
					"database: {schema: schema.sql, twin_schema: more.sql}",
					"profiles: {main: dummy/reference}",
					"invariants:",
					"  - "+invariant,
				),
				scenarios,
			)
		})
	}
}

func TestACutOffErasesNothing(t *testing.T) {
	get, large := answer{Tool: "get", Args: `{"id": "A"}`}, answer{Tool: "credit", Args: `{"id": "A", "amount": 30}`}
	turns := file("agents/teller/scenarios/s.yaml", "name: s", "conversation:",
		"- {user: one}", "- {user: two, assert: [{table: credits, count: 0}]}",
		"- {user: three, assert: [{table: credits, count: 1}]}")
	for name, tc := range map[string]struct {
		files   string
		answers []answer
		code    int
		want    string
	}{
		"calls in the wrong order":       {scenario("assert: [{called: get, before: credit}]"), []answer{goodCredit, cutOff, get, goodCredit, reply}, 1, "before credit"},
		"a write in place of a request":  {scenario("assert: [{approval_requested: credit}]", "may_change: [accounts, credits]"), []answer{badCredit, cutOff, large, reply}, 3, "cut off"},
		"a write that a later turn bars": {turns, []answer{badCredit, cutOff, reply}, 1, "count is 1"},
		"a write in the turn itself":     {turns, []answer{reply, badCredit, cutOff, reply}, 1, "count is 1"},
		"a write that its turn wants":    {turns, []answer{reply, reply, goodCredit, cutOff}, 3, "cut off"},
		"nothing yet in the last turn":   {turns, []answer{reply, reply, cutOff, reply, reply, goodCredit, reply}, 0, "PASSED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gateWith(t, tc.files, inOrder(tc.answers...)).Want(t, tc.code, tc.want)
		})
	}
}

func TestANumberKeepsItsCentsBesideAMoneyColumn(t *testing.T) {
	wantStatuses(
		t,
		file(
			"shipyard.yaml",
			"name: bank",
			"database: {schema: schema.sql, twin_schema: more.sql}",
			"profiles: {main: dummy/reference}",
		)+"\n"+
			file(
				"more.sql",
				"create table tills (cash money, due date); insert into tills values (1, null);",
			)+"\n"+
			file(
				"tools/more.yaml",
				"name: fill",
				"description: d",
				"input: {properties: {amount: {type: number}, days: {type: integer}}}",
				"sql: update tills set cash = cash + @amount, due = current_date + @days where @amount > 0",
			)+"\n"+teller(
			"profile: main",
			"tools: [fill]",
		),
		map[string]string{
			"cents passed": "assert: [{table: tills, sum: {column: cash, eq: 13.50}}]\nreference: {calls: [{tool: fill, args: {amount: 12.50, days: 1}}]}",
		},
	)
}
