-- +goose Up

-- A history is the runs of one client, whose calls share their limits. Its key is a fingerprint.
create table history_runs (
  history bytea not null,
  run_id  text not null references runs on delete cascade,
  -- The run has a call that counts against a limit, or may yet.
  counted boolean not null,
  size    integer not null,
  at      timestamptz not null,
  primary key (run_id, history)
);
create index history_runs_by_time on history_runs (history, at);
create index history_runs_counted on history_runs (history, at) where counted;

create table history_holds (
  history    bytea primary key,
  holder     text not null,
  held_until timestamptz not null
);
