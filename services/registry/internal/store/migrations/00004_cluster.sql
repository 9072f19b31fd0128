-- +goose Up

alter table gates
  -- How many of its attempts have been queued, and at how many results more are due.
  add queued    integer not null default 0,
  add refill_at integer not null default 0,
  -- The id of the twins' Postgres that its attempts play on. No other can show what they did.
  add twins text not null default '',
  -- The W3C traceparent of the request that started it.
  add trace text not null default '';
update gates set queued = total, twins = 'unknown' where state = 'running';
create index gates_by_age on gates (updated_at) where state = 'done';

alter table outbox
  add key   text not null default '',
  add trace text not null default '';

create table replicas (
  id      text primary key,
  service text not null,
  -- The number of a ReplicaState.
  state   integer not null,
  slots   integer not null,
  replica bytea not null,
  seen_at timestamptz not null default now()
);

-- A file's first chunk is in its row. The others are written before it, under the id of the upload.
create table blobs (
  digest  text primary key,
  upload  text not null,
  chunks  integer not null,
  head    bytea not null,
  used_at timestamptz not null default now()
);
create table blob_chunks (
  upload     text not null,
  number     integer not null,
  data       bytea not null,
  created_at timestamptz not null default now(),
  primary key (upload, number)
);
-- Postgres's own compression would cost more than all the rest of a write.
alter table blobs alter head set storage external;
alter table blob_chunks alter data set storage external;

-- Periodic work that one replica does for all.
create table chores (name text primary key, done_at timestamptz not null default now());
