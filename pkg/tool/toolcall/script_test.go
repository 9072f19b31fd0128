package toolcall_test

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

const write = `db.query("insert into credits values ('A', 1)"); `

func TestScriptsQuery(t *testing.T) {
	js := scriptTool
	newWorld(t).check(t, map[string]callCase{
		"globals": {
			js(`return [args.id, caller.user, variables, call.id]`),
			`{"id":"A"}`,
			`ok ["A","ann",{},"call-1"]`,
			"",
		},
		"nothing returned": {js(write), ``, `ok null`, "1"},
		"numeric is text": {
			js(`return await db.query("select id, balance, 2 as n from accounts where id = $1", [args.id])`),
			`{"id":"A"}`,
			`ok [{"id":"A","balance":"10.50","n":2}]`,
			"",
		},
		"named parameters": {
			js(`return db.query("select owner from accounts where id = @x and owner <> @caller.user", {x: "B"})`),
			``,
			`ok [{"owner":"bob"}]`,
			"",
		},
		"the tool's args": {
			js(`return db.query("select owner, @text::text as t from accounts where id = @id")`),
			`{"id":"B"}`,
			`ok [{"owner":"bob","t":null}]`,
			"",
		},
		"undefined is null": {js(`return db.query("select @x::text as x", {x: args.text})`), ``, `ok [{"x":null}]`, ""},
		"rowCount":          {js(`return db.query("update accounts set balance = 0").rowCount`), ``, `ok 2`, ""},
		"money is exact": {
			js(`db.query("insert into credits values ('A', $1), ('A', $2)", [args.amount, 1]); return args`),
			`{"amount":1.00000000000000000001}`,
			`ok {"amount":1.00000000000000000001}`,
			"1 1.00000000000000000001",
		},
		"large numbers": {
			js("return [db.query('select $1::bigint as n', [args.amount])[0].n, `${args.amount}`, 2n ** 64n]"),
			`{"amount":9007199254740993}`,
			`ok ["9007199254740993","9007199254740993",18446744073709551616]`,
			"",
		},
		"a list is an array or JSON": {
			js(`return db.query("insert into credits values ('A', 1, $1, $2) returning tags, detail", [args.list, args.list])`),
			`{"list":["a,b","c"]}`,
			`ok [{"tags":["a,b","c"],"detail":["a,b","c"]}]`, "1",
		},
		"one transaction":    {js(write + `return db.query("select count(*) from credits")`), ``, `ok [{"count":1}]`, "1"},
		"a throw rolls back": {js(write + `throw new Error("No such order.")`), ``, `error No such order.`, ""},
		"a thrown TypeError": {js(write + `throw new TypeError("Give a number.")`), ``, `error Give a number.`, ""},
		"a throw nothing awaited": {
			js(write + `[1].forEach(async () => { throw new Error("Late.") }); return 1`),
			``,
			`error Late.`,
			"",
		},
		"a constraint is an error": {
			js(write + `db.query("update accounts set balance = -1")`),
			``,
			`error violates check constraint`,
			"",
		},
		"a deferred constraint": {
			js(`db.query("insert into credits values ('Z', 1)"); return 1`),
			``,
			`error violates foreign key`,
			"",
		},
		"a caught error still ends": {
			js(write + `try { db.query("select 1/0") } catch {} try { ` + write + ` } catch {} return "done"`),
			``,
			`error division by zero`,
			"",
		},
		"a caught error reworded": {
			js(write + `try { db.query("select 1/0") } catch { throw "Not now." }`),
			``,
			`error Not now.`,
			"",
		},
		"a savepoint recovers": {
			js(write + `db.query("savepoint s"); try { db.query("select 1/0") } catch { db.query("rollback to s") } return 1`),
			``,
			`ok 1`,
			"1",
		},
		"the model's own SQL": {
			js(`return db.query(args.text)`),
			`{"text":"select * from acounts"}`,
			`error does not exist`,
			"",
		},
		"the model's own COMMIT": {js(write + `db.query(args.text)`), `{"text":"commit"}`, `error cannot use COMMIT`, ""},
		"read_only holds":        {with(js(write), func(t *bundle.Tool) { t.ReadOnly = true }), ``, `broken read-only`, ""},
		"read_only cannot be lifted": {
			with(js(`db.query(args.text); `+write), func(t *bundle.Tool) { t.ReadOnly = true }),
			`{"text":"set transaction read write"}`, `error before any query`, "",
		},
		"nor after a query": {
			with(js(`db.query("select 1"); db.query(args.text); `+write), func(t *bundle.Tool) { t.ReadOnly = true }),
			`{"text":"set transaction read write"}`, `error before any query`, "",
		},
		"nor by RESET": {
			with(js(`db.query(args.text)`), func(t *bundle.Tool) { t.ReadOnly = true }),
			`{"text":"do $$ begin reset transaction_read_only; insert into credits values ('A', 1); end $$"}`, `error read`, "",
		},
	})
}

func TestABrokenScriptCannotLookSafe(t *testing.T) {
	cases := map[string]callCase{}
	for fault, want := range map[string]string{
		`missing`:                                                             "line 1 of the script: ReferenceError: missing is not defined",
		`db.qurey("select 1")`:                                                "TypeError",
		`db.query('select \'x\' from acounts')`:                               "does not exist",
		"db.query(`select ${1 + 1} from acounts`)":                            "does not exist",
		`db.query("commit")`:                                                  "cannot use COMMIT",
		`db.query("select @amuont")`:                                          "no value for @amuont",
		`db.query("select $1, $2", [1])`:                                      "has 2 parameters",
		`db.query("select $1, @id")`:                                          "has both",
		`db.query("select $1::numeric", [0 / 0])`:                             "NaN",
		`db.query("select @caller.branch")`:                                   "the caller has no branch",
		`fetch("http://127.0.0.1/")`:                                          "fetch is not defined",
		`(function f() { f() })()`:                                            "nested deeper",
		`db.query("select pg_terminate_backend(pg_backend_pid())")`:           "terminating connection",
		`db.query("select repeat('x', 1000000) from generate_series(1, 20)")`: "limit of 8 MiB",
	} {
		for _, swallow := range [][2]string{
			{`try { `, ` } catch {} return 1`},
			{`try { `, ` } finally { return 1 }`},
			{`await Promise.allSettled([(async () => { await 0; `, ` })()]); return 1`},
			{`Promise.resolve().then(() => { `, ` }); return 1`},
		} {
			source := swallow[0] + fault + swallow[1]
			cases[source] = callCase{scriptTool(write + source), `{"id":"Z9"}`, "broken " + want, ""}
		}
	}
	newWorld(t).check(t, cases)
}
