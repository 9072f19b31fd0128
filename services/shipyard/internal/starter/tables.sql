-- The tables that matter most are those that others point at. One whose policies bind its owner
-- comes last, since they may need settings that the starter project does not have.
select
  case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end,
  format('%I.%I', n.nspname, c.relname),
  array(
    select quote_ident(attname) from pg_catalog.pg_attribute
    where attrelid = c.oid and attnum > 0 and not attisdropped and attrelid || '.' || attnum <> all ($2::text[]) order by attnum),
  (select case when bool_and(type is not null) then json_agg(json_build_object('Name', attname, 'SQLName', quote_ident(attname), 'Type', type) order by attnum) end
   from (
     select attname, attnum, case
       when atttypid in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) then 'integer'
       when atttypid in ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype) then 'string'
       when atttypid = 'uuid'::regtype then 'uuid' end as type
     from pg_catalog.pg_constraint k join pg_catalog.pg_attribute on attrelid = k.conrelid and attnum = any(k.conkey)
     where k.conrelid = c.oid and k.contype = 'p') key)
from pg_catalog.pg_class c
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
left join (select confrelid, count(*) as references_to_it from pg_catalog.pg_constraint where contype = 'f' group by 1) f on f.confrelid = c.oid
where c.relkind in ('r', 'p') and not c.relispartition and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
  and n.nspname <> all ($3::text[])
  and c.relname !~* '^(schema_migrations|goose_db_version|flyway_schema_history|_prisma_migrations|ar_internal_metadata)$'
  and not exists (select from pg_catalog.pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
order by c.relforcerowsecurity, references_to_it desc nulls last, 1
limit $1
