-- +goose Up

-- Each Docker engine that a server was started on, with its address then, since shipyard.yaml may drop or change it.
create table server_places (
  project text not null,
  name    text not null,
  target  text not null,
  -- Both are empty for the local engine, and for a start from before this table.
  host    text not null,
  context text not null,
  primary key (project, name, target, host, context)
);
insert into server_places
select distinct project, subject, coalesce(detail::json ->> 'target', 'local'), '', '' from audit where action = 'server.run';

-- The runs that repeated another run's request for approval, and wait for the same call.
create table joined_calls (
  call_id text not null references calls on delete cascade,
  run_id  text not null references runs on delete cascade,
  primary key (call_id, run_id)
);
create index joined_calls_by_run on joined_calls (run_id);
-- Only an earlier run's encrypted trace names the call, so it waits for any that it could have joined.
insert into joined_calls
select c.id, r.id from runs r join calls c on (c.project, c.agent, c.caller) = (r.project, r.agent, r.caller) and r.started_by = any(c.requested_by)
where r.outcome = 'awaiting_approval' and r.caller <> '{}' and c.state in (1, 2, 3) and c.expires_at is not null
  and not exists (select from calls own where own.run_id = r.id and own.state = 1);

create view run_approvals as
select run_id, id as call_id, state from calls where expires_at is not null
union all
select j.run_id, c.id, c.state from joined_calls j join calls c on c.id = j.call_id;

alter table activity add failed_runs bigint not null default 0;
alter table activity_changes add failed_runs bigint not null default 0;
insert into activity_changes
select (started_at at time zone 'UTC')::date, project, agent, team, 0, 0, 0, 0, 0, count(*) from runs where outcome = 'failed' group by 1, 2, 3, 4;

-- +goose StatementBegin
create function note_failed_run() returns trigger language plpgsql as $$
begin
  insert into activity_changes values (
    (new.started_at at time zone 'UTC')::date, new.project, new.agent, new.team, 0, 0, 0, 0, 0,
    case when new.outcome = 'failed' then 1 else -1 end);
  return null;
end $$;
-- +goose StatementEnd
create trigger note_new_failed_run after insert on runs
for each row when (new.outcome = 'failed') execute function note_failed_run();
create trigger note_failed_run after update of outcome on runs
for each row when ((new.outcome = 'failed') <> (old.outcome = 'failed')) execute function note_failed_run();

-- A pattern, since a cast to JSON would refuse some of the texts that a detail may hold.
create index audit_by_run on audit (substring(detail, '"run":"([^"]*)"'), sequence);
create index audit_by_call on audit (substring(detail, '"call":"([^"]*)"'), sequence);
create index audit_by_time on audit (at);
