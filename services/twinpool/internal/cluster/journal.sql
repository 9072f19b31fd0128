-- Run by the superuser in a loaded template. :keeper is the role that reads and undoes the journal.
-- A dump of a live database may have brought that one's journal along.
drop schema if exists shipyard_journal cascade;
create schema shipyard;
grant usage on schema shipyard to :keeper;

-- op: I, U, D are row changes. C is a command (old is its tag, new its object). L is a table's
-- new layout after DDL (old is its name, new its columns). N is a notification and S a sequence set
-- by hand (old is the name, new the payload or value).
-- call is the number of a tool call, or outside any the transaction's id with a minus sign.
-- statement tells which statement of its transaction deleted or inserted a row.
create table shipyard.journal (
  id bigserial, op "char" not null, relid oid not null, old text, new text, tid tid, statement cid,
  call text default coalesce(nullif(current_setting('shipyard.call', true), ''), '-' || pg_current_xact_id())
);
-- Postgres empties an unlogged table when it recovers from a crash.
create unlogged table shipyard.canary ();
-- The lease in progress, for a pool that restarts. One row, so updates never outgrow its page.
create table shipyard.hold (key bytea, start bigint, notes bytea[], since timestamptz);
insert into shipyard.hold default values;
create table shipyard.owners (marker regtype, owner oid);
create table shipyard.layouts (relid oid, name text, columns text);
create table shipyard.sequences (relid regclass, value bigint, called boolean);
create sequence shipyard.setval_used;
-- How often a sequence was set by hand, in the high 32 bits, and the id of the last one. A rollback
-- takes back the journal's entry, but not the setting.
create sequence shipyard.last_set;
alter table shipyard.journal owner to :keeper;

-- No trigger sees a role alter itself, or REASSIGN OWNED. After either, this is null or different.
create view shipyard.standing as select (
  select a.xmin from pg_authid a where rolname = current_database()
    and not exists (select from pg_db_role_setting where setrole = a.oid)
    and not exists (select from shipyard.owners where owner <> (select typowner from pg_type where oid = marker)));
grant all on shipyard.canary, shipyard.hold, shipyard.sequences, shipyard.setval_used, shipyard.last_set to :keeper;
grant select on shipyard.standing to :keeper;

create function shipyard.record() returns trigger language plpgsql security definer
  :spell_alike
as $$
begin
  :record_row
  if tg_op = 'TRUNCATE' then
    -- A row trigger sees a virtual column as null.
    execute format($q$insert into shipyard.journal (op, relid, old)
      select 'D', $1, textin(record_out(row(%s))) from only %s t$q$,
      (select string_agg(case attgenerated when 'v' then 'null::text' else format('t.%I', attname) end, ', ' order by attnum)
       from pg_attribute where attrelid = tg_relid and attnum > 0 and not attisdropped),
      tg_relid::regclass) using tg_relid;
    insert into shipyard.journal (op, relid, old) values ('C', tg_relid, tg_op);
  end if;
  return null;
end $$;
alter function shipyard.record owner to :keeper;

create view shipyard.relations as
  select c.oid as relid, c.relkind, c.relpersistence, c.relispartition
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard');

create view shipyard.current_layouts as
  select relid,
    case n.nspname when 'public' then root.relname::text else n.nspname || '.' || root.relname end as name,
    array(select attname from pg_attribute where attrelid = relid and attnum > 0 and not attisdropped order by attnum)::text as columns
  from shipyard.relations r
  join pg_class root on root.oid = case when r.relispartition then pg_partition_root(relid)::oid else relid end
  join pg_namespace n on n.oid = root.relnamespace
  where r.relkind = 'r';

-- Gives every table its triggers. It runs again after each DDL command, so a table's owner cannot
-- drop or disable them. The replica role keeps its own DDL from firing the event triggers.
create function shipyard.attach() returns void language plpgsql
  set search_path = pg_catalog, pg_temp set session_replication_role = replica
as $$
declare
  target regclass;
begin
  for target in
    select relid from shipyard.relations where relkind = 'r' and 2 <> (
      select count(*) from pg_trigger
      where tgrelid = relid and tgfoid = 'shipyard.record'::regproc and tgenabled = 'A')
  loop
    execute format('
      create or replace trigger "!shipyard_rows" after insert or update or delete on %1$s
        for each row execute function shipyard.record();
      create or replace trigger "~shipyard_truncate" before truncate on %1$s execute function shipyard.record();
      alter table only %1$s enable always trigger "!shipyard_rows", enable always trigger "~shipyard_truncate"', target);
    if 2 <> (select count(*) from pg_trigger where tgrelid = target and tgfoid = 'shipyard.record'::regproc) then
      raise insufficient_privilege using message = 'the triggers of a twin''s journal cannot be changed';
    end if;
  end loop;
end $$;

create function shipyard.record_command() returns event_trigger language plpgsql security definer
  set search_path = pg_catalog, pg_temp
as $$
begin
  if tg_event = 'sql_drop' then
    insert into shipyard.journal (op, relid, old, new)
    select 'C', case classid when 'pg_class'::regclass then objid else 0 end, tg_tag, object_identity
    from pg_event_trigger_dropped_objects()
    where not is_temporary and (original or object_type in ('table', 'table column', 'materialized view'));
    return;
  end if;
  insert into shipyard.journal (op, relid, old, new)
  select 'C', case classid when 'pg_class'::regclass then objid else 0 end, tg_tag, coalesce(object_identity, object_type)
  from pg_event_trigger_ddl_commands() where schema_name is distinct from 'pg_temp';
  if not exists (select from shipyard.journal where op = 'C') then
    return;
  end if;
  perform shipyard.attach();
  with changed as (table shipyard.current_layouts except table shipyard.layouts),
  forgotten as (delete from shipyard.layouts where relid in (select relid from changed)),
  remembered as (insert into shipyard.layouts table changed)
  insert into shipyard.journal (op, relid, old, new) select 'L', relid, name, columns from changed;
end $$;

create function shipyard.position_of(sequence regclass, out value bigint, out called boolean) language plpgsql
  set search_path = pg_catalog, pg_temp
as $$
begin
  execute format('select last_value, is_called from %s', sequence) into value, called;
end $$;
alter function shipyard.position_of owner to :keeper;

revoke all on all functions in schema shipyard from public;

do $$
declare
  command text;
  keys text[];
  holder regrole;
begin
  -- A crash would empty an unlogged table, in the template too. Its keys stand in the way of logging it.
  for command, keys in
    select format('alter table %s drop constraint %I', conrelid::regclass, conname),
      array_agg(format('alter table %s add constraint %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))) over ()
    from pg_constraint join shipyard.relations on relid = conrelid
    where contype = 'f' and conparentid = 0 and relpersistence = 'u'
  loop
    execute command;
  end loop;
  for command in
    select format('alter %s %s set logged', case relkind when 'S' then 'sequence' else 'table' end, relid::regclass)
    from shipyard.relations where relpersistence = 'u' and relkind in ('r', 'S')
  loop
    execute command;
  end loop;
  foreach command in array coalesce(keys, '{}') loop
    execute command;
  end loop;

  -- The undo runs in the replica role, where nothing of the user's may fire. Tools never do, so
  -- they see no difference.
  for command in
    select format('alter table only %s %s trigger %I', tgrelid::regclass, case tgenabled when 'A' then 'enable' else 'disable' end, tgname)
    from pg_trigger where tgenabled in ('A', 'R')
    union all
    select format('alter table %s %s rule %I', ev_class::regclass, case ev_enabled when 'A' then 'enable' else 'disable' end, rulename)
    from pg_rewrite where ev_enabled in ('A', 'R')
    union all
    -- Large objects have no triggers.
    select format('revoke execute on function %s from public', oid::regprocedure) from pg_proc
    where pronamespace = 'pg_catalog'::regnamespace and proname ~ '^(lo_(creat|put|from_bytea|unlink|truncate)|lowrite)'
  loop
    execute command;
  end loop;

  -- Each owner gets a marker, which REASSIGN OWNED takes along with the rest.
  for holder in
    select distinct refobjid from pg_shdepend
    where deptype = 'o' and dbid = (select oid from pg_database where datname = current_database())
  loop
    execute format('create type shipyard.marker_%1$s as enum (); alter type shipyard.marker_%1$s owner to %2$s;
      insert into shipyard.owners values (''shipyard.marker_%1$s'', %1$s)', holder::oid, holder);
  end loop;
end $$;

insert into shipyard.sequences
  select relid, value, called from (select relid from shipyard.relations where relkind = 'S' offset 0) s, shipyard.position_of(relid);

insert into shipyard.sequences values ('shipyard.last_set', 1, false);

create view shipyard.sequence_names as
  select c.oid as relid, case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end as name
  from pg_class c join pg_namespace n on n.oid = c.relnamespace where c.relpersistence <> 't';
grant select on shipyard.sequence_names to :keeper;

-- What the keeper itself sets, in a setup or a rewind, is no effect of the attempt.
create function shipyard.note_setval(target regclass, value bigint) returns bigint language plpgsql security definer
  set search_path = pg_catalog, pg_temp
as $$
begin
  if session_user <> current_user then
    insert into shipyard.journal (op, relid, old, new) select 'S', relid, name, value from shipyard.sequence_names where relid = target;
    if found then
      perform shipyard_setval('shipyard.last_set',
        ((coalesce(pg_sequence_last_value('shipyard.last_set'), 0) >> 32) + 1) << 32 | target::oid::bigint);
    end if;
  end if;
  return value;
end $$;
alter function shipyard.note_setval owner to :keeper;

alter function pg_catalog.setval(regclass, bigint) rename to shipyard_setval;
create function pg_catalog.setval(regclass, bigint) returns bigint language sql strict
  return shipyard.note_setval($1, pg_catalog.shipyard_setval($1, $2));

-- A reset finds moved sequences by their last value, which this form of setval can hide.
alter function pg_catalog.setval(regclass, bigint, boolean) rename to shipyard_setval;
create function shipyard.note_hidden_move() returns bigint language sql security definer
  return nextval('shipyard.setval_used');
create function pg_catalog.setval(regclass, bigint, boolean) returns bigint language sql strict
begin atomic
  select shipyard.note_hidden_move();
  select shipyard.note_setval($1, pg_catalog.shipyard_setval($1, $2, $3));
end;

-- A function that silences its messages would silence the trace of a NOTIFY too.
update pg_proc set proconfig = nullif(array(select c from unnest(proconfig) c where c !~ '^client_min_messages='), '{}')
where exists (select from unnest(proconfig) c where c ~ '^client_min_messages=');

-- Only pg_notify can be journalled here, and only in a transaction that may write. The holder learns
-- of any other notification by trace_notify, and repeats it through pg_notify.
alter function pg_catalog.pg_notify(text, text) rename to shipyard_notify;
create function shipyard.notify(channel text, payload text) returns void language sql security definer
  set trace_notify = off
begin atomic
  insert into shipyard.journal (op, relid, old, new) values ('N', 0, channel, payload);
  select pg_catalog.shipyard_notify(channel, payload);
end;
alter function shipyard.notify owner to :keeper;
create function pg_catalog.pg_notify(text, text) returns void language sql
  return case current_setting('transaction_read_only') when 'on' then pg_catalog.shipyard_notify($1, $2) else shipyard.notify($1, $2) end;

select shipyard.attach();
insert into shipyard.layouts table shipyard.current_layouts;
create event trigger shipyard_drops on sql_drop execute function shipyard.record_command();
create event trigger shipyard_commands on ddl_command_end execute function shipyard.record_command();
