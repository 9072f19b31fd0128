-- name: ListEdits :many
select * from agent_edits where project = @project and @agent::text in ('', agent) order by path;

-- name: ListEditsOfTeam :many
select e.* from agent_edits e join agents a on (a.project, a.name) = (e.project, e.agent)
where e.project = @project and @team::text in ('', a.team) order by e.path;

-- name: PutEdit :exec
insert into agent_edits (project, agent, path, content, removed, bases) values ($1, $2, $3, $4, $5, $6)
on conflict (project, path) do update set content = excluded.content, removed = excluded.removed, bases = excluded.bases, pulled = false;

-- name: MarkEditPulled :exec
update agent_edits set pulled = true where project = $1 and path = $2 and content = $3;

-- name: DropEdit :exec
-- It leaves one that has been saved again since it was read.
delete from agent_edits where project = $1 and path = $2 and content = $3;
