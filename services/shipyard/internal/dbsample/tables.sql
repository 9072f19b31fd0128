-- Each table as JSON. A partition counts as its whole table.
select json_build_object(
  'id', c.oid::bigint,
  'name', case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end,
  'sql', format('%I.%I', n.nspname, c.relname),
  'source', format('%s%I.%I', case c.relkind when 'r' then 'only ' end, n.nspname, c.relname),
  'order', (select array(select attname from unnest(conkey) k join pg_attribute on attrelid = c.oid and attnum = k)
            from pg_constraint where conrelid = c.oid and contype = 'p'),
  'columns', (
    select json_agg(json_build_object(
      'name', a.attname, 'type', b.typname, 'category', b.typcategory, 'element', e.typcategory, 'notNull', a.attnotnull or t.typnotnull,
      'generated', a.attgenerated <> '',
      'length', case when b.typcategory = 'S' then greatest(a.atttypmod, t.typtypmod, 4) - 4 end,
      'label', (select enumlabel from pg_enum where enumtypid = b.oid order by enumsortorder limit 1),
      'unique', exists (
        select from pg_index i where indrelid = c.oid and indisunique and (a.attnum = any (indkey) or indexprs is not null and exists (
          select from pg_depend where classid = 'pg_class'::regclass and objid = i.indexrelid and refobjid = c.oid and refobjsubid = a.attnum))),
      'rules', (select string_agg(pg_get_constraintdef(oid), ' ') from pg_constraint
                where contype = 'c' and (conrelid = c.oid and a.attnum = any (conkey) or contypid = t.oid))
    ) order by a.attnum)
    from pg_attribute a
    join pg_type t on t.oid = a.atttypid
    join pg_type b on b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
    left join pg_type e on e.oid = b.typelem
    where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped),
  'checks', (select json_object_agg(conname, pg_get_expr(conbin, conrelid)) from pg_constraint
             where conrelid = c.oid and contype = 'c'),
  'keys', (
    select json_agg(json_build_object(
      'parentID', coalesce(pg_partition_root(confrelid)::oid, confrelid)::bigint,
      'columns', array(select attname from unnest(conkey) with ordinality k (num, place)
                       join pg_attribute on attrelid = conrelid and attnum = num order by place),
      'referenced', array(select attname from unnest(confkey) with ordinality k (num, place)
                          join pg_attribute on attrelid = confrelid and attnum = num order by place)
    ) order by conname)
    from pg_constraint
    where contype = 'f' and conparentid = 0 and conrelid in (select c.oid union select relid from pg_partition_tree(c.oid)))
)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where c.relkind in ('r', 'p') and not c.relispartition and n.nspname !~ '^pg_' and n.nspname not in ('information_schema', 'shipyard_journal')
order by n.nspname, c.relname
