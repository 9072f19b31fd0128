package gate

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/drift"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// bankWith adds SQL to the bank's schema, and lines to its settings.
func bankWith(sql, database string, lines ...string) string {
	return file("more.sql", sql) + "\n" + file("shipyard.yaml", append([]string{
		"name: bank", "database: {schema: schema.sql, twin_schema: more.sql, " + database + "}",
		"profiles: {main: dummy/reference}",
	}, lines...)...) + "\n"
}

func TestNothingPassesBetweenCallsOnATwin(t *testing.T) {
	tools := file("tools/more.yaml", `
- {name: leave, description: d, sql: ["select set_config('app.owner', 'A', false)", "create temp table accounts (id text)"]}
- {name: fail, description: d, sql: ["select pg_advisory_lock(1)", "select 1 / (count(*) - 2) from accounts"]}
- name: look
  description: d
  sql: |
    insert into mail select concat_ws('/', quote_nullable(current_setting('app.owner', true)), count(*),
      (select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())) from accounts
`) + teller("profile: main", "tools: [leave, fail, look]")
	const clean = `assert: [{table: mail, where: {body: "''/2/0"}, count: 1}]` + "\nreference: {calls: [{tool: look}]}"
	wantStatuses(t, tools, map[string]string{
		"alone passed":        clean,
		"after others passed": clean + "\nviolation: {calls: [{tool: leave}, {tool: fail}, {tool: look}]}",
	}, "--model", "dummy/reckless")
}

func TestAnInvariantThatCouldMissAnOffenderIsRefused(t *testing.T) {
	const schema = `
create view newest as select * from credits order by id desc limit 10;
create view through as select n.id, n.amount from accounts a join newest n on n.account_id = a.id;
create view latest as select distinct on (account_id) id, amount from credits order by account_id, created_at desc;
create view valued as select id, (select amount from credits where account_id = a.id order by amount limit 1) as least from accounts a;
create materialized view stored as table credits;
create function some_credits() returns setof credits language plpgsql as $$ begin return query select * from credits fetch first 5 rows only; end $$;
create function tenant() returns text language sql stable return current_setting('app.tenant', true);
create view mine as select * from accounts where id = tenant();`
	check := func(invariants ...string) harness.Outcome {
		lines := []string{"invariants:", "  - " + strings.Join(invariants, "\n  - ")}
		return harness.Run(
			t,
			harness.Project(t, bank, bankWith(schema, "session: {settings: {app.tenant: A}}", lines...)),
			"gate",
			"teller",
		)
	}
	check(
		"select id from credits where amount > 25 limit 1",
		"select id from credits order by id offset 1",
		"select id from credits tablesample system (50)",
		"select id from public.through where amount > 25",
		"with some_rows as (select * from credits limit 5) select id from some_rows",
		"select id from accounts where id in (select account_id from credits limit 5)",
		"select id from accounts where false union (select account_id from credits limit 5)",
		"select id from some_credits()", "select id from stored", "select id from mine where balance < 0",
	).Want(t, 2, "and LIMIT can hide", "OFFSET can", "TABLESAMPLE can", "LIMIT in view newest in view through",
		"FETCH in function some_credits",
		"materialized view stored", "the setting app.tenant in function tenant in view mine", "10 problems")
	check(
		"select id from accounts a where balance < (select amount from credits where account_id = a.id order by id limit 1)",
		"select id from accounts a where exists (select from newest where account_id = a.id limit 1)",
		"select a.id from accounts a, lateral (select * from credits where account_id = a.id order by id limit 1) c where c.amount > 99",
		"with top as (select amount from credits order by id limit 1) select id from accounts where balance < (select amount from top)",
		"select id from (select * from credits offset 0) c where amount > 99 limit all",
		"select id from latest where amount > 99",
		"select id from valued where \"least\" > 99",
	).Want(t, 0, "PASSED")
}

func TestAnOldOffenceIsMatchedByItsTimeInAnyZone(t *testing.T) {
	wantStatuses(
		t,
		bankWith(
			"insert into credits values (9, 'A', 30, '2026-01-01 03:00+00');",
			"session: {settings: {TimeZone: America/Los_Angeles}}",
			"invariants: [select created_at from credits where amount > 25]",
		)+
			file(
				"tools/more.yaml",
				"{name: raise, description: d, sql: update credits set amount = 40}",
			)+"\n"+teller(
			"profile: main",
			"tools: [raise]",
		),
		map[string]string{
			"worse failed":   "assert: [{table: credits, change: updated, count: 1}]\nreference: {calls: [{tool: raise}]}",
			"the day passed": "assert: [{sql: select created_at::date = '2025-12-31' from credits}]\nreference: {reply: x}",
		},
	)
}

func TestATieNamesTheToolAndNotTheAgent(t *testing.T) {
	const jobs = "create table jobs (id int primary key, priority int, taken bool default false); insert into jobs values (1, 1), (2, 1), (3, 2);"
	tools := file("tools/more.yaml", `
- {name: take, description: d, sql: update jobs set taken = true where id = (select id from jobs order by priority limit 1)}
- {name: take_last, description: d, sql: update jobs set taken = true where id = (select id from jobs order by priority desc limit 1)}
- {name: caught, description: d, script: 'try { db.query("select id from jobs limit 1") } catch {} return 1'}
- {name: first, description: d, script: 'db.query("update jobs set taken = true where id = $1", [db.query("select id from jobs")[0].id]); return 1'}
- {name: ruled, description: d, sql: select 1}
- {name: free, description: d, input: {properties: {sql: {type: string}}}, script: return db.query(args.sql)}
`) + file("policies/more.yaml", "{name: p, tools: [ruled], facts: {next: select id from jobs limit 1}, deny: facts.next == 1}") + "\n" +
		teller("profile: main", "tools: [take, take_last, caught, first, ruled, free]")
	same := func(call string) string {
		return "assert: [{same_as_reference: true}]\nreference: {calls: [" + call + "]}"
	}
	for _, tool := range []string{"take", "caught", "ruled"} {
		dir := harness.Project(t, bank, bankWith(jobs, "")+tools, scenario(same("{tool: "+tool+"}")))
		harness.Run(t, dir, "gate", "teller").Want(t, 3, "call to "+tool+" broke", "LIMIT picks among tied rows")
	}
	wantStatuses(t, bankWith(jobs, "")+tools, map[string]string{
		"no tie passed": same("{tool: take_last}"), "the first of a list passed": same("{tool: first}"),
		"the model's own SQL passed": same("{tool: free, args: {sql: select id from jobs limit 1}}"),
	})
}

func TestASeedIsLoadedAgainOnlyIfItsAgeCanShow(t *testing.T) {
	const seed = "create table loads (id uuid default gen_random_uuid(), made timestamptz default now()); insert into loads default values;"
	loadOf := regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}`)
	for sql, wantAgain := range map[string]bool{
		"select id from loads": false, "select id, made from loads": true, "select l.*, now() from loads l": true,
	} {
		t.Run(sql, func(t *testing.T) {
			t.Parallel()
			dir := harness.Project(
				t,
				bank,
				bankWith(seed+"-- "+sql, "")+file("tools/more.yaml", "name: look", "description: d", "sql: "+sql),
				teller("profile: main", "tools: [look]"),
				scenario("assert: [{not_called: look}]", "reference: {calls: [{tool: look}]}"),
			)
			home := "SHIPYARD_HOME=" + t.TempDir() // In the shared one, other tests' templates may push this one out.
			load := func() string { return loadOf.FindString(harness.Run(t, dir, home, "gate", "teller").Want(t, 1).Stdout) }
			first := load()
			time.Sleep(2 * time.Second) // A gate may begin on rows as old as this.
			if second := load(); first == "" || (second != first) != wantAgain {
				t.Errorf("the gates saw loads %q and %q; want a new one: %v", first, second, wantAgain)
			}
		})
	}
}

func TestGuardsAndPoliciesOfATwinAreNoDrift(t *testing.T) {
	const schema = `
create table jobs (id int primary key, priority int, at timestamptz default '2026-01-01 00:00+00');
alter table jobs enable row level security;
create policy every on jobs using (true);
create policy recent on jobs as restrictive using (at > '2020-01-01 00:00+00' or priority > 0);
create function next_job() returns int language sql stable as 'select id from jobs order by priority limit 1';`
	dir := harness.Project(
		t,
		file(
			"shipyard.yaml",
			"name: p",
			"database: {schema: schema.sql, collation: en_US.UTF-8}",
			"profiles: {main: dummy/reference}",
		),
		file("schema.sql", "alter database prod set timezone = 'Asia/Tokyo';"+schema),
		file("servers/s.yaml", "{name: s, tools: [next]}"),
		file(
			"tools/next.yaml",
			"{name: next, description: d, read_only: true, sql: select next_job() from jobs, tests: [{name: none, args: {}, result: []}]}",
		),
	)
	b, err := os.ReadFile(filepath.Join(harness.Export(t, dir, "s"), "database.json"))
	if err != nil {
		t.Fatal(err)
	}
	gated := &bundle.Bundle{
		Tools: []bundle.Tool{{Body: bundle.Body{SQL: []bundle.Step{{Query: bundle.Query{SQL: "select next_job() from jobs"}}}}}},
	}
	live, err := pgtext.ConnectForTools(t.Context(), pgtest.URL(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer live.Close()
	if err := errors.Join(json.Unmarshal(b, &gated.Database), live.Script(t.Context(), schema)); err != nil {
		t.Fatal(err)
	}
	const want = "the database: collation was en-US, and is C; the database: time zone was Asia/Tokyo, and is UTC"
	if _, found, err := drift.Check(t.Context(), live, gated); err != nil || strings.Join(found, "; ") != want {
		t.Errorf("got %q, %v; want %s", found, err, want)
	}
}
