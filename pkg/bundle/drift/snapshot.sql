-- A twin has a policy of its own on each table, and keeps the text of one that it has widened as its comment.
with tables as (
  select c.oid, c.relrowsecurity, c.relforcerowsecurity,
         'table ' || case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end as name
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where c.relname = any($1::name[]) and c.relkind in ('r', 'p', 'v', 'm', 'f')
    and n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard', 'shipyard_journal')
), functions as not materialized (
  -- A function that a twin has guarded against ties begins with the digest of its own body.
  select oid, proname, pronamespace, proargtypes,
    coalesce(substring(prosrc from '^/\*shipyard ([0-9a-f]{8})\*/'), left(encode(sha256(convert_to(prosrc, 'UTF8')), 'hex'), 8)) as digest
  from pg_proc
)
select name, 'column ' || attname, format_type(atttypid, atttypmod) || case when attnotnull then ' not null' else '' end
  || coalesce(' default ' || (select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = attrelid and adnum = attnum), '')
from tables join pg_attribute on attrelid = tables.oid and attnum > 0 and not attisdropped
union all
select name, 'constraint ' || pg_get_constraintdef(k.oid), 'present'
from tables join pg_constraint k on conrelid = tables.oid and contype in ('c', 'f', 'p', 'u', 'x') and conparentid = 0
union all
select name, 'unique index ' || substring(pg_get_indexdef(indexrelid) from ' USING (.*)'), 'present'
from tables join pg_index on indrelid = tables.oid and indisunique
where not exists (select from pg_constraint where conrelid = indrelid and conindid = indexrelid)
union all
select name, 'trigger ' || tgname, format('type %s, body %s', tgtype, digest)
from tables join pg_trigger on tgrelid = tables.oid and not tgisinternal and tgenabled in ('O', 'A')
join functions p on p.oid = tgfoid and p.pronamespace::regnamespace::text not in ('shipyard', 'shipyard_journal')
union all
select name, 'row-level security', case when relforcerowsecurity then 'forced' else 'on' end from tables where relrowsecurity
union all
select name, 'policy ' || polname, concat_ws(' ', polcmd::text,
  case when qual ~ 'shipyard\.sees_every_row' then obj_description(p.oid, 'pg_policy') else qual end, pg_get_expr(polwithcheck, polrelid))
from tables join pg_policy p on polrelid = tables.oid and polname <> '!shipyard', pg_get_expr(polqual, polrelid) qual
union all
select 'function ' || proname, format('body for (%s)', oidvectortypes(proargtypes)), digest
from functions p
where proname = any($1::name[]) and pronamespace::regnamespace::text not in ('pg_catalog', 'information_schema', 'shipyard', 'shipyard_journal')
  and not exists (select from pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and deptype = 'e')
