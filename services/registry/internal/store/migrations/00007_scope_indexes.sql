-- +goose Up

-- A quiet team or project must not pay for a busy one's history.
create index audit_by_project on audit (project, sequence);
create index audit_by_team on audit (team, sequence);
create index calls_for_people_by_project on calls (project, place) where expires_at is not null or decided_by <> '' or state = 8;
create index calls_for_people_by_team on calls (team, place) where expires_at is not null or decided_by <> '' or state = 8;
