-- +goose Up

-- It narrows a search to the few runs that caller_has then checks. Hashes keep a long value indexable.
create function caller_marks(caller jsonb) returns bigint[] language sql immutable
  return array(select hashtextextended(f.key || '=' || f.value, 0) from jsonb_each_text(caller) f where f.value is not null);
create index runs_by_caller on runs using gin (caller_marks(caller));

-- A list may name an agent and no project.
drop index runs_by_agent;
create index runs_by_agent on runs (agent, place);
create index runs_by_version on runs (agent, version, place);
