-- name: DropOldRuns :execrows
-- A run stays while anything in it waits for a person or a runner.
delete from runs where id in (
  select id from runs r where r.started_at < @before and r.held_until < @before
    and not exists (select from calls c where c.run_id = r.id and (c.state in (1, 2, 3, 8) or c.updated_at >= @before))
  order by place limit 1000 for update skip locked
);

-- name: DropOldGates :execrows
-- A gate stays while its version can be made live.
with old as (
  select id from gates g where g.state = 'done' and g.updated_at < @before
    and not exists (select from versions v where v.gate_id = g.id and v.state <> 2)
  limit 20 for update skip locked
)
delete from gates where id in (select id from old);

-- name: ListNamesInUse :many
-- Everything that may name a file, a page at a time. A rejected version's files go with its gate.
select place::text, content::bytea from (
  select 'p' || name as place, convert_to(source_digest, 'UTF8') as content from projects
  union all select 'i' || project || '/' || kind || '/' || name, convert_to(yaml, 'UTF8') from put_items
  union all select 'a' || project || '/' || name, coalesce(files, '') from put_agents
  union all select 'g' || id, request || coalesce(report, '') from gates
  union all select 'v' || project || '/' || name || '/' || number, convert_to(source_digest, 'UTF8') || coalesce(report, '') || coalesce(serving, '') from versions where state <> 2
) named where place > @after::text order by place limit 200;

-- name: ListIdleBlobs :many
select digest from blobs where used_at < @before;

-- name: ListRecentBlobs :many
select digest from blobs where used_at >= @before;

-- name: DropBlobs :execrows
delete from blobs where digest = any(@digests::text[]) and used_at < @before;

-- name: DropStrayChunks :exec
delete from blob_chunks c where c.created_at < now() - interval '1 day' and not exists (select from blobs b where b.upload = c.upload);

-- name: ListSealedRuns :many
select id, state, trace from runs where id > $1 order by id limit 200 for update;

-- name: ResealRun :exec
update runs set state = $2, trace = $3 where id = $1;

-- name: ListSealedCalls :many
select id, sealed from calls where id > $1 and sealed is not null order by id limit 200 for update;

-- name: ResealCall :exec
update calls set sealed = $2 where id = $1;

-- name: ClaimChore :execrows
insert into chores as c (name) values (@name)
on conflict (name) do update set done_at = now() where c.done_at < now() - make_interval(secs => @seconds::float8);
