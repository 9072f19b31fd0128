-- +goose Up

-- Critical failures of bundles. They outlive their gates, and retention never removes one.
create table failures (
  id            text primary key,
  bundle_digest text not null,
  -- A Failure.
  failure       bytea not null
);
create index failures_by_bundle on failures (bundle_digest);
