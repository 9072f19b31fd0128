-- Functions that exist only while a database loads. They run on the owner's connection, and so
-- inside whatever transaction the user's file has open. The user's SQL can call them too: each
-- SECURITY DEFINER one must be safe with any arguments.

-- The pg_ prefix keeps the schema out of migrations that loop over all of the user's.
set local allow_system_table_mods = on;
set local search_path = pg_catalog;
create schema pg_shipyard_load;
grant usage on schema pg_shipyard_load to public;

create table pg_shipyard_load.allowed_extensions (name text primary key);

create function pg_shipyard_load.set_config(setting text, value text, is_local bool) returns text
language sql security definer set search_path = pg_catalog, pg_temp
as $$ select set_config('session_replication_role', value, is_local) $$;

create function pg_shipyard_load.switch_triggers(target regclass, action text) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not (select pg_has_role(session_user, relowner, 'usage') from pg_class where oid = target) then
    raise insufficient_privilege using message = format('must be owner of table %s', target);
  end if;
  execute format('alter table %s %s trigger all', target, case action when 'disable' then 'disable' else 'enable' end);
end $$;

create function pg_shipyard_load.create_wrapper(wrapper name) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if not exists (select from pg_foreign_data_wrapper where fdwname = wrapper) then
    execute format('create foreign data wrapper %I', wrapper);
  end if;
  execute format('alter foreign data wrapper %I no handler no validator', wrapper);
  execute format('grant usage on foreign data wrapper %I to public', wrapper);
end $$;

create function pg_shipyard_load.install_extension(wanted name, target name) returns void
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  control record;
  item record;
begin
  if exists (select from pg_extension where extname = wanted) then
    return;
  end if;
  select v.* into control from pg_available_extensions e join pg_available_extension_versions v using (name)
  where e.name = wanted and v.version = e.default_version
    and (v.trusted or e.name in (select name from pg_shipyard_load.allowed_extensions));
  if not found then
    raise insufficient_privilege using message = format('extension "%s" is missing, or not allowed on a twin', wanted);
  end if;
  perform pg_shipyard_load.install_extension(required, target) from unnest(control.requires) required;
  execute format('create extension %I', wanted) || case when control.schema is null then format(' schema %I', target) else '' end;

  -- As with a trusted extension, the owner may drop it but does not own its members.
  update pg_extension set extowner = (select oid from pg_roles where rolname = session_user) where extname = wanted;
  for item in select unnest(extconfig)::regclass as name from pg_extension where extname = wanted loop
    execute format('grant select, insert, update, delete on %s to %I', item.name, session_user);
  end loop;

  perform pg_shipyard_load.create_wrapper(fdwname) from pg_foreign_data_wrapper;
  for item in
    select p.oid::regproc as id, p.pronamespace::regnamespace as schema, p.proname
    from pg_proc p where p.probin = '$libdir/dblink'
  loop
    execute format('create or replace function %s.%I(%s) returns %s language plpgsql as %L',
      item.schema, item.proname, pg_get_function_arguments(item.id), pg_get_function_result(item.id),
      'begin raise fdw_error using message = ''dblink is switched off on a twin, which never reaches another server''; end');
    execute format('grant execute on function %s to public', item.id::regprocedure);
  end loop;
end $$;

-- The rest has only its caller's rights.

create function pg_shipyard_load.create_extension(wanted text, target text) returns void language sql
as $$ select pg_shipyard_load.install_extension(wanted::name, coalesce(nullif(target, ''), current_schema(), 'public')::name) $$;

create function pg_shipyard_load.skip() returns void language plpgsql as $$ begin end $$;

create function pg_shipyard_load.refuse(state text, reason text) returns void language plpgsql
as $$ begin raise using errcode = state, message = reason; end $$;

create function pg_shipyard_load.attempt(statement text, ignored text[]) returns void language plpgsql as $$
begin
  execute statement;
exception when others then
  if sqlstate <> all (ignored) then
    raise;
  end if;
end $$;

-- Only a superuser may give an object to a role that could not have created it. The new owner
-- keeps USAGE, without which its foreign keys and views would stop working.
create function pg_shipyard_load.change_owner(statement text, new_owner name, named_schema name) returns void
language plpgsql as $$
declare
  lent oid[] := array(
    select oid from pg_namespace
    where (nspname = named_schema or named_schema = '' and nspname = any (current_schemas(false)))
      and pg_has_role(nspowner, 'usage') and not has_schema_privilege(new_owner, oid, 'create'));
  place regnamespace;
begin
  if statement ~* '^alter\s+(schema|server|large)\s' then
    lent := '{}';
  end if;
  foreach place in array lent loop
    execute format('grant usage, create on schema %s to %I', place, new_owner);
  end loop;
  execute statement;
  foreach place in array lent loop
    execute format('revoke create on schema %s from %I', place, new_owner);
  end loop;
end $$;

-- DO blocks. Their state is in settings, which roll back with a caught exception.

create function pg_shipyard_load.begin_block(visible text, translations text) returns void language plpgsql as $$
begin
  perform set_config('shipyard_load.reached', '{}', false), set_config('shipyard_load.visible', visible, false),
    set_config('shipyard_load.translations', translations, false);
end $$;

create function pg_shipyard_load.reach(effect int, created text) returns void language plpgsql as $$
begin
  perform set_config('shipyard_load.reached', (current_setting('shipyard_load.reached')::int[] || effect)::text, false),
    set_config('shipyard_load.visible', (current_setting('shipyard_load.visible')::text[] || created)::text, false);
end $$;

create view pg_shipyard_load.pg_roles as select * from pg_roles
where rolname = any (current_setting('shipyard_load.visible')::name[]) or rolname ~ '^(pg|shipyard)_';
create view pg_shipyard_load.pg_authid as select * from pg_shipyard_load.pg_roles;
create view pg_shipyard_load.pg_user as select rolname as usename, oid as usesysid, rolsuper as usesuper from pg_shipyard_load.pg_roles;

-- WHEN OTHERS does not catch assert_failure, so the request always reaches the loader.
create function pg_shipyard_load.translate(statement text) returns text language plpgsql as $$
declare
  known text;
begin
  if statement !~* ('^\s*((create|alter|drop|comment\s+on)\s+(role|user|group|extension|database|publication|event)\M'
      '|(re)?set\s|alter\s.*\s(owner\s+to|trigger\s+all)\M|(grant|revoke)\s(?!.*\son\s)'
      '|(grant|revoke|alter\s+default|create\s+policy)\s.*\m(on\s+database|postgres)\M)') then
    return statement;
  end if;
  known := current_setting('shipyard_load.translations')::jsonb ->> statement;
  if known is null then
    raise assert_failure using message = 'shipyard: untranslated', detail = statement;
  end if;
  return known;
end $$;

-- After the files.

create view pg_shipyard_load.user_schemas as
select oid, oid::regnamespace as name from pg_namespace where nspname !~ '^pg_' and pg_has_role(nspowner, 'usage');

create view pg_shipyard_load.user_relations as
select oid, oid::regclass as name, relkind, relispopulated from pg_class
where relnamespace in (select oid from pg_shipyard_load.user_schemas)
  and relkind in ('r', 'p', 'v', 'm', 'f', 'S') and pg_has_role(relowner, 'usage');

grant select on pg_shipyard_load.pg_roles, pg_shipyard_load.pg_authid, pg_shipyard_load.pg_user,
  pg_shipyard_load.user_schemas, pg_shipyard_load.user_relations to public;

create function pg_shipyard_load.restore_rights() returns void language plpgsql set search_path = pg_catalog as $$
declare
  object text;
begin
  for object in
    select 'schema ' || name from pg_shipyard_load.user_schemas
    where not (has_schema_privilege(oid, 'usage') and has_schema_privilege(oid, 'create'))
    union all
    select name::text from pg_shipyard_load.user_relations
    where exists (
      select from unnest(case relkind when 'S' then '{select,update}' else '{select,insert,update,delete,truncate,references,trigger}' end::text[]) p
      where not has_table_privilege(oid, p))
    union all
    select 'routine ' || oid::regprocedure from pg_proc
    where proacl is not null and pg_has_role(proowner, 'usage') and not has_function_privilege(oid, 'execute')
  loop
    execute format('grant all on %s to current_user', object);
  end loop;
end $$;

create function pg_shipyard_load.grant_everywhere(grantee name, on_tables text, on_sequences text) returns void
language plpgsql set search_path = pg_catalog as $$
declare
  item record;
begin
  for item in select name from pg_shipyard_load.user_schemas loop
    execute format('grant usage on schema %s to %I', item.name, grantee);
  end loop;
  for item in select name, relkind from pg_shipyard_load.user_relations loop
    execute format('grant %s on %s to %I', case item.relkind when 'S' then on_sequences else on_tables end, item.name, grantee);
  end loop;
end $$;

create function pg_shipyard_load.check_reserved_schema() returns void language sql as $$
  select pg_shipyard_load.refuse('42939', 'the files create a schema called "shipyard", a name that twins keep for their journal')
  from pg_shipyard_load.user_schemas where name::text = 'shipyard'
$$;

-- Moves a sequence past the values of a column that it fills. It never moves one back.
create function pg_shipyard_load.advance_sequence(counter regclass, target regclass, filled name) returns void
language plpgsql set search_path = pg_catalog as $$
declare
  s pg_sequence := (select q from pg_sequence q where seqrelid = counter);
  furthest numeric;
  upcoming numeric;
begin
  if not exists (
    select from pg_attribute a join pg_type t on t.oid = a.atttypid
    where attrelid = target and attname = filled
      and array[t.oid, t.typbasetype] && '{int2,int4,int8,numeric}'::regtype[]::oid[]) then
    return;
  end if;
  execute format('select %s(%I) from %s where %2$I between $1 and $2',
    case when s.seqincrement > 0 then 'max' else 'min' end, filled, target) into furthest using s.seqmin, s.seqmax;
  execute format('select last_value::numeric + is_called::int * $1 from %s', counter) into upcoming using s.seqincrement;
  if (furthest - upcoming) * s.seqincrement >= 0 then
    perform setval(counter, furthest::bigint);
  end if;
end $$;

create function pg_shipyard_load.advance_sequences() returns void
language sql set search_path = pg_catalog set enable_nestloop = off set jit = off as $$
  with filled as materialized (
    select objid as counter, refobjid as target, refobjsubid as number from pg_depend
    where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
    union
    select d.refobjid, f.adrelid, f.adnum from pg_attrdef f
    join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = f.oid and d.refclassid = 'pg_class'::regclass
    where pg_get_expr(f.adbin, f.adrelid) ~ '^nextval\(''[^'']*''::regclass\)$')
  select pg_shipyard_load.advance_sequence(s.oid, t.oid, a.attname) from filled
  join pg_shipyard_load.user_relations s on s.oid = counter and s.relkind = 'S'
  join pg_shipyard_load.user_relations t on t.oid = target and t.relkind in ('r', 'p')
  join pg_attribute a on a.attrelid = target and a.attnum = number
$$;

-- A view may read another, so go round until none more can be filled. One that reads a foreign
-- table never can.
create function pg_shipyard_load.populate_views() returns void language plpgsql as $$
declare
  target regclass;
  progress bool := true;
begin
  while progress loop
    progress := false;
    for target in select name from pg_shipyard_load.user_relations where not relispopulated order by oid loop
      begin
        execute format('refresh materialized view %s', target);
        progress := true;
      exception
        when object_not_in_prerequisite_state or fdw_error then null;
        when others then
          raise using errcode = sqlstate, message = format('materialized view %s cannot be filled: %s', target, sqlerrm);
      end;
    end loop;
  end loop;
end $$;
