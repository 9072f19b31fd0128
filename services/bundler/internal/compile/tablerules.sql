-- What a new row of one table must satisfy.
select json_build_object(
  'Columns', (
    select json_object_agg(attname, json_build_object(
      'Type', format_type(atttypid, atttypmod),
      'NotNull', attnotnull,
      'Required', (attnotnull or t.typnotnull) and not atthasdef and t.typdefault is null and attidentity = '',
      'Default', case when attidentity <> '' then '1' when attgenerated = '' then coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(t.typdefaultbin, 0)) end,
      'Size', greatest(atttypmod, t.typtypmod),
      'Labels', array(select enumlabel from pg_enum where enumtypid in (t.oid, t.typbasetype) order by enumsortorder),
      'Domain', (select string_agg(pg_get_constraintdef(oid), ' ') from pg_constraint where contypid = t.oid),
      'Unique', exists (
        select from pg_index i where indrelid = attrelid and (indisunique or indisexclusion) and (attnum = any (indkey) or exists (
          select from pg_depend where classid = 'pg_class'::regclass and objid = indexrelid and refobjid = attrelid
            and refobjsubid = attnum and indexprs is not null)))))
    from pg_attribute join pg_type t on t.oid = atttypid left join pg_attrdef on adrelid = attrelid and adnum = attnum
    where attrelid = $1::regclass and attnum > 0 and not attisdropped),
  'Checks', (
    select json_agg(c order by "Name") from (
      select conname::text as "Name", pg_get_expr(conbin, conrelid) as "SQL",
        array(select attname from pg_attribute where attrelid = conrelid and attnum = any (conkey) order by attnum) as "Columns"
      from pg_constraint where conrelid = $1::regclass and contype = 'c'
      union all
      select 'of its partitions', string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' or ' order by inhrelid),
        array(select attname from pg_attribute where attrelid = partrelid and attnum = any (partattrs) order by attnum)
      from pg_partitioned_table join pg_inherits on inhparent = partrelid
      where partrelid = $1::regclass and partexprs is null group by 3) c),
  'Triggers', (
    select string_agg(prosrc, ' ; ') from pg_trigger join pg_proc p on p.oid = tgfoid
    where tgrelid = $1::regclass and tgtype & 7 = 7 and tgenabled <> 'D'))
