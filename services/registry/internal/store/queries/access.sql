-- name: AddToken :one
insert into tokens (id, hash, name, roles, project, team, caller, speaks_for_callers, expires_at, person, person_id, signed_in)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
on conflict (hash) do nothing
returning *;

-- name: FindToken :one
select * from tokens where hash = $1 and revoked_at is null and (expires_at is null or expires_at > now());

-- name: ListTokens :many
select * from tokens where @project::text in ('', project) and @team::text in ('', team) and place > @after order by place limit @page_size;

-- name: RevokeTokens :many
update tokens set revoked_at = now()
where @token::text in (id, name, nullif(person, '')) and revoked_at is null and @project::text in ('', project) and @team::text in ('', team)
returning *;

-- name: CountAdmins :one
select count(*) from tokens where 'admin' = any(roles) and project = '' and team = '' and revoked_at is null and expires_at is null;

-- name: DropEndedSignIns :exec
with ended as (select id from tokens where signed_in and expires_at < now() - interval '1 hour'),
  closed as (delete from sessions where token_id in (select id from ended))
delete from tokens where id in (select id from ended);

-- name: GetAuditHead :one
select * from audit_head;

-- name: LockAuditHead :one
select * from audit_head for update;

-- name: AddAuditEntry :exec
with head as (update audit_head set sequence = $1, hash = $10)
insert into audit (sequence, at, actor, action, project, team, subject, detail, previous_hash, hash) values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: ListAudit :many
select * from audit
where sequence > @after and @project::text in ('', project) and @team::text in ('', team) and @subject::text in ('', subject) and starts_with(action, @action)
  and @actor::text in ('', actor)
  and (@run_id::text = '' or substring(detail, '"run":"([^"]*)"') = @run_id) and (@call_id::text = '' or substring(detail, '"call":"([^"]*)"') = @call_id)
  and (sqlc.narg(since)::timestamptz is null or at >= sqlc.narg(since)) and (sqlc.narg(until)::timestamptz is null or at < sqlc.narg(until))
order by sequence limit @page_size;

-- name: ListContainerTeams :many
select distinct on (subject) subject, team from audit where action = 'server.run' and project = @project and subject = any(@names::text[])
order by subject, sequence desc;

-- name: ListAuditBackwards :many
select * from audit
where sequence < @before and (@project::text = '' or project = @project) and (@team::text = '' or team = @team)
  and (@subject::text = '' or subject = @subject) and (@actor::text = '' or actor = @actor) and (@action::text = '' or starts_with(action, @action))
  and (@run_id::text = '' or substring(detail, '"run":"([^"]*)"') = @run_id) and (@call_id::text = '' or substring(detail, '"call":"([^"]*)"') = @call_id)
  and (sqlc.narg(since)::timestamptz is null or at >= sqlc.narg(since)) and (sqlc.narg(until)::timestamptz is null or at < sqlc.narg(until))
order by sequence desc limit @page_size;
