-- name: FindAgents :many
select * from agents where name = @name and @project::text in ('', project) order by project;

-- name: ListAgentNames :many
select name from agents where @project::text in ('', project) and @team::text in ('', team) limit 1000;

-- name: ListAgents :many
select * from agents
where @project::text in ('', project) and @team::text in ('', team) and (project, name) > (@after_project::text, @after_name::text)
order by project, name limit @page_size;

-- name: LockAgent :one
-- Makes the agent if it is new.
insert into agents as a (project, name, team) values ($1, $2, $3)
on conflict (project, name) do update set team = a.team
returning *;

-- name: SetTeamUnlessLive :exec
update agents set team = $3 where project = $1 and name = $2 and live_version = 0;

-- name: SetLive :exec
update agents set live_version = $3, live_order = $4, team = $5, drift = coalesce(@drift::text[], '{}'), refusal = '' where project = $1 and name = $2;

-- name: SetDrift :execrows
update agents set drift = coalesce(@drift::text[], '{}'), refusal = @refusal
where project = @project and name = @name and live_version = @live_version and (drift, refusal) is distinct from (coalesce(@drift::text[], '{}'), @refusal);

-- name: ListLive :many
select a.team, v.serving, v.sandbox from agents a
join versions v on (v.project, v.name, v.number) = (a.project, a.name, a.live_version)
where @project::text in ('', a.project);

-- name: GetServing :one
select serving, sandbox, sources from versions where project = $1 and name = $2 and number = $3;

-- name: FindLive :many
select sqlc.embed(a), v.serving, v.sandbox from agents a
left join versions v on (v.project, v.name, v.number) = (a.project, a.name, a.live_version)
where a.name = @name and @project::text in ('', a.project) order by a.project;

-- name: AddVersion :one
insert into versions (project, name, number, request_order, state, hold, gate_id, source_digest, only_team, created_by)
select @project, @name, coalesce(max(number), 0) + 1, @request_order, 1, @hold, @gate_id, @source_digest, @only_team, @created_by
from versions v where v.project = @project and v.name = @name
returning *;

-- name: GetVersion :one
-- Version 0 is the newest.
select * from versions where project = @project and name = @name and @number::integer in (0, number) order by number desc limit 1;

-- name: GetNewestInState :one
select * from versions where project = $1 and name = $2 and state = $3 order by number desc limit 1;

-- name: GetVersionOfGate :one
select * from versions where gate_id = $1;

-- name: ListVersions :many
select * from versions where project = @project and name = @name and number < @before order by number desc limit @page_size;

-- name: SaveVersion :exec
update versions set state = $4, verdict = $5, reason = $6, team = $7, report = $8, serving = $9, sources = $10, sandbox = $11, replaced = $12,
  warnings = coalesce(@warnings::text[], '{}'), drift = coalesce(@drift::text[], '{}')
where project = $1 and name = $2 and number = $3;

-- name: RetireVersion :exec
update versions set state = 5 where project = $1 and name = $2 and state = 4;

-- name: DropVersion :exec
delete from versions where project = $1 and name = $2 and number = $3;

-- name: DropAgentIfUnused :exec
delete from agents a where a.project = $1 and a.name = $2
  and not exists (select from versions v where (v.project, v.name) = (a.project, a.name))
  and not exists (select from agent_edits e where (e.project, e.agent) = (a.project, a.name));

-- name: ListUnsettledGates :many
select g.id from versions v join gates g on g.id = v.gate_id
where v.state = 1 and g.state = 'done' and g.updated_at < now() - make_interval(secs => @seconds::float8);
