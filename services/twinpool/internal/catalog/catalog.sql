with recursive
named as (
  select c.oid, c.relkind, c.relispartition,
         case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end as name,
         format('%I.%I', n.nspname, c.relname) as sql_name
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where c.relkind in ('r', 'p', 'v', 'm', 'f')
    and n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard')
),
lineage as (
  select inhrelid as child, inhparent as parent, 1 as depth from pg_inherits
  union all
  select l.child, i.inhparent, l.depth + 1 from lineage l join pg_inherits i on i.inhrelid = l.parent
),
ancestors as (
  select child, json_agg(name order by depth) as names
  from lineage join named on named.oid = parent group by child
),
base_types as (
  select oid, oid as base from pg_type where typtype <> 'd'
  union all
  select t.oid, b.base from pg_type t join base_types b on t.typbasetype = b.oid
),
sequences as (
  select distinct on (relid, number) relid, number, format('%I.%I', n.nspname, s.relname) as name
  from (
    select refobjid as relid, refobjsubid as number, objid as sequence from pg_depend
    where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
    union all
    select ad.adrelid, ad.adnum, d.refobjid from pg_attrdef ad
    join pg_depend d on d.classid = 'pg_attrdef'::regclass and d.objid = ad.oid and d.refclassid = 'pg_class'::regclass
  ) uses
  join pg_class s on s.oid = sequence and s.relkind = 'S'
  join pg_namespace n on n.oid = s.relnamespace
),
columns as (
  select a.attrelid, json_agg(json_build_object(
    'name', a.attname,
    'number', a.attnum,
    'sql_type', format_type(t.oid, -1),
    'not_null', a.attnotnull,
    'has_parts', t.typcategory = 'C' or t.typname in ('xml', 'hstore'),
    'generated', a.attgenerated <> '',
    'virtual_expression', case a.attgenerated when 'v' then
      (select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = a.attrelid and adnum = a.attnum) end,
    'sequence', s.name,
    'kind', 'COLUMN_KIND_' || case
      when t.typname in ('int2', 'int4', 'int8', 'float4', 'float8', 'numeric', 'money') then 'NUMBER'
      when t.typname in ('json', 'jsonb') then 'JSON'
      when t.typname = 'date' then 'DATE'
      when t.typname in ('timestamp', 'timestamptz') then 'TIMESTAMP'
      when t.typcategory = 'B' then 'BOOLEAN'
      when t.typcategory = 'S' then 'TEXT'
      when t.typcategory = 'A' then 'ARRAY'
      else 'OTHER' end
  ) order by a.attnum) as list
  from pg_attribute a
  join named on named.oid = a.attrelid
  join base_types b on b.oid = a.atttypid
  join pg_type t on t.oid = b.base
  left join sequences s on s.relid = a.attrelid and s.number = a.attnum
  where a.attnum > 0 and not a.attisdropped
  group by a.attrelid
),
keys as (
  select k.conrelid, k.contype, k.conname, target.name as target,
    (select json_agg(attname order by place) from unnest(k.conkey) with ordinality u(number, place)
     join pg_attribute on attrelid = k.conrelid and attnum = number) as own,
    (select json_agg(attname order by place) from unnest(k.confkey) with ordinality u(number, place)
     join pg_attribute on attrelid = k.confrelid and attnum = number) as referenced
  from pg_constraint k
  join named on named.oid = k.conrelid
  left join named target on target.oid = k.confrelid
  where k.contype in ('p', 'f') and target.relispartition is not true
),
foreign_keys as (
  select conrelid, json_agg(json_build_object('columns', own, 'table', target, 'referenced_columns', referenced) order by conname) as list
  from keys where contype = 'f' group by conrelid
)
select json_build_object('tables', json_agg(json_build_object(
  'name', t.name,
  'sql_name', t.sql_name,
  'oid', t.oid::bigint,
  'kind', 'TABLE_KIND_' || case t.relkind when 'm' then 'MATERIALIZED_VIEW' when 'v' then 'VIEW' when 'f' then 'VIEW' else 'TABLE' end,
  'partition', t.relispartition,
  'sorted', t.relkind = 'v' and pg_get_viewdef(t.oid) ~ 'ORDER BY',
  'ancestors', ancestors.names,
  'columns', columns.list,
  'primary_key', pk.own,
  'foreign_keys', foreign_keys.list
) order by t.name),
  'aggregates', array(select distinct proname from pg_proc where prokind = 'a'),
  'volatile_functions', array(select distinct proname from pg_proc where provolatile = 'v'))::text
from named t
left join ancestors on ancestors.child = t.oid
left join columns on columns.attrelid = t.oid
left join keys pk on pk.conrelid = t.oid and pk.contype = 'p'
left join foreign_keys on foreign_keys.conrelid = t.oid
