
-- No trigger sees REASSIGN OWNED or ALTER ROLE, so they are known by what they leave behind.
set session_replication_role = replica;
create view shipyard.login as select sha256(rolpassword::bytea) as password from pg_authid where rolname = current_database();
create table shipyard.first_login as select null::bytea as password;
grant select on shipyard.login to :keeper;
grant update on shipyard.first_login to :keeper;

-- A tool can act as the slot's role or as one of the project's, and each may alter itself.
create view shipyard.role_commands (tag, object) as
  select 'REASSIGN OWNED', pg_get_userbyid(owner)::text from shipyard.owners
  where owner <> (select typowner from pg_type where oid = marker)
  union all
  select 'ALTER ROLE', rolname::text from pg_authid a
  where rolname = current_database()
    and (sha256(rolpassword::bytea) is distinct from (table shipyard.first_login) or exists (select from pg_db_role_setting where setrole = a.oid));
do $$
declare
  roles oid[] := array(
    select roleid from pg_auth_members where member = (select oid from pg_roles where rolname = current_database() || '_owner'));
begin
  if roles <> '{}' then
    execute format($q$create or replace view shipyard.role_commands as %s union all
      select 'ALTER ROLE', rolname::text from pg_authid a
      where oid = any (%L) and (rolpassword is not null or exists (select from pg_db_role_setting where setrole = a.oid))$q$,
      rtrim(pg_get_viewdef('shipyard.role_commands'), ';'), roles);
  end if;
end $$;
grant select on shipyard.role_commands to :keeper;
reset session_replication_role;
