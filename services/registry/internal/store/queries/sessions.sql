-- name: AddSession :one
with expired as (delete from sessions where sessions.expires_at < now())
insert into sessions (hash, token_id, is_code, expires_at) values ($1, $2, $3, now() + make_interval(secs => @seconds::float8))
returning expires_at;

-- name: FindSession :one
select sqlc.embed(t), s.is_code from sessions s join tokens t on t.id = s.token_id
where s.hash = $1 and s.expires_at > now() and t.revoked_at is null and (t.expires_at is null or t.expires_at > now());

-- name: DropSession :execrows
delete from sessions where hash = $1;
