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

-- name: GetRequest :one
select fingerprint, response from idempotent_requests where actor = $1 and key = $2;

-- name: AddRequest :exec
insert into idempotent_requests (actor, key, fingerprint, response) values ($1, $2, $3, $4);

-- name: ForgetOldRequests :exec
delete from idempotent_requests where created_at < now() - interval '7 days';
