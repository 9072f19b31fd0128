-- +goose Up

alter table calls
  -- An encrypted Call with only its masked rows and preview. It lasts as long as the run.
  add column rows bytea,
  -- The version that carried it out. A call from before this column goes by its run's.
  add column version integer not null default 0;

-- A call wrote to a table that its tool never wrote to in the gate.
alter table runs add column flagged boolean not null default false;
