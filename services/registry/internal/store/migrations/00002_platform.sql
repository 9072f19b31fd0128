-- +goose Up

alter table gates
  add project text not null default '',
  add team    text not null default '',
  add actor   text not null default '',
  -- Unless it is 0, an attempt is queued when the one this many before it has a result.
  add concurrency integer not null default 0;
create index gates_by_actor on gates (actor, created_at);

-- Orders deploys, pushes, promotions and rollbacks by when they were asked for.
create sequence request_order;

create table projects (
  name          text primary key,
  source_digest text not null,
  request_order bigint not null
);

-- Agents that were made through the API. They are laid over the project's files.
create table put_agents (
  project        text not null references projects,
  name           text not null,
  agent_yaml     text not null,
  scenarios_yaml text not null,
  pulled         boolean not null default false,
  primary key (project, name)
);

-- The same for servers, tools, and drafts of tools. Each is one file.
create table put_items (
  project text not null references projects,
  kind    text not null check (kind in ('server', 'tool', 'draft', 'document')),
  name    text not null,
  team    text not null,
  yaml    text not null,
  pulled  boolean not null default false,
  primary key (project, kind, name)
);

create table agents (
  project      text not null,
  name         text not null,
  team         text not null,
  live_version integer not null default 0,
  -- That of the request which made the live version live.
  live_order   bigint not null default 0,
  -- From the latest check of the live version against the live database.
  drift        text[] not null default '{}',
  refusal      text not null default '',
  primary key (project, name)
);
create index agents_by_name on agents (name);

create table versions (
  project       text not null,
  name          text not null,
  number        integer not null,
  request_order bigint not null,
  -- The numbers of VersionState and Verdict.
  state         integer not null,
  verdict       integer not null default 0,
  hold          boolean not null default false,
  reason        text not null default '',
  gate_id       text not null default '',
  -- The uploaded folder, which becomes the project's files if the version passes.
  source_digest text not null default '',
  -- The deployer's token was limited to this team.
  only_team     text not null default '',
  team          text not null default '',
  -- A Report without attempts, a Serving, and a Release without its checks.
  report        bytea,
  serving       bytea,
  sources       bytea,
  warnings      text[] not null default '{}',
  drift         text[] not null default '{}',
  sandbox       boolean not null default false,
  -- The version that was live when this one was promoted.
  replaced      integer not null default 0,
  created_by    text not null,
  created_at    timestamptz not null default now(),
  primary key (project, name, number),
  foreign key (project, name) references agents
);
create index versions_by_gate on versions (gate_id);
create index versions_gating on versions (gate_id) where state = 1;

create table tokens (
  id                 text primary key,
  place              bigint not null generated always as identity,
  hash               bytea not null unique,
  name               text not null,
  roles              text[] not null,
  project            text not null,
  team               text not null,
  caller             text not null,
  speaks_for_callers boolean not null,
  created_at         timestamptz not null default now(),
  revoked_at         timestamptz
);

create table idempotent_requests (
  actor       text not null,
  key         text not null,
  fingerprint bytea not null,
  response    bytea not null,
  created_at  timestamptz not null default now(),
  primary key (actor, key)
);

-- It holds nothing of a caller's, so that erasing one leaves the chain whole.
create table audit (
  sequence      bigint primary key,
  at            timestamptz not null,
  actor         text not null,
  action        text not null,
  project       text not null,
  team          text not null,
  subject       text not null,
  detail        text not null,
  previous_hash text not null,
  hash          text not null
);
create table audit_head (sequence bigint not null, hash text not null);
insert into audit_head values (0, '');

create table runs (
  id             text primary key,
  place          bigint not null generated always as identity unique,
  project        text not null,
  agent          text not null,
  team           text not null,
  version        integer not null,
  outcome        text not null default 'running',
  caller         jsonb not null,
  started_by     text not null,
  sandbox        boolean not null,
  simulated      boolean not null,
  turns          integer not null default 0,
  policy_blocks  integer not null default 0,
  usage          bytea,
  latency_micros bigint not null default 0,
  -- Both are encrypted RunStates. The trace is masked; the state is not, and is dropped when idle.
  trace          bytea,
  state          bytea,
  holder         text not null,
  held_until     timestamptz not null,
  started_at     timestamptz not null default now()
);
create index runs_by_agent on runs (project, agent, place);
create index runs_by_team on runs (team, place);
create index runs_by_outcome on runs (outcome, place);
create index runs_with_state on runs (held_until) where state is not null;

-- By text, because an id may be a number to one application and a string to another.
create function caller_has(caller jsonb, fields jsonb) returns boolean language sql immutable
  return fields = '{}' or not exists (select from jsonb_each_text(fields) f where caller ->> f.key is distinct from f.value);

create table calls (
  id           text primary key,
  place        bigint not null generated always as identity unique,
  run_id       text not null references runs on delete cascade,
  project      text not null,
  agent        text not null,
  team         text not null,
  caller       jsonb not null,
  tool         text not null,
  -- Equal for the same call by the same caller. It is keyed, so it gives no sensitive value away.
  fingerprint  bytea not null,
  -- The number of a CallState.
  state        integer not null,
  arguments    text not null,
  result       text not null,
  -- An encrypted StoredCall, with the values that the two columns above mask.
  sealed       bytea,
  transaction  text not null,
  policy       text not null,
  requested_by text[] not null,
  decided_by   text not null default '',
  reason       text not null default '',
  created_at   timestamptz not null default now(),
  updated_at   timestamptz not null default now(),
  expires_at   timestamptz
);
create index calls_by_run on calls (run_id);
create index calls_open on calls (fingerprint) where state in (1, 2, 3, 8);
create index calls_sealed on calls (updated_at) where sealed is not null;
