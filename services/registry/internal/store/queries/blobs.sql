-- name: TouchBlobs :many
-- A file that was just asked for is about to be named by something, so retention must leave it.
-- The lock does not look at used_at again, so a file that another request has just touched is still found.
with unused as materialized (select b.digest from blobs b where b.digest = any(@digests::text[]) and b.used_at < now() - interval '1 hour'),
locked as (select b.digest from blobs b where b.digest in (select digest from unused) order by b.digest for no key update),
touched as (update blobs b set used_at = now() where b.digest in (select digest from locked) returning b.digest)
select digest from touched
union all select b.digest from blobs b where b.digest = any(@digests::text[]) and b.used_at >= now() - interval '1 hour';

-- name: AddBlob :exec
insert into blobs as b (digest, upload, chunks, head) values ($1, $2, $3, $4)
on conflict (digest) do update set used_at = now() where b.used_at < now() - interval '1 hour';

-- name: AddChunk :exec
insert into blob_chunks (upload, number, data) values ($1, $2, $3);

-- name: GetChunk :one
select b.chunks, (case when @number::integer = 0 then b.head else (select data from blob_chunks c where (c.upload, c.number) = (b.upload, @number::integer)) end)::bytea as data
from blobs b where digest = @digest;

-- name: GetBlobBytes :one
select ((select coalesce(sum(length(head)), 0) from blobs) + (select coalesce(sum(length(data)), 0) from blob_chunks))::bigint;

-- name: GetAttemptBytes :one
select (pg_total_relation_size('attempts') + pg_total_relation_size('gates'))::bigint;

-- name: TruncateGates :exec
truncate gates, outbox cascade;

-- name: DropAllBlobs :exec
truncate blobs, blob_chunks;
