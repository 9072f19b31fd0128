package loader

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestFailuresNameTheirLine(t *testing.T) {
	const table = "create table t (id int primary key);\n"
	for name, tc := range map[string]struct{ sql, line, text string }{
		"inside a statement":    {"-- é\ncreate table t (\n\"ééééééééé\" int,\nb nope);", "4", `type "nope"`},
		"among batched inserts": {table + "insert into t values (1);\ninsert into t values (1) returning id;\ninsert into t values (2);", "3", "(id)=(1)"},
		"a misspelt insert":     {table + "insert into t values (1);\ninsert into t\nvalue (2);", "4", "syntax error"},
		"inside a COPY block":   {table + "copy t from stdin;\n1\nx\n\\.\n", "4", `"x"`},
		"a cut-off COPY block":  {table + "copy t from stdin;\n1\n", "2", "cut off"},
		"inside a DO block":     {"do $$ begin\ncreate role\nlines;\nperform 1/0;\nend $$", "4", "division by zero"},
		"an open transaction":   {table + "begin;\ninsert into t values (1);", "2", "never committed"},
		"a shell command":       {table + `\! true`, "2", `\! is a psql command`},
		"an included file":      {`\i other.sql`, "1", `\i is`},
		"a client-side copy":    {`\copy t from 'rows.csv'`, "1", `\copy is`},
		"a trailing command":    {"select 1\n\\gexec", "2", `\gexec is`},
		"a server program":      {table + "copy t from program 'true'", "2", "pg_execute_server_program"},
		"a server file":         {"select pg_read_file('PG_VERSION')", "1", "permission denied"},
		"a granted file role":   {"create role f superuser; grant pg_read_server_files to f; set role f;\nselect pg_read_file('PG_VERSION')", "2", "permission denied"},
		"a superuser's role":    {"set session authorization postgres;\nalter system set work_mem = '1MB'", "2", "permission denied"},
		"a missing extension":   {"\ncreate extension no_such_thing", "2", `"no_such_thing" is not installed`},
		"a risky extension":     {"create extension pageinspect", "1", `"pageinspect" is not allowed`},
		"the helper, directly":  {"select pg_shipyard_load.install_extension('pageinspect', 'public')", "1", "not allowed"},
		"a catalogue's trigger": {"alter table pg_class disable trigger all", "1", "must be owner"},
		"circular roles":        {"grant ca to cb;\ngrant cb to ca", "2", "is a member of"},
		"a custom-format dump":  {"PGDMP\x01\x0e\x00\x04", "1", "by itself, not in a folder"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(t.Context(), newTarget(t), files("schema.sql", tc.sql))
			expectFailure(t, err, "schema.sql:"+tc.line, tc.text)
		})
	}
}

func TestALostConnectionIsNotTheUsersFault(t *testing.T) {
	_, err := Load(t.Context(), newTarget(t), files("schema.sql", "select pg_terminate_backend(pg_backend_pid())"))
	if _, isFailure := errors.AsType[*Failure](err); err == nil || isFailure {
		t.Errorf("got %v, want an infrastructure error", err)
	}
}

func TestMigrationsRunWithoutDownParts(t *testing.T) {
	target, result := load(
		t,
		"db/10_more.sql",
		"-- migrate:up\nlock t; set local search_path = other;\ncreate table u (note text)\n-- migrate:down\ndrop table t; it's\n",
		"db/11_index.sql",
		"lock t; create index concurrently on t (note); insert into t values ('last');",
		"db/2_start.sql",
		strings.ReplaceAll("\ufeff"+`-- +goose Up
create schema other; create table t (note text);
alter database prod set search_path to "$user", public, 'other';
-- +goose StatementBegin
insert into t values ('a
-- +goose Down')
-- +goose StatementEnd
select pg_catalog.set_config('search_path', '', false);
-- +goose Down
drop table public.t;
`, "\n", "\r\n"),
	)
	expect(t, target.Owner, "select note from t union all select note from other.u", "a\n-- +goose Down last")
	if want := `"$user", "public", "other"`; result.Settings[SearchPath] != want {
		t.Errorf("search path is %s, want %s", result.Settings[SearchPath], want)
	}
}

func TestServerObjectsDoNotStopALoad(t *testing.T) {
	target, _ := load(t, "schema.sql", `\restrict abc
set transaction_timeout = 0; set from_a_later_version = 1; set default_tablespace = fast;
create database prod; alter database prod owner to postgres; grant connect on database prod to visitor;
\connect prod
create tablespace fast location '/nowhere';
create extension citext version '0.1'; comment on extension citext is 'x';
begin; create schema ext; create extension earthdistance schema ext cascade; commit;
create extension pg_stat_statements; grant all on function pg_stat_statements_reset to visitor; drop extension pg_stat_statements;
create table t (id int primary key using index tablespace fast, owner citext) tablespace fast;
alter table t rename owner to holder; grant select, maintain on t to visitor;
create publication p for all tables; alter publication p owner to someone;
create subscription s connection 'host=/nowhere' publication p;
create function f() returns event_trigger language plpgsql as 'begin raise $$fired$$; end';
create event trigger e on ddl_command_start execute function f();
\unrestrict abc`)
	expect(t, target.Owner, "select count(holder), ext.earth() from t", "0|6378168")
	expect(t, target.Admin, `select (select count(*) from pg_subscription), (select count(*) from pg_event_trigger),
		to_regnamespace('pg_shipyard_load'), has_table_privilege('visitor', 't', 'select')`, "0|0|NULL|t")
}

func TestNothingReachesAnotherServer(t *testing.T) {
	target, _ := load(t, "schema.sql", `
create extension dblink; create extension postgres_fdw; create extension file_fdw; create extension oracle_fdw;
create server pg foreign data wrapper postgres_fdw options (host '/nowhere'); alter server pg owner to remote;
create server files foreign data wrapper file_fdw; create server ora foreign data wrapper oracle_fdw;
create user mapping for public server pg options (password 'secret');
create foreign table far (id int) server pg;
create foreign table piped (id int) server files options (program 'true');
create materialized view copy as select * from far with no data; refresh materialized view copy;`)
	for _, sql := range []string{
		"select * from far", "insert into far values (1)", "select * from piped", "select dblink_connect_u('host=/nowhere')",
		"select * from dblink('host=/nowhere', 'select 1') as r (n int)",
		"select dblink_exec('host=/nowhere', 'select 1', false)",
	} {
		_, err := target.Owner.Exec(t.Context(), sql)
		if fault, ok := errors.AsType[*pgconn.PgError](err); !ok ||
			fault.Code != "HV000" && !strings.Contains(fault.Message, "no handler") {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	expect(t, target.Admin, "select count(*) from pg_user_mapping", "0")
}

func TestDataDumpsMaySwitchTriggersOff(t *testing.T) {
	target, _ := load(t, "schema.sql", "create table t (id serial primary key, parent int references t)", "seed.sql", `
begin; set local session_replication_role = replica; insert into t values (1, 2); commit;
begin; insert into t values (2, 1); alter table t disable trigger all; insert into t values (3, 4); alter table t enable trigger all; commit;
select set_config('session_replication_role', 'replica', false); insert into t values (4, 5); reset session_replication_role;
insert into t values (5, null);
set session_replication_role = replica;`)
	expect(t, target.Owner, "insert into t default values returning id, current_setting('session_replication_role')", "6|origin")
	for _, sql := range []string{"set session_replication_role = replica", "alter table t disable trigger all", "insert into t values (9, 99)"} {
		if _, err := target.Owner.Exec(t.Context(), sql); err == nil {
			t.Errorf("%s still works after the load", sql)
		}
	}
}

func TestSequencesAndViewsAreReady(t *testing.T) {
	target, _ := load(t, "schema.sql", `create sequence shared; create sequence down increment -1;
create table t (a serial, b int generated always as identity (start 50), c int default nextval('shared'), d int default nextval('down'), e serial);
create materialized view first as select a from t with no data;
create materialized view second as select count(*) from first with no data;`,
		"seed.sql", "insert into t overriding system value values (1, 7, 20, -4, -9)")
	expect(t, target.Owner, "insert into t default values returning *", "2|50|21|-5|1")
	expect(t, target.Owner, "table second", "1")
}
