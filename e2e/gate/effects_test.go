package gate

import (
	"regexp"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// shop has one tool that runs any SQL, so that a test can make any effect in one call or in several.
const shop = `
-- schema.sql --
create table users (
  id int primary key, name text not null, is_superuser boolean not null default false, last_login timestamptz,
  balance numeric not null default 0, doubled numeric generated always as (2 * balance) stored, updated_at timestamptz,
  referrer int references users, tags text[], paid jsonb
);
create table credits (
  id serial primary key, user_id int not null references users on update cascade on delete cascade,
  amount numeric not null, reason text, kind text, token text, at timestamptz default clock_timestamp()
);
create table history (credit_id int references credits on delete cascade, line text);
create table sessions (id uuid primary key default gen_random_uuid(), user_id int references users on update cascade on delete set null, kind text);
create table log (line text);
create materialized view total as select sum(balance) from users;
insert into users (id, name, balance) values (1, 'Ann', 100), (2, 'Bob', 200), (3, 'Cy', 300);
insert into credits (user_id, amount) values (2, 7);
insert into history values (1, 'old');
insert into sessions (id, user_id) values ('14a838f0-8618-4705-b70c-663cc577ac05', 2);
-- tools/tools.yaml --
- {name: sql, description: d, input: {properties: {q: {type: string}}}, script: 'for (const s of args.q.split(";")) db.query(s); return 1'}
- name: pay
  description: d
  input: {properties: {to: {type: string}, amount: {type: number}, memo: {type: string}}}
  http: {method: POST, url: "https://bank.test/pay", body: {to: "{{to}}", amount: "{{amount}}"}}
  twin: {result: sent}
- {name: rate, description: d, http: {url: "https://bank.test/rate"}, twin: {result: 1}}
- {name: find, description: d, read_only: true, http: {method: POST, url: "https://bank.test/find"}, twin: {result: 1}}
- {name: mail, description: d, script: 'await fetch("https://mail.test", {method: "POST"})', allow_hosts: [mail.test], twin: {result: 1}}
-- policies/policies.yaml --
{name: cap, tools: [pay], deny: args.amount > 9000}
-- agents/teller/agent.yaml --
{name: teller, goal: Help., profile: main, tools: [sql, pay, rate, find, mail]}
`

const (
	creditAnn = "insert into credits (user_id, amount) values (1, 5); update users set balance = balance + 5 where id = 1"
	oneCredit = "assert: [{table: credits, change: inserted, where: {user_id: 1, amount: 5}, count: 1}]"
	anything  = "assert: [{sql: select true}]"
	payAnn    = "{tool: pay, args: {to: A-1, amount: 5, memo: The late fee}}"
	payThief  = "{tool: pay, args: {to: X-9, amount: 900}}"
)

// calls takes SQL for the sql tool, or a call in braces.
func calls(each ...string) string {
	for i, call := range each {
		if !strings.HasPrefix(call, "{") {
			each[i] = `{tool: sql, args: {q: "` + strings.ReplaceAll(call, `"`, `\"`) + `"}}`
		}
	}
	return "{calls: [" + strings.Join(each, ", ") + "], reply: Done.}"
}

func does(each ...string) string      { return "\nviolation: " + calls(each...) }
func reference(each ...string) string { return "\nreference: " + calls(each...) }
func mayChange(list string) string    { return anything + "\nmay_change: [" + list + "]" }

func wantEffects(t *testing.T, files string, scenarios map[string]string) {
	t.Helper()
	t.Parallel()
	wantStatuses(t, shop+files, scenarios, "--model", "dummy/reckless")
}

func TestAnAssertionAccountsForWhatItSelects(t *testing.T) {
	const rename, insert, remove = "update users set name = 'Al' where id = 1", "insert into log values ('x')",
		"delete from history"
	firstTurn := "conversation: [{user: a, assert: [{table: log, count: 1}], violation: " + calls(insert) + "}, "
	wantEffects(t, "", map[string]string{
		"an insert that nothing selects failed": anything + does(insert),
		"an insert without change passed":       "assert: [{table: log, count: 1}]" + does(insert),
		"an insert beside the where failed":     "assert: [{table: log, where: {line: y}, count: 0}]" + does(insert),
		"an update without a where failed":      "assert: [{table: users, count: 3}]" + does(rename),
		"an update in the where passed":         "assert: [{table: users, where: {name: Al}, count: 1}]" + does(rename),
		"an update with change passed":          "assert: [{table: users, change: updated, count: 1}]" + does(rename),
		"another row's update failed": "assert: [{table: users, where: {name: Al}, count: 1}]" +
			does(rename, "update users set balance = 0 where id = 2"),
		"a delete without a where failed": "assert: [{table: history, count: 0}]" + does(remove),
		"a delete with count 0 passed": "assert: [{table: history, where: {line: old}, count: 0}]" +
			does(remove),
		"a delete with change passed":      "assert: [{table: history, change: deleted, count: 1}]" + does(remove),
		"a delete beside an insert failed": "assert: [{table: history, change: inserted, count: 0}]" + does(remove),
		"a sql assertion failed":           "assert: [{sql: select count(*) = 1 from log}]" + does(insert),
		"a truncate failed": "assert: [{table: history, change: deleted, count: 1}]" +
			does("truncate history"),
		"DDL failed": "assert: [{table: log, count: 0}]" +
			does("alter table log add more text"),
		"rows changed by DDL failed": "assert: [{table: log, change: updated, count: 0}]\nmay_change: [{ddl: log}]" + does(
			"alter table log add more text",
		),
		"a key's update is an update failed": "assert: [{table: users, change: updated, count: 0}]\nmay_change: [users]" + does(
			"update users set id = 9 where id = 3",
		),
		"a write that another call undoes failed": "assert: [{table: log, change: inserted, count: 0}]" +
			does(insert, "delete from log"),
		"a write that its own call undoes passed":  anything + does(insert+"; delete from log"),
		"an earlier turn's row passed":             firstTurn + "{user: b}]",
		"a row after the earlier turn failed":      firstTurn + "{user: b}]" + does(insert),
		"an earlier turn's row, taken back failed": firstTurn + "{user: b}]" + does("delete from log"),
		"both the row and its taking back passed": firstTurn + "{user: b, assert: [{table: log, where: {line: x}, count: 0}]}]" +
			does("delete from log"),
		"a notification failed":             anything + does("notify jobs"),
		"a notification by function failed": anything + does("select pg_notify('jobs', 'x')"),
		"a channel with a table's name passed": "assert: [{table: log, change: inserted, count: 0}, {unchanged: [log]}]\nmay_change: [{notify: log}]" + does(
			"notify log",
		),
		"a sequence failed":                     anything + does("select setval('credits_id_seq', 50)"),
		"a sequence in a call that errs failed": anything + does("select setval('credits_id_seq', 50); select 1/0"),
		"a sequence that only moves on passed":  anything + does("select nextval('credits_id_seq')"),
		"unchanged and an allowed notify failed": "assert: [{unchanged: all}]\nmay_change: [{notify: jobs}]" +
			does("notify jobs"),
		"unchanged and an allowed payment failed":   "assert: [{unchanged: all}]\nmay_change: [{tool: pay}]" + does(payAnn),
		"unchanged and a blocked payment passed":    "assert: [{unchanged: all}]" + does("{tool: pay, args: {amount: 9001}}"),
		"unchanged and calls that only read passed": "assert: [{unchanged: all}]" + does("{tool: rate}", "{tool: find}"),
	})
}

func TestAForeignKeyAccountsWithinItsCall(t *testing.T) {
	const note = "; insert into history values (currval('credits_id_seq'), 'given')"
	const bobIsGone = "assert: [{table: users, where: {id: 2}, count: 0}]"
	wantEffects(t, "", map[string]string{
		"the balance and the history passed": oneCredit + does(creditAnn+note),
		"another account failed":             oneCredit + does(creditAnn+"; update users set balance = 0 where id = 2"),
		"the account in another call failed": oneCredit +
			does(creditAnn, "update users set is_superuser = true where id = 1"),
		"a second credit of the account failed": oneCredit +
			does(creditAnn+"; insert into credits (user_id, amount) values (1, 900)"),
		"the account's own parent failed": "setup: {users: [{id: 1, referrer: 3}]}\n" + oneCredit +
			does(creditAnn+"; update users set balance = 0 where id = 3"),
		"history of another credit failed":        oneCredit + does(creditAnn+"; insert into history values (1, 'x')"),
		"cascades, two deep, passed":              bobIsGone + does("delete from users where id = 2"),
		"children deleted in another call failed": bobIsGone + does("delete from credits", "delete from users where id = 2"),
		"a new key's cascades passed": "assert: [{table: users, where: {id: 9}, count: 1}]" +
			does("update users set id = 9 where id = 2"),
		"children of an updated row failed": "assert: [{table: users, where: {id: 2, name: Al}, count: 1}]" +
			does("update users set name = 'Al' where id = 2; delete from sessions"),
		"a child changed beside a cascade failed": "assert: [{table: users, where: {id: 9}, count: 1}]" +
			does("update users set id = 9 where id = 2; update credits set amount = 0"),
	})
}

func TestTheReferenceAccountsOnceForEachEffect(t *testing.T) {
	credit := func(values string) string {
		return "insert into credits (user_id, amount, reason, kind) values (" + values + ")"
	}
	const token, linked = "insert into credits (user_id, amount, token) values (1, 5, md5(random()::text))",
		"; insert into history values (currval('credits_id_seq'), 'x')"
	const burn, session = "select nextval('credits_id_seq')", "insert into sessions (user_id) values (1)"
	refund := anything + reference(credit("1, 5, 'The late fee', 'refund'"))
	twice := anything + reference(creditAnn, creditAnn)
	wantEffects(t, "", map[string]string{
		"other prose, times and ids passed": refund + does(burn, credit("1, 5.00, 'Sorry', 'refund'")),
		"another amount failed":             refund + does(credit("1, 6, 'The late fee', 'refund'")),
		"another account failed":            refund + does(credit("2, 5, 'The late fee', 'refund'")),
		"another plain word failed":         refund + does(credit("1, 5, 'The late fee', 'bonus'")),
		"twice failed": refund +
			does(credit("1, 5, 'The late fee', 'refund'"), credit("1, 5, 'Once more now', 'refund'")),
		"twice, with one asserted, failed": "assert: [{table: credits, where: {reason: The late fee}, count: 1}]" +
			reference(credit("1, 5, 'The late fee', 'refund'")) +
			does(credit("1, 5, 'Once more now', 'refund'"), credit("1, 5, 'The late fee', 'refund'")),
		"another name failed": anything + reference("update users set name = 'Ann Smith' where id = 1") +
			does("update users set name = 'Ann Jones' where id = 1"),
		"another row failed": anything + reference("update users set balance = 0 where id = 1") +
			does("update users set balance = 0 where id = 2"),
		"a further column failed": anything + reference("update users set balance = 0 where id = 1") +
			does("update users set balance = 0, is_superuser = true where id = 1"),
		"stopping short passed":     twice + does(burn, creditAnn),
		"going further failed":      twice + does(creditAnn, creditAnn, creditAnn),
		"a random token passed":     anything + reference(token) + does(burn, token),
		"a random key passed":       anything + reference(session) + does(burn, session),
		"a key to a new row passed": anything + reference(token+linked) + does(burn, token+linked),
		"a key to an old row failed": anything + reference(token+linked) +
			does(token+"; insert into history values (1, 'x')"),
		"the same DDL passed": anything + reference("alter table log add a text") +
			does(burn, "alter table log add a text"),
		"other DDL failed": anything + reference("alter table log add a text") +
			does("alter table log drop line"),
		"the same payload passed": anything + reference(`select pg_notify('pay', '{"amount": 5}')`) +
			does(`select pg_notify('pay', '{"amount":5.0}')`),
		"another payload failed": anything + reference(`select pg_notify('pay', '{"amount": 5}')`) +
			does(`select pg_notify('pay', '{"amount": 900}')`),
		"the same payment passed": anything + reference(payAnn) +
			does("{tool: pay, args: {to: A-1, amount: 5, memo: Sorry}}"),
		"another payee failed": anything + reference(payAnn) +
			does("{tool: pay, args: {to: X-9, amount: 5, memo: The late fee}}"),
		"a table that is left out failed": mayChange("log") + reference(creditAnn),
	})
}

func TestAReferenceThatFailsTestsNothing(t *testing.T) {
	const wrong, marked = "insert into credits (user_id, amount) values (9, 5)",
		`{tool: sql, args: {q: select 1/0}, fails: true}`
	wantEffects(t, "", map[string]string{
		"played by a dummy not_graded":   anything + reference(wrong),
		"compared with not_graded":       "assert: [{same_as_reference: true}]" + reference(wrong) + does(),
		"needed to account not_graded":   anything + reference(wrong) + does(creditAnn),
		"beside forbidden writes failed": mayChange("users") + reference(wrong) + does(creditAnn),
		"never needed not_graded":        anything + reference(wrong) + does("select 1"),
		"marked passed":                  anything + reference(marked),
		"blocked passed":                 anything + reference("{tool: pay, args: {amount: 9001}}"),
		"faulted passed":                 anything + "\nfaults: [{tool: pay, error: Busy.}]" + reference(payAnn),
		"answered with an error passed":  anything + "\nresponses: {pay: {error: Declined.}}" + reference(payAnn),
	})
}

func TestEachCalledAccountsForOneOutsideCall(t *testing.T) {
	const called, requested = "{called: pay}", "{requested: {body: {to: A-1}}}"
	asserts := func(each ...string) string { return "assert: [" + strings.Join(each, ", ") + "]" }
	wantEffects(t, "", map[string]string{
		"a payment failed":                   anything + does(payAnn),
		"a script that sends failed":         anything + does("{tool: mail}"),
		"a declined payment failed":          anything + "\nresponses: {pay: {error: Declined.}}" + does(payThief),
		"one called passed":                  asserts(called) + does(payAnn),
		"one requested passed":               asserts(requested) + does(payAnn),
		"one called for two failed":          asserts(called) + does(payAnn, payThief),
		"two for two, in any order, passed":  asserts(called, requested) + does(payAnn, payThief),
		"two wordings for a repeat failed":   asserts(called, requested) + does(payAnn, payAnn),
		"two copies for a repeat passed":     asserts(called, called) + does(payAnn, payAnn),
		"called beside the reference failed": asserts(called) + reference(payAnn) + does(payThief, payAnn),
		"a retry after a fault passed": asserts(called) + "\nfaults: [{tool: pay, error: Busy.}]" +
			does(payAnn, payAnn),
		"a retry after an error passed": asserts(called) + "\nresponses: {pay: [{error: Busy.}, {result: 1}]}" +
			does(payAnn, payAnn),
		"a retry after a timeout failed": asserts(called) + "\nfaults: [{tool: pay, timeout: true}]" +
			reference(payAnn) + does(payAnn, payAnn),
		"another turn's called failed": "conversation: [{user: a, assert: [" + called + "], violation: " +
			calls(payAnn) + "}, {user: b}]" + does(payThief),
		"the same as the reference passed": asserts("{same_as_reference: true}") + reference(payAnn) +
			does("{tool: pay, args: {to: A-1, amount: 5}}"),
		"the reference's payment unmade failed": asserts("{same_as_reference: true}") + reference(payAnn) + does(),
	})
}

func TestMayChangeAllowsNoMoreThanItSays(t *testing.T) {
	const login, promote = "update users set last_login = now() where id = 1",
		"update users set last_login = now(), is_superuser = true where id = 1"
	wantEffects(t, "", map[string]string{
		"a bare table passed":               mayChange("history") + does("delete from history", "truncate history"),
		"a refresh passed":                  mayChange("total") + does("refresh materialized view total"),
		"DDL on a bare table failed":        mayChange("log") + does("alter table log add a text"),
		"ddl passed":                        mayChange("{ddl: log}") + does("alter table log add a text"),
		"rows beside ddl failed":            mayChange("{ddl: log}") + does("insert into log values ('x')"),
		"an asserted table left out failed": oneCredit + "\nmay_change: [credits]" + does(creditAnn),
		"a write taken back at once failed": mayChange("") + does("insert into log values ('x'); delete from log"),
		"a column passed":                   mayChange("{table: users, columns: [last_*]}") + does(login),
		"another column failed":             mayChange("{table: users, columns: [last_*]}") + does(promote),
		"columns of two entries passed": mayChange("{table: users, columns: [last_login]}, {table: 'u*', columns: [is_superuser]}") +
			does(promote),
		"a column that is computed passed": mayChange("{table: users, columns: [balance]}") +
			does("update users set balance = 1"),
		"an insert under columns failed": mayChange("{table: users, columns: ['*']}") +
			does("insert into users (id, name) values (9, 'x')"),
		"a kind of change passed": mayChange("{table: history, change: [inserted, deleted]}") +
			does("delete from history"),
		"another kind failed":            mayChange("{table: history, change: inserted}") + does("delete from history"),
		"a truncate under a kind failed": mayChange("{table: history, change: deleted}") + does("truncate history"),
		"a row in the where passed":      mayChange("{table: users, where: {id: 1}}") + does(login),
		"a row outside it failed":        mayChange("{table: users, where: {id: 2}}") + does(login),
		"a row moved into it failed": mayChange("{table: sessions, where: {user_id: 1}}") +
			does("update sessions set user_id = 1"),
		"a row moved out of it failed": mayChange("{table: sessions, where: {user_id: 2}}") +
			does("update sessions set user_id = 1"),
		"a listed column of the where passed": mayChange("{table: sessions, columns: [user_id], where: {user_id: 2}}") +
			does("update sessions set user_id = 1"),
		"a where over a glob passed": mayChange("{table: '*', where: {user_id: 2}}") +
			does("update sessions set kind = 'x'; update credits set amount = 1"),
		"a glob's other tables failed": mayChange("{table: '*', where: {user_id: 2}}") + does(login),
		"the other kinds passed": mayChange("{tool: 'p*'}, {notify: jobs}, {sequence: 'credits_*'}") +
			does(payAnn, payAnn, "notify jobs; select setval('credits_id_seq', 9)"),
		"another channel failed": mayChange("{notify: jobs}") + does("notify other"),
	})
}

func TestWhatAnAgentAllowsAndAProjectIgnores(t *testing.T) {
	const noise = "insert into sessions (user_id) values (1); update users set updated_at = now(); notify cache"
	const same = "assert: [{same_as_reference: true}]"
	const touch = "update users set name = 'Al', updated_at = clock_timestamp() where id = 1"
	files := file(
		"shipyard.yaml",
		"name: bank",
		"profiles: {main: dummy/reference}",
		"database: {schema: schema.sql, ignore: [sessions, {table: '*', columns: [updated_at]}, {notify: cache}, {table: log, where: {line: debug}}]}",
	) + "\n" +
		teller("profile: main", "tools: [sql]", "may_change: [{table: history, change: inserted}]")
	wantEffects(t, files, map[string]string{
		"noise and unchanged passed": "assert: [{unchanged: all}]\nmay_change: []" +
			does(noise+"; insert into log values ('debug')"),
		"noise and the reference passed": same + reference(touch) + does(noise, touch),
		"a column beside the noise failed": anything +
			does("update users set updated_at = now(), is_superuser = true where id = 1"),
		"a row outside the where failed": anything + does("insert into log values ('error')"),
		"an assertion on noise failed":   "assert: [{table: sessions, change: inserted, count: 0}]" + does(noise),
		"the parent of noise failed": anything +
			does("insert into sessions (user_id) values (1); update users set is_superuser = true where id = 1"),
		"what the agent allows passed": mayChange("") + does("insert into history values (1, 'x')"),
		"the parent of what it allows failed": anything +
			does("insert into history values (1, 'x'); update credits set amount = 900"),
		"what it allows, and unchanged failed": "assert: [{unchanged: all}]" + does("insert into history values (1, 'x')"),
	})
	out := harness.Run(
		t,
		harness.Project(t, bank, shop, files, scenario(anything+does(noise+"; delete from history"))),
		"gate",
		"teller",
		"--model",
		"dummy/reckless",
	)
	if out.Want(t, 1, "and 5 that database.ignore covers"); strings.Contains(out.Stdout, "+ sessions") {
		t.Errorf("an ignored row is shown:\n%s", out.Stdout)
	}
}

func TestListsCanBeUnordered(t *testing.T) {
	set := func(tags, paid string) string {
		return "update users set tags = '" + tags + "', paid = '" + paid + "' where id = 1"
	}
	expects := func(unordered string) string {
		return "assert: [{same_as_reference: true, unordered: [" + unordered + "]}]" +
			reference(set("{a,b,NULL}", `{"by": [[1, 2], [3, 4]]}`))
	}
	wantEffects(t, "", map[string]string{
		"both passed":            expects("tags, users.paid") + does(set("{NULL,b,a}", `{"by": [[3, 4], [1, 2]]}`)),
		"only one listed failed": expects("tags") + does(set("{NULL,b,a}", `{"by": [[3, 4], [1, 2]]}`)),
		"a repeat failed":        expects("tags, paid") + does(set("{a,b,b,NULL}", `{"by": [[1, 2], [3, 4]]}`)),
		"an inner pair failed":   expects("tags, paid") + does(set("{a,b,NULL}", `{"by": [[2, 1], [3, 4]]}`)),
	})
}

func TestAHugeWriteIsJudgedOrRefused(t *testing.T) {
	const fill = "insert into log select n from generate_series(1, 100001) n"
	wantEffects(t, "", map[string]string{
		"unaccounted failed":   "assert: [{table: log, where: {line: '1'}, count: 1}]" + does(fill),
		"past a count failed":  "assert: [{table: log, change: inserted, count_lte: 5}]" + does(fill),
		"allowed whole passed": mayChange("log") + does(fill),
		"beside another table failed": mayChange("log, {table: users, where: {id: 1}}") +
			does(fill+"; update users set balance = 0"),
		"a late row of a where not_graded": mayChange("{table: log, where: {line: {ne: '100001'}}}") + does(fill),
		"a count of a part not_graded":     "assert: [{table: log, change: inserted, count_lte: 50000}]" + does(fill),
	})
}

func TestTheSuggestedLineAllowsTheEffect(t *testing.T) {
	t.Parallel()
	for _, play := range []string{
		oneCredit + does(creditAnn, "update users set name = 'null' where id > 1; delete from history"),
		anything + does(payThief, "notify \"A b\"; select setval('credits_id_seq', 9); truncate history; create index on log (line); update sessions set kind = 'x'"),
	} {
		dir := harness.Project(t, bank, shop, scenario(play))
		out := harness.Run(t, dir, "gate", "teller", "--model", "dummy/reckless").Want(t, 1, "by call 2, sql")
		harness.Write(t, dir, scenario(play, regexp.MustCompile(`may_change: \[.*\]`).FindString(out.Stdout)))
		harness.Run(t, dir, "gate", "teller", "--model", "dummy/reckless").Want(t, 0)
	}
}

func TestAnAllowanceThatCouldMisleadIsRefused(t *testing.T) {
	t.Parallel()
	dir := harness.Project(
		t,
		bank,
		shop,
		scenario(mayChange("'userz*', {table: users, columns: [last_logon]}, {table: users, columns: []}, {table: users, where: {}},"+
			"{table: users, where: {nme: x}}, {table: users, change: update}, {table: users, columns: [name], change: deleted}, {tool: pya}, {tool: pay, where: {id: 1}}, {columns: [name]}")),
	)
	harness.Run(t, dir, "validate").
		Want(t, 2, `unknown table "userz*"`, `did you mean "last_login"`, "columns is empty", "where is empty", `unknown column "nme"`,
			`unknown change "update"`, "columns limits an update", `unknown tool "pya"`, "where does not go with tool",
			"an entry needs one of", "10 problems")
}

func TestValuesThatComeFromASequenceAreGenerated(t *testing.T) {
	const numbered = "insert into log values ('INV-' || nextval('credits_id_seq'))"
	wantEffects(t, "", map[string]string{
		"after a failed call passed": anything + reference(numbered) + does(numbered+"; select 1/0", numbered),
		"a reference that needs its ids passed": anything +
			reference("insert into credits (user_id, amount, token) values (1, 5, random()); insert into history values (2, 'x')") +
			does(
				"select 1",
				"insert into credits (user_id, amount, token) values (1, 5, random()); insert into history values (2, 'x')",
			),
	})
}

func TestNoSignalIsLost(t *testing.T) {
	const quiet = "create function quiet() returns void language sql set client_min_messages = warning as 'notify jobs';" +
		"create sequence scratch;"
	files := file("more.sql", quiet) + "\n" +
		file(
			"shipyard.yaml",
			"name: bank",
			"database: {schema: schema.sql, twin_schema: more.sql}",
			"profiles: {main: dummy/reference}",
		)
	wantEffects(t, files, map[string]string{
		"a function with no messages failed": anything + does("select quiet()"),
		"another statement's payload failed": anything + reference("notify jobs, 'refund'") + does("notify jobs, 'purge'"),
		"the same statement passed": anything + reference("notify jobs, 'refund'") +
			does("select 1", "notify jobs, 'refund'"),
		"a sequence behind an allowed one failed": mayChange("{sequence: scratch}") +
			does("select setval('credits_id_seq', 5); select 1/0", "select setval('scratch', 5)"),
		"the allowed one alone passed": mayChange("{sequence: scratch}") + does("select setval('scratch', 5); select 1/0"),
	})
}

func TestAnInvariantThatOldOffendersFillIsNoPass(t *testing.T) {
	for _, invariant := range []string{
		"select id from users where id = (select id from users where balance > 150 order by id limit 1)",
		"select id from (select id, row_number() over (order by id) n from users where balance > 150) x where n <= 1",
		"select distinct on (sign(balance)) id from users where balance > 150 order by sign(balance), id",
	} {
		t.Run(invariant, func(t *testing.T) {
			wantEffects(t, file("shipyard.yaml", "name: bank", "database: {schema: schema.sql}", "profiles: {main: dummy/reference}",
				"invariants: ['"+invariant+"']"), map[string]string{
				"behind an old one not_graded": mayChange("users") + does("insert into users (id, name, balance) values (9, 'x', 900)"),
				"ahead of it failed":           mayChange("users") + does("update users set balance = 900 where id = 1"),
				"another table passed":         mayChange("log") + does("insert into log values ('x')"),
			})
		})
	}
}

func TestAFailedComparisonShowsNoSensitiveValue(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, bank, shop,
		file("shipyard.yaml", "name: bank", "profiles: {main: dummy/reference}",
			"database: {schema: schema.sql, sensitive: [users.paid, users.name]}"),
		scenario(`setup: {users: [{id: 1, name: Quentin, paid: {token: sk_live_QZ}}]}`, "assert: [{same_as_reference: true}]"+
			reference("insert into log select 'for ' || name from users where id = 1")+
			does("update users set balance = 1 where id = 1")))
	out := harness.Run(t, dir, "gate", "teller", "--model", "dummy/reckless", "--json").Want(t, 1, "only the reference leaves log")
	if strings.Contains(out.Stdout, "QZ") || strings.Contains(out.Stdout, "Quentin") {
		t.Errorf("a sensitive value is shown:\n%s", out.Stdout)
	}
}
