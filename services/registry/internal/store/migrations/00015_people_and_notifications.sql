-- +goose Up
-- A token's person is the one who signed in and got it, or who then created it.
alter table tokens
  add expires_at timestamptz,
  add person     text not null default '',
  add person_id  text not null default '',
  add signed_in  boolean not null default false;

-- The names and ids of the people behind the tokens that took part in a run. A call keeps those of its run.
alter table runs add people text[] not null default '{}';
alter table calls add people text[] not null default '{}';

-- One row for each destination of a notification. due_at is null once there is no further try.
create table notifications (
  id          text primary key,
  place       bigint not null generated always as identity unique,
  destination text not null,
  type        text not null,
  project     text not null,
  team        text not null,
  summary     text not null,
  link        text not null,
  body        text not null,
  created_at  timestamptz not null default now(),
  tries       integer not null default 0,
  failure     text not null default '',
  due_at      timestamptz default now(),
  queued_at   timestamptz default now()
);
create index notifications_due on notifications (due_at) where due_at is not null;
create index notifications_failed on notifications (place) where failure <> '';
create index notifications_by_time on notifications (created_at);
