-- name: GetFailure :many
select failure from failures where id = $1;

-- name: ListFailuresOfBundle :many
select failure from failures where bundle_digest = $1;

-- name: ListAllFailures :many
select failure from failures;

-- name: SaveFailure :exec
insert into failures (id, bundle_digest, failure) values ($1, $2, $3) on conflict (id) do update set failure = excluded.failure;
