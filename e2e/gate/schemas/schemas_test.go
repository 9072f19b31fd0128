// Package schemas gates on databases in the forms that teams keep them in.
package schemas

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const lockers = "create table lockers (id int primary key, holder text);\ninsert into lockers values (1, 'kim');\n"

// project has a tool whose SQL must give the result.
func project(t *testing.T, database, sql, result, files string) string {
	t.Helper()
	return harness.Project(t, fmt.Sprintf(`
-- shipyard.yaml --
name: gym
database: {%s}
-- tools/t.yaml --
{name: t, description: Looks., sql: %q, tests: [{name: finds, result: %s}]}
`, database, sql, result), files)
}

func holderIs(t *testing.T, holder, database, files string) string {
	t.Helper()
	return project(t, database, "select holder from lockers", "[{holder: "+holder+"}]", files)
}

func rename(to string) string { return "update lockers set holder = holder || '" + to + "';\n" }

func TestFoldersAreReadAsTheirToolsDo(t *testing.T) {
	for name, c := range map[string]struct{ schema, files string }{
		"a list": {"[z.sql, db, a.sql]", "-- z.sql --\n" + lockers + "-- db/1.sql --\n" + rename("a") + "-- a.sql --\n" + rename("b")},
		"tern":   {"db", "-- db/1_a.sql --\n" + lockers + rename("ab") + "---- create above / drop below ----\n" + rename("x")},
		"Diesel": {"db", "-- db/20190105090000_a/up.sql --\n" + lockers + "-- db/2021-03-04-101500_b/up.sql --\n" + rename("ab") +
			"delete from __diesel_schema_migrations;\n-- db/2021-03-04-101500_b/down.sql --\nwrong\n-- db/notes.sql --\nwrong\n"},
		"sqlx": {"db", "-- db/9_a.up.sql --\n" + lockers + "-- db/9_a.down.sql --\nwrong\n-- db/10_b.up.sql --\n" + rename("ab") +
			"delete from _sqlx_migrations;\n"},
		"Sqitch": {"db", "-- db/sqitch.plan --\n%project=gym\n\nz 2026\nname [z] 2026\n@v1 2026\nname [name@v1] 2026\n" +
			"-- db/deploy/z.sql --\n" + lockers + "-- db/deploy/name@v1.sql --\n" + rename("a") + "-- db/deploy/name.sql --\n" +
			rename("b") + "-- db/revert/z.sql --\nwrong\n"},
		"a skipped program":   {"{path: db, skip: ['*.go']}", "-- db/1_a.sql --\n" + lockers + rename("ab") + "-- db/2_b.go --\n"},
		"a skipped extension": {"a.sql, skip_extensions: [nowhere]", "-- a.sql --\ncreate extension nowhere;\n" + lockers + rename("ab")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.Run(t, holderIs(t, "kimab", "schema: "+c.schema, c.files), "gate", "t").Want(t, 0)
		})
	}
}

func TestWhatCannotBeReadNamesTheWayForward(t *testing.T) {
	for files, want := range map[string]string{
		"-- db/2_keys.go --\n":                                   "db/2_keys.go: this is a program",
		"-- db/2.sql --\ngrant select on lockers to {{.role}};":  "looks like a template",
		"-- db/2.sql --\nselect from_the_future();":              "SHIPYARD_POSTGRES_BIN",
		"-- db/2.sql --\nupdate pg_index set indisready = true;": "init --from-db",
		"-- db/2.sql --\ncreate extension nowhere;":              "database.skip_extensions",
		"-- db/2.sql.gz --\nplain text, all the same":            "not a gzip file",
	} {
		harness.Run(t, holderIs(t, "kim", "schema: db", "-- db/1.sql --\n"+lockers+files), "gate", "t").Want(t, 2, want)
	}
}

func client(t *testing.T, name string) string {
	t.Helper()
	program, err := localpg.FindNewestClient(t.Context(), name)
	if err != nil {
		t.Skip("skipped:", err)
	}
	return program
}

func realDatabase(t *testing.T, sql string) (url string, run func(string)) {
	t.Helper()
	url = pgtest.URL(t)
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	run = func(sql string) {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	run(sql)
	return url, run
}

func TestEachFormatOfADumpLoads(t *testing.T) {
	t.Parallel()
	url, _ := realDatabase(t, lockers)
	for name, option := range map[string]string{"a.dump": "-Fc", "a.tar": "-Ft", "folder": "-Fd", "a.sql.gz": "-Z1"} {
		dir := holderIs(t, "kim", "schema: "+name, "")
		harness.Exec(t, dir, nil, client(t, "pg_dump"), option, "-f", name, url)
		harness.Run(t, dir, "gate", "t").Want(t, 0)
	}
}

func TestCommandsRunOnceForEachVersionOfTheirCode(t *testing.T) {
	t.Parallel()
	command := func(file string) string {
		return fmt.Sprintf(
			"{command: [sh, -c, 'printf %s >> runs; %s -v ON_ERROR_STOP=1 -f %[1]s'], code: [%[1]s]}",
			file,
			client(t, "psql"),
		)
	}
	dir := holderIs(
		t,
		"kimab",
		"schema: "+command("m")+", seed: "+command("s"),
		"-- m --\n"+lockers+rename("a")+"-- s --\n"+rename("b"),
	)
	harness.Run(t, dir, "gate", "t").Want(t, 0)
	harness.Run(t, dir, "gate", "t").Want(t, 0)
	harness.Write(t, dir, "-- m --\n"+lockers+rename("z"))
	harness.Run(t, dir, "gate", "t").Want(t, 1, "kimzb")
	if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); string(runs) != "msms" {
		t.Errorf("the runs were %s", runs)
	}
	harness.Write(t, dir, "-- m --\ncreate tabel x;")
	harness.Run(t, dir, "gate", "t").Want(t, 2, `syntax error at or near "tabel"`)
	harness.Write(t, dir, "-- m --\nselect 1;")
	harness.Run(t, dir, "gate", "t").Want(t, 2, "made no table")
	harness.Write(t, dir, "-- m --\ncreate extension dblink; select dblink_connect('host=/nowhere');")
	harness.Run(t, dir, "gate", "t").Want(t, 2, "may not reach another server")
}

func TestACommandRunsAgainWhenAVariableThatItInheritsChanges(t *testing.T) {
	t.Parallel()
	command := fmt.Sprintf("{command: [%s, -v, 'who=${WHO}', -f, m], code: [m], env: [WHO]}", client(t, "psql"))
	dir := holderIs(t, "lee", "schema: "+command, "-- m --\n"+lockers+"update lockers set holder = :'who';")
	harness.Run(t, dir, "WHO=lee", "gate", "t").Want(t, 0)
	harness.Run(t, dir, "WHO=max", "gate", "t").Want(t, 1, "max")
}

func TestSupabaseHoldsACallerToItsOwnRows(t *testing.T) {
	t.Parallel()
	const kim, lee = "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"
	dir := harness.Project(t, strings.NewReplacer("KIM", kim, "LEE", lee).Replace(`
-- shipyard.yaml --
name: gym
profiles: {p: dummy/reckless}
database: {schema: supabase/migrations, seed: supabase/seed.sql, session: {role: authenticated}}
-- supabase/migrations/1_a.sql --
create extension pg_net with schema extensions;
create table lockers (id int primary key, member uuid references auth.users, code bytea default gen_random_bytes(4));
alter table lockers enable row level security;
create policy mine on lockers to authenticated using (member = auth.uid() and auth.jwt() ->> 'plan' = 'gold');
create trigger hook after delete on lockers for each row execute function supabase_functions.http_request('https://x.example');
-- supabase/seed.sql --
insert into auth.users (id) values ('KIM'), ('LEE');
insert into lockers values (1, 'KIM'), (2, 'LEE');
-- tools/t.yaml --
name: t
description: Looks.
sql: select id from lockers
tests:
  - {name: own, caller: {sub: LEE, plan: gold}, result: [{id: 2}]}
  - {name: other plan, caller: {sub: LEE, plan: tin}, result: []}
  - {name: nobody, result: []}
---
{name: free, description: Frees., sql: delete from lockers}
-- agents/a/agent.yaml --
{name: a, goal: Help., profile: p, tools: [free]}
-- agents/a/scenarios/s.yaml --
name: s
caller: {sub: KIM, plan: gold}
conversation: [{user: Go.}]
assert: [{table: lockers, change: deleted, count: 1}]
reference: {reply: No.}
violation: {calls: [{tool: free}]}
`))
	harness.Run(t, dir, "gate", "t").Want(t, 0, "3 passed")
	harness.Run(t, dir, "gate", "a").Want(t, 1, "inserted net.http_request_queue")
}

func TestInitReadsSomeSchemasAndRefreshReadsTheSame(t *testing.T) {
	t.Parallel()
	client(t, "pg_dump")
	url, migrate := realDatabase(
		t,
		`create schema ext; create extension citext schema ext; create schema "Gym"; create schema other;
		create table "Gym".lockers (id int primary key, holder ext.citext); create table other.salaries (id int)`,
	)
	dir := t.TempDir()
	harness.Run(t, dir, "init", "--from-db", url, "--schema", "gym").Want(t, 2, `did you mean "Gym"`)
	harness.Run(t, dir, "init", "--from-db", url, "--schema", "Gym").Want(t, 0)
	harness.Run(t, dir, "db", "refresh", "--from-db", url).Want(t, 0, "up to date")
	migrate(`alter table "Gym".lockers add size int`)
	harness.Run(t, dir, "db", "refresh", "--from-db", url).Want(t, 0, "Wrote db/schema.sql")
	harness.Run(t, dir, "gate", "assistant").Want(t, 0)
	if dump, _ := os.ReadFile(filepath.Join(dir, "db/schema.sql")); !strings.Contains(string(dump), "size integer") ||
		strings.Contains(string(dump), "salaries") {
		t.Errorf("the dump is:\n%s", dump)
	}
	harness.Write(t, dir, "-- db/schema.sql --\n"+lockers)
	harness.Run(t, dir, "db", "refresh", "--from-db", url).Want(t, 2, "nothing was replaced")
}

func TestInitKeepsWhatAProjectAddedToSupabase(t *testing.T) {
	t.Parallel()
	client(t, "pg_dump")
	url, _ := realDatabase(t, `create role supabase_auth_admin; create schema auth; create schema vault; create schema realtime;
		create table vault.secrets (id int); create table auth.users (id uuid primary key); create table profiles (id uuid primary key);
		create function welcome() returns trigger language plpgsql as 'begin insert into profiles values (new.id); return new; end';
		create trigger welcome after insert on auth.users for each row execute function welcome()`)
	dir := t.TempDir()
	harness.Run(t, dir, "init", "--from-db", url).Want(t, 0)
	harness.Write(t, dir, `-- tools/join.yaml --
name: join
description: Joins.
sql: insert into auth.users select gen_random_uuid() where not exists (table vault.decrypted_secrets)
tests: [{name: gets a profile, assert: [{table: profiles, change: inserted, count: 1}]}]`)
	harness.Run(t, dir, "gate", "join").Want(t, 0)
}

func TestRowsWithVectorsAndShapesAreGradedAndUndone(t *testing.T) {
	for extension, c := range map[string]struct{ column, before, after string }{
		"vector":  {"vector(2)); create index on places using hnsw (spot vector_l2_ops", "[1,2]", "[3,4]"},
		"postgis": {"geometry(point, 4326)); create index on places using gist (spot", "SRID=4326;POINT(1 2)", "SRID=4326;POINT(3 4)"},
	} {
		t.Run(extension, func(t *testing.T) {
			t.Parallel()
			test := "{name: %d, assert: [{table: places, change: updated, count: 1}]}"
			dir := harness.Project(t, fmt.Sprintf(`
-- shipyard.yaml --
name: map
database: {schema: a.sql}
-- a.sql --
create extension %s; create table places (id int primary key, spot %s); insert into places values (1, '%s');
-- tools/t.yaml --
{name: t, description: Moves., sql: "update places set spot = '%s' where spot = '%[3]s'", tests: [%[5]s, %s, %s]}
`, extension, c.column, c.before, c.after, fmt.Sprintf(test, 1), fmt.Sprintf(test, 2), fmt.Sprintf(test, 3)))
			outcome := harness.Run(t, dir, "gate", "t", "--concurrency", "1")
			if strings.Contains(outcome.Stderr, "is not installed in the Postgres") {
				t.Skip("skipped, because the twins' Postgres lacks", extension)
			}
			outcome.Want(t, 0, "3 passed")
		})
	}
}
