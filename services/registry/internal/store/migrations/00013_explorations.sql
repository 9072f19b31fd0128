-- +goose Up
-- The latest ExploreResponse of each agent or server.
create table explorations (
  project       text not null references projects on delete cascade,
  name          text not null,
  source_digest text not null,
  result        bytea not null,
  primary key (project, name)
);
