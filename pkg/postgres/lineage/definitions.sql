with relations as (
  select c.oid, c.relname, c.relkind from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
  where c.relkind in ('r', 'p', 'v', 'm', 'f') and n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard')
), columns as (
  select r.*, attname, attnum, attgenerated from relations r join pg_catalog.pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
)
select relname::text, format('select %I', attname), json_build_array(attname) from columns where attname = any($1::name[])
union all
select relname, format('select %s as generated from %I', pg_get_expr(adbin, adrelid), relname), json_build_array(attname)
from columns join pg_catalog.pg_attrdef on adrelid = columns.oid and adnum = attnum where attgenerated <> ''
union all
select relname, pg_get_viewdef(oid), json_agg(attname order by attnum) from columns where relkind in ('v', 'm') group by oid, relname
union all
select case when prorettype not in ('trigger'::regtype, 'void'::regtype) then proname || '()' end,
       case prosrc when '' then pg_get_functiondef(p.oid) else prosrc end, 'null'
from pg_catalog.pg_proc p join pg_catalog.pg_namespace n on n.oid = pronamespace
where n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard') and prokind <> 'a'
  and not exists (select from pg_catalog.pg_depend where classid = 'pg_catalog.pg_proc'::regclass and objid = p.oid and deptype = 'e')
