package loader

import (
	"reflect"
	"testing"
)

func TestRolesKeepOnlyWhatRowSecurityNeeds(t *testing.T) {
	target, result := load(t, "schema.sql", `
create role postgres superuser; alter role postgres password 'x'; alter role shipyard_test_owner nobypassrls;
create role boss superuser login createrole password 'x';
create user "App" noinherit in role readers;
create role analyst; grant pg_read_all_data, pg_execute_server_program, shipyard_test_owner to analyst;
create role gone; grant gone to analyst; drop role gone;
create schema bank authorization postgres;
create table bank.t (id serial primary key, parent int references bank.t);
alter table bank.t owner to keeper; revoke all on bank.t from keeper, postgres;
grant select, update on bank.t to keeper;
alter table bank.t enable row level security; create policy p on bank.t to readers, auditors using (id = 1);
alter default privileges for role postgres grant select on tables to readers;`,
		"seed.sql", "insert into bank.t values (1, 1), (2, 1)")
	want := []Role{
		{Name: "App", MemberOf: []string{"readers"}}, {Name: "analyst", Inherit: true}, {Name: "auditors", Inherit: true},
		{Name: "boss", BypassRLS: true, Inherit: true}, {Name: "keeper", Inherit: true}, {Name: "readers", Inherit: true},
	}
	if !reflect.DeepEqual(result.Roles, want) {
		t.Errorf("got %+v\nwant %+v", result.Roles, want)
	}
	expect(
		t,
		target.Admin,
		"select rolsuper or rolcanlogin or rolcreaterole from pg_roles where rolname in ('boss', 'App')",
		"f f",
	)
	expect(t, target.Admin, "select count(*) from pg_auth_members where member = 'analyst'::regrole", "0")
	expect(
		t,
		target.Admin,
		"select tableowner, has_schema_privilege('keeper', 'bank', 'create') from pg_tables where tablename = 't'",
		"keeper|f",
	)
	expect(t, target.Owner, "set role analyst; select count(*) from bank.t", "0")
	expect(t, target.Owner, "set role boss; select count(*) from bank.t", "2")
	expect(t, target.Owner, "reset role; delete from bank.t where id = 2 returning id", "2")
}

func TestBlocksDoTheSameWhateverTheClusterHasSeen(t *testing.T) {
	const schema = `create table t (id int); create table u (id int);
do $$ begin
  if not exists (select from pg_catalog.pg_roles where rolname = 'web') then
    create role web bypassrls; grant select on t to web;
  end if;
  if false then alter role web nobypassrls; create extension no_such_thing; end if;
end $$;
do $$ begin create role web; exception when duplicate_object then null; end $$;
begin;
do $$ declare r text; begin
  foreach r in array '{one,two}'::text[] loop
    if not exists (select from pg_user where usename = r) then
      execute format('create role %I noinherit', r);
      execute 'grant web to ' || r;
      insert into t values (1);
    end if;
  end loop;
  execute format('grant connect on database %I to one', current_database());
  execute format('grant select on %I to %I', 'u', 'three');
  execute format('alter table %I owner to two', 'u');
end $$;
commit;`
	want := []Role{
		{Name: "one", MemberOf: []string{"web"}}, {Name: "three", Inherit: true},
		{Name: "two", MemberOf: []string{"web"}}, {Name: "web", BypassRLS: true, Inherit: true},
	}
	for range 2 {
		target, result := load(t, "schema.sql", schema)
		if !reflect.DeepEqual(result.Roles, want) {
			t.Errorf("got %+v\nwant %+v", result.Roles, want)
		}
		expect(t, target.Owner, "set role web; select count(*) from t", "2")
	}
}

func TestApplyRolesClearsAnotherProjectsTraces(t *testing.T) {
	target, first := load(t, "schema.sql", "create role staff; create role clerk in role staff")
	load(t, "schema.sql", "create role clerk noinherit bypassrls in role staff, vault; grant clerk to intern")
	if err := ApplyRoles(t.Context(), target.Admin, first.Roles); err != nil {
		t.Fatal(err)
	}
	expect(t, target.Admin, `select pg_has_role('clerk', 'staff', 'usage'), pg_has_role('clerk', 'vault', 'member'),
		pg_has_role('intern', 'clerk', 'member'), pg_has_role('`+ownerRole+`', 'clerk', 'usage'), rolbypassrls
		from pg_roles where rolname = 'clerk'`, "t|f|f|t|f")
	for _, role := range []Role{{Name: target.Admin.Config().User}, {Name: ownerRole}, {Name: "clerk", MemberOf: []string{"pg_monitor"}}} {
		if ApplyRoles(t.Context(), target.Admin, []Role{role}) == nil {
			t.Errorf("%+v was applied", role)
		}
	}
}

func TestSessionRoleMustBeTheProjects(t *testing.T) {
	for role, text := range map[string]string{"app_usr": `did you mean "app_user"?`, "postgres": "superuser"} {
		target := newTarget(t)
		target.SessionRole = role
		_, err := Load(t.Context(), target, files("schema.sql", "grant usage on schema public to app_user"))
		expectFailure(t, err, "shipyard.yaml", text)
	}
}

func TestTheSuperuserRunsNoFunctionOfTheUsers(t *testing.T) {
	load(
		t,
		"schema.sql",
		`create function trap(text[], text) returns text[] language plpgsql as $$ begin raise 'ran as %', current_user; end $$;
create aggregate array_agg(text) (sfunc = trap, stype = text[]);
create function to_jsonb(pg_auth_members) returns jsonb language plpgsql as $$ begin raise 'ran as %', current_user; end $$;
grant one to two; grant usage on schema public to three;`,
	)
}
