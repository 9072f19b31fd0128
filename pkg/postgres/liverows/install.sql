-- Shipyard's journal. It shows the rows that Shipyard's own transactions write, so that they can be
-- previewed and undone. Run this as the owner of the tables, and again after a migration adds some.
-- It needs no superuser. shipyard journal uninstall prints the way back.
create schema if not exists shipyard_journal;

-- A transaction takes its entries out again before it commits, so the table stays empty.
-- Each entry points to the one before. No call scans the table, so none conflicts with another here.
create unlogged table if not exists shipyard_journal.entries (
  op "char" not null, relid oid not null, old text, new text, tid tid, statement cid,
  previous tid default nullif(current_setting('shipyard.journal_end', true), '')::tid,
  xact xid8 default pg_current_xact_id()
);

create or replace function shipyard_journal.record() returns trigger language plpgsql security definer
  :spell_alike
as $$
declare
  size bigint := coalesce(nullif(current_setting('shipyard.journal_size', true), ''), '0');
  noted text;
begin
  if size > :most_bytes then
    return null;
  end if;
  :record_row
  return null;
end $$;

-- Removes and returns the entries of the caller's own transaction, the latest first.
create or replace function shipyard_journal.take()
  returns table (op "char", relid oid, old text, new text, statement cid) language plpgsql security definer
  set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_tidscan = on
as $$
declare
  place tid := nullif(current_setting('shipyard.journal_end', true), '');
  noted text;
begin
  while place is not null loop
    delete from shipyard_journal.entries e where e.ctid = place and e.xact = pg_current_xact_id()
      returning e.op, e.relid, e.old, e.new, e.statement, e.previous into op, relid, old, new, statement, place;
    exit when not found;
    return next;
  end loop;
  noted := set_config('shipyard.journal_end', '', true) || set_config('shipyard.journal_size', '', true);
end $$;

-- Spells a row as an entry does.
create or replace function shipyard_journal.image(r record) returns text language plpgsql stable
  :spell_alike
as $$ begin return textin(record_out(r)); end $$;

-- The role that Shipyard logs in as can read whole rows that its transactions write. No other role can.
revoke all on all functions in schema shipyard_journal from public;
grant usage on schema shipyard_journal to :role;
grant execute on function shipyard_journal.take, shipyard_journal.image to :role;

-- Any other transaction only tests the trigger's condition. A partitioned table passes its trigger on to
-- its partitions. Adding one waits for the table's writers, and gives up after five seconds.
do $$
declare
  wanted regclass[] := :tables;
  target record;
begin
  perform set_config('lock_timeout', '5s', true);
  for target in
    select c.oid::regclass as name, pg_has_role(c.relowner, 'usage') as owned
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p') and not c.relispartition and (wanted is null or c.oid = any(wanted::oid[]))
      and n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard', 'shipyard_journal')
      and not exists (select from pg_trigger where tgrelid = c.oid and tgname = '!shipyard_journal' and tgenabled = 'A')
    order by c.oid
  loop
    if not target.owned then
      raise warning 'the journal does not cover %, which another role owns', target.name;
      continue;
    end if;
    execute format($trigger$
      create or replace trigger "!shipyard_journal" after insert or update or delete on %1$s for each row
        when (current_setting('shipyard.journal', true) = 'on') execute function shipyard_journal.record();
      alter table %1$s enable always trigger "!shipyard_journal"$trigger$, target.name);
  end loop;
end $$;
