-- Gives a database a clock of its own. The superuser runs it before the schema loads, so that defaults and
-- views are bound to these functions. The pg_ prefix keeps the table out of the journal and the catalog.
set local allow_system_table_mods = on;
set local search_path = pg_catalog;
create schema pg_shipyard_clock;
-- The clock showed "shown" at the real time "since". Without since it stands still. Without shown it is the real one.
create table pg_shipyard_clock.setting (shown timestamptz, since timestamptz);
insert into pg_shipyard_clock.setting default values;

create function shipyard_shift(real_time timestamptz) returns timestamptz
  language plpgsql stable parallel safe security definer set search_path = pg_catalog, pg_temp as $$
begin
  return (select coalesce(shown + make_interval(secs => greatest(extract(epoch from real_time - since), 0)), real_time)
    from pg_shipyard_clock.setting);
end $$;

alter function now() rename to shipyard_now;
alter function transaction_timestamp() rename to shipyard_transaction_timestamp;
alter function statement_timestamp() rename to shipyard_statement_timestamp;
alter function clock_timestamp() rename to shipyard_clock_timestamp;
alter function timeofday() rename to shipyard_timeofday;
alter function age(timestamp) rename to shipyard_age;
alter function age(timestamptz) rename to shipyard_age;
create function now() returns timestamptz stable parallel safe return shipyard_shift(shipyard_now());
create function transaction_timestamp() returns timestamptz stable parallel safe return now();
create function statement_timestamp() returns timestamptz stable parallel safe return shipyard_shift(shipyard_statement_timestamp());
create function clock_timestamp() returns timestamptz parallel safe return shipyard_shift(shipyard_clock_timestamp());
create function timeofday() returns text parallel safe return to_char(clock_timestamp(), 'Dy Mon DD HH24:MI:SS.US YYYY TZ');
create function age(timestamp) returns interval stable parallel safe return age(now()::date::timestamp, $1);
create function age(timestamptz) returns interval stable parallel safe return age(now()::date::timestamptz, $1);

-- The keywords are rewritten to these.
create function "current_date"() returns date stable parallel safe return now()::date;
create function "current_timestamp"(int default 6) returns timestamptz stable parallel safe return "timestamptz"(now(), $1);
create function "localtimestamp"(int default 6) returns timestamp stable parallel safe return "timestamp"(now()::timestamp, $1);
create function "current_time"(int default 6) returns timetz stable parallel safe return "timetz"(now()::timetz, $1);
create function "localtime"(int default 6) returns time stable parallel safe return "time"(now()::time, $1);

-- Spells out a value such as 'now' or 'tomorrow 09:00'.
create function shipyard_time(text) returns text stable parallel safe return regexp_replace($1, '[a-z]+',
  case substring(lower($1) from '[a-z]+')
    when 'now' then to_char(now(), 'YYYY-MM-DD HH24:MI:SS.USOF')
    when 'today' then to_char(now(), 'YYYY-MM-DD')
    when 'tomorrow' then to_char(now()::date + 1, 'YYYY-MM-DD')
    when 'yesterday' then to_char(now()::date - 1, 'YYYY-MM-DD')
  end, 'i');

create function shipyard_set_clock(to_show timestamptz, running boolean) returns void
  language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
  if session_user !~ '_keeper$' then
    raise insufficient_privilege using message = 'only the twin pool sets a twin''s clock';
  end if;
  update pg_shipyard_clock.setting set shown = to_show, since = case when running then shipyard_clock_timestamp() end;
end $$;
