-- Run by the superuser once the journal is installed. The keeper bypasses row-level security, but a view or
-- a security-definer function reads as its owner, who may not. So each table's policies let the keeper's
-- sessions read every row, whatever role they act as.

set session_replication_role = replica; -- The journal must not record these commands.

-- A session's user never changes, so this may be immutable. The planner then drops it from a tool's plans.
create function shipyard.sees_every_row() returns boolean language sql immutable parallel safe
  return session_user = ':keeper';

create function shipyard.widen_policies() returns void language plpgsql
  set search_path = pg_catalog, pg_temp set timezone = 'UTC' set session_replication_role = replica
as $$
declare
  command text;
begin
  for command in
    select format('create policy "!shipyard" on %s for select using (shipyard.sees_every_row())', c.oid::regclass)
    from pg_class c
    where relrowsecurity and not exists (select from pg_policy where polrelid = c.oid and polname = '!shipyard')
    union all
    -- The comment keeps the policy's own text, which is compared with the live database's.
    select format('alter policy %1$I on %2$s using (shipyard.sees_every_row() or (%3$s)); comment on policy %1$I on %2$s is %3$L',
      polname, polrelid::regclass, qual)
    from pg_policy, pg_get_expr(polqual, polrelid) qual
    where not polpermissive and polcmd in ('r', '*') and qual !~ 'shipyard\.sees_every_row'
  loop
    execute command;
  end loop;
end $$;

create function shipyard.widen_new_policies() returns event_trigger language plpgsql security definer
  set search_path = pg_catalog, pg_temp
as $$ begin perform shipyard.widen_policies(); end $$;

revoke all on function shipyard.widen_policies, shipyard.widen_new_policies from public;
select shipyard.widen_policies();
create event trigger shipyard_policies on ddl_command_end when tag in ('ALTER TABLE', 'CREATE POLICY', 'ALTER POLICY', 'DROP POLICY')
  execute function shipyard.widen_new_policies();
reset session_replication_role;
