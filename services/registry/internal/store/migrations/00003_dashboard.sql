-- +goose Up

-- Browsers' sessions, and the codes that open them. Only a hash of the secret is kept.
create table sessions (
  hash       bytea primary key,
  token_id   text not null references tokens,
  is_code    boolean not null,
  expires_at timestamptz not null
);

-- An Attempt with only what a board shows. Null for those that were stored without one.
alter table attempts add brief bytea;
-- The number of the report's Verdict, copied here when the gate is first listed as done.
alter table gates add verdict integer;
create index gates_by_time on gates (created_at, id) where actor <> '';

-- A Source with all of an agent's files, in place of the two texts, once it is edited file by file.
alter table put_agents add files bytea;

-- The latest AgentCheck of each agent.
create table agent_checks (
  project       text not null references projects on delete cascade,
  name          text not null,
  source_digest text not null,
  result        bytea not null,
  primary key (project, name)
);

create index calls_for_people on calls (place) where expires_at is not null or decided_by <> '' or state = 8;
create index runs_by_agent_and_outcome on runs (project, agent, outcome, place);
create index audit_by_subject on audit (subject, sequence);
create index audit_by_actor on audit (actor, sequence);
create index audit_by_action on audit (action text_pattern_ops, sequence);

alter table runs add cost_nano_usd bigint not null default 0;

-- A stored Usage has only varints, and its cost is field 4, whose tag is 32.
-- +goose StatementBegin
create function cost_in(usage bytea) returns bigint language plpgsql immutable as $$
declare
  tag integer;
  value bigint := 0;
  shift integer := 0;
  byte integer;
begin
  for i in 0 .. length(usage) - 1 loop
    byte := get_byte(usage, i);
    if tag is null then
      tag := byte; value := 0; shift := 0;
    else
      value := value | ((byte & 127)::bigint << shift); shift := shift + 7;
      if byte < 128 and tag = 32 then return value; end if;
      if byte < 128 then tag := null; end if;
    end if;
  end loop;
  return 0;
end $$;
-- +goose StatementEnd
update runs set cost_nano_usd = cost_in(usage) where length(usage) > 0;
drop function cost_in;

-- Sums over each agent's runs, by the UTC day on which they started. They hold nothing of a caller's.
create table activity (
  day            date not null,
  project        text not null,
  agent          text not null,
  team           text not null,
  runs           bigint not null,
  turns          bigint not null,
  cost_nano_usd  bigint not null,
  latency_micros bigint not null,
  policy_blocks  bigint not null,
  primary key (day, project, agent, team)
);
insert into activity
select (started_at at time zone 'UTC')::date, project, agent, team, count(*), sum(turns), sum(cost_nano_usd), sum(latency_micros), sum(policy_blocks)
from runs group by 1, 2, 3, 4;

-- What is still to be added to them. Runs only append here, so that they never wait for one another.
create table activity_changes (
  day            date not null,
  project        text not null,
  agent          text not null,
  team           text not null,
  runs           bigint not null,
  turns          bigint not null,
  cost_nano_usd  bigint not null,
  latency_micros bigint not null,
  policy_blocks  bigint not null
);

-- +goose StatementBegin
create function note_activity() returns trigger language plpgsql as $$
begin
  insert into activity_changes values (
    (new.started_at at time zone 'UTC')::date, new.project, new.agent, new.team, (tg_op = 'INSERT')::integer,
    new.turns - coalesce(old.turns, 0), new.cost_nano_usd - coalesce(old.cost_nano_usd, 0),
    new.latency_micros - coalesce(old.latency_micros, 0), new.policy_blocks - coalesce(old.policy_blocks, 0));
  return null;
end $$;
-- +goose StatementEnd
create trigger note_activity after insert or update of turns, cost_nano_usd, latency_micros, policy_blocks on runs
for each row execute function note_activity();
