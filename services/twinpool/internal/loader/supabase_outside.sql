-- Stand-ins for the parts of Supabase that reach outside the database. Each writes a row, which is then an effect.

create schema net;
create table net.http_request_queue (id bigserial primary key, method text, url text, headers jsonb, body jsonb);
create function net.http_post(
  url text, body jsonb default '{}', params jsonb default '{}', headers jsonb default '{}', timeout_milliseconds int default 5000
) returns bigint language sql security definer
as $$ insert into net.http_request_queue (method, url, headers, body) values ('POST', $1, $4, $2) returning id $$;
create function net.http_get(
  url text, params jsonb default '{}', headers jsonb default '{}', timeout_milliseconds int default 5000
) returns bigint language sql security definer
as $$ insert into net.http_request_queue (method, url, headers) values ('GET', $1, $3) returning id $$;

create schema supabase_functions;
create function supabase_functions.http_request() returns trigger language plpgsql security definer as $$
begin
  perform net.http_post(tg_argv[0], jsonb_build_object('type', tg_op, 'table', tg_table_name, 'record', new, 'old_record', old));
  return new;
end $$;

create schema cron;
create table cron.job (jobid bigserial primary key, jobname text unique, schedule text, command text);
create function cron.schedule(job_name text, schedule text, command text) returns bigint language sql as $$
  insert into cron.job (jobname, schedule, command) values ($1, $2, $3)
  on conflict (jobname) do update set schedule = $2, command = $3 returning jobid
$$;
create function cron.schedule(schedule text, command text) returns bigint language sql return cron.schedule(null, $1, $2);
create function cron.unschedule(job_name text) returns boolean language sql
as $$ delete from cron.job where jobname = $1 returning true $$;

create schema vault;
create table vault.secrets (id uuid primary key default gen_random_uuid(), name text unique, description text, secret text);
create view vault.decrypted_secrets as select *, secret as decrypted_secret from vault.secrets;
create function vault.create_secret(new_secret text, new_name text default null, new_description text default '')
returns uuid language sql as $$ insert into vault.secrets (secret, name, description) values ($1, $2, $3) returning id $$;

create schema realtime;
create table realtime.messages (
  id bigserial primary key, topic text not null, extension text not null, event text, payload jsonb, private boolean
);
alter table realtime.messages enable row level security;
create function realtime.topic() returns text language sql stable return nullif(current_setting('realtime.topic', true), '');
create function realtime.send(payload jsonb, event text, topic text, private boolean default true)
returns void language sql security definer
as $$ insert into realtime.messages (payload, event, topic, private, extension) values ($1, $2, $3, $4, 'broadcast') $$;

grant usage on schema net, supabase_functions, realtime to public;
