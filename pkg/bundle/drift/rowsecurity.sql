-- Each table with row-level security that the names in $1 lead to, and whether it holds for role $2. A view
-- or a security-definer function reads as its owner. An empty role is the current one.
with recursive own as (
  select array_agg(oid) as schemas from pg_namespace
  where nspname !~ '^pg_' and nspname not in ('information_schema', 'shipyard')
), objects as not materialized (
  select 'pg_class'::regclass as class, oid, relname as name from pg_class
  where relkind in ('r', 'p', 'v') and relnamespace = any((table own)::oid[])
  union all
  select 'pg_proc'::regclass, oid, proname from pg_proc where pronamespace = any((table own)::oid[])
), reached (start, class, oid, invoker, reader) as (
  select o.name, o.class, o.oid, r.oid, r.oid
  from objects o, pg_roles r
  where o.name = any($1::name[]) and r.rolname = coalesce(nullif($2::text, ''), current_user::text)
  union
  select start, next.* from reached, lateral (
    select d.refclassid::regclass, d.refobjid, invoker,
      case when exists (select from pg_options_to_table(v.reloptions)
                        where case when option_name = 'security_invoker' then option_value::bool end)
           then invoker else v.relowner end
    from pg_class v join pg_rewrite w on w.ev_class = v.oid
    join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = w.oid and d.refobjid <> v.oid
    where class = 'pg_class'::regclass and v.oid = reached.oid and v.relkind = 'v'
    union all
    select o.class, o.oid, runner, runner
    from (select distinct case when prosecdef then proowner else invoker end as runner, word::name
          from pg_proc, coalesce(pg_get_function_sqlbody(oid), prosrc) body,
            regexp_split_to_table(body || ' ' || lower(body), '\W+') word
          where reached.class = 'pg_proc'::regclass and oid = reached.oid) f,
      lateral (select * from objects where name = word offset 0) o -- The offset keeps it to a look-up by index.
  ) next
)
select 'table ' || case n.nspname when 'public' then '' else n.nspname || '.' end || t.relname
    || case when start = t.relname then '' else ' through ' || start end,
  bool_and(not (r.rolsuper or r.rolbypassrls) and (t.relforcerowsecurity or not pg_has_role(r.oid, t.relowner, 'usage')))
from reached join pg_class t on class = 'pg_class'::regclass and t.oid = reached.oid and t.relrowsecurity
join pg_namespace n on n.oid = t.relnamespace
join pg_roles r on r.oid = reader
group by 1
