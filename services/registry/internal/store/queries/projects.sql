-- name: NextOrder :one
select nextval('request_order');

-- name: ListProjects :many
select name from projects union select project from agents order by 1;

-- name: GetProjectSource :one
select source_digest from projects where name = $1;

-- name: SetProjectSource :exec
insert into projects as p (name, source_digest, request_order) values ($1, $2, $3)
on conflict (name) do update set source_digest = excluded.source_digest, request_order = excluded.request_order
where p.request_order <= excluded.request_order;

-- name: ListPutAgents :many
select * from put_agents where project = $1 order by name;

-- name: PutAgent :exec
insert into put_agents (project, name, agent_yaml, scenarios_yaml, files) values ($1, $2, $3, $4, $5)
on conflict (project, name) do update set agent_yaml = excluded.agent_yaml, scenarios_yaml = excluded.scenarios_yaml, files = excluded.files, pulled = false;

-- name: ListPutAgentsOfTeam :many
select p.* from put_agents p join agents a on (a.project, a.name) = (p.project, p.name)
where p.project = @project and @team::text in ('', a.team) order by p.name;

-- name: MarkPulled :exec
update put_agents set pulled = true where project = $1 and name = $2 and agent_yaml = $3 and scenarios_yaml = $4 and files is not distinct from sqlc.narg(files);

-- name: DropPulledAgent :exec
delete from put_agents where project = $1 and name = $2 and pulled;

-- name: GetRequest :one
select fingerprint, response from idempotent_requests where actor = $1 and key = $2;

-- name: AddRequest :exec
insert into idempotent_requests (actor, key, fingerprint, response) values ($1, $2, $3, $4);

-- name: ForgetOldRequests :exec
delete from idempotent_requests where created_at < now() - interval '7 days';
