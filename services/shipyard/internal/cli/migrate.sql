-- The team's tool runs as a superuser, since it may install extensions. Postgres is outside its
-- sandbox, so this takes away the usual means by which a migration has Postgres connect elsewhere.
create schema shipyard;
create function shipyard.disarm() returns event_trigger language plpgsql set search_path = pg_catalog as $$
begin
  if tg_tag = 'CREATE SUBSCRIPTION' then
    raise 'a schema command may not reach another server';
  end if;
  update pg_proc set probin = 'a schema command may not reach another server'
  where probin = '$libdir/dblink' and proname <> 'dblink_fdw_validator';
  update pg_foreign_data_wrapper set fdwhandler = 0;
end $$;
create event trigger shipyard_extension on ddl_command_end when tag in ('CREATE EXTENSION') execute function shipyard.disarm();
create event trigger shipyard_subscription on ddl_command_start when tag in ('CREATE SUBSCRIPTION') execute function shipyard.disarm();
