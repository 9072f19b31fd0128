-- +goose Up

-- The files of agents that were saved through the API. Each is laid over the project's file of that path.
-- Migration 9, which is in savedcopies.go, moves put_agents here and drops it.
create table agent_edits (
  project text not null references projects,
  agent   text not null,
  path    text not null,
  content bytea not null,
  -- The agent is now without this file.
  removed boolean not null default false,
  -- The digests of the texts that it was edited from. An empty one stands for no file.
  bases   text[] not null,
  pulled  boolean not null default false,
  primary key (project, path)
);
