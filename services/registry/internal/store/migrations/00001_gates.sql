-- +goose Up

-- Columns of type bytea hold protobuf messages.
create table gates (
  id         text primary key,
  request    bytea not null,
  state      text not null default 'building' check (state in ('building', 'running', 'done')),
  -- A Report without attempts: the plan while it runs, and the verdicts once it is done.
  report     bytea,
  -- A BundleBuilt, if the project had problems.
  rejection  bytea,
  total      integer not null default 0,
  passed     integer not null default 0,
  failed     integer not null default 0,
  not_graded integer not null default 0,
  -- How often the sweeper has queued its work again since the last progress.
  sweeps     integer not null default 0,
  created_at timestamptz not null default now(),
  updated_at timestamptz not null default now()
);
create index gates_unfinished on gates (id) where state <> 'done';

create table attempts (
  gate_id  text not null references gates on delete cascade,
  number   integer not null,
  -- 0 passed, 1 not graded, 2 failed, 3 failed a critical check. Of two results the worse stands.
  severity integer not null,
  result   bytea not null,
  primary key (gate_id, number)
);

-- Events that were committed with their rows, and are not yet on the stream.
create table outbox (
  id   bigint generated always as identity primary key,
  kind text not null,
  data bytea not null
);
