-- name: DropOldRuns :execrows
-- A run stays while anything in it waits for a person or a runner. It may have joined another run's request.
delete from runs where id in (
  select id from runs r where r.started_at < @before and r.held_until < @before
    and not exists (select from calls c where c.run_id = r.id and (c.state in (1, 2, 3, 8) or c.updated_at >= @before))
    and not (r.outcome = 'awaiting_approval'
      and exists (select from calls c where c.state in (1, 2, 3, 8) and (c.project, c.agent, c.caller) = (r.project, r.agent, r.caller)))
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
select id, sealed, rows from calls where id > $1 and (sealed is not null or rows is not null) order by id limit 200 for update;

-- name: ResealCall :exec
update calls set sealed = $2, rows = $3 where id = $1;

-- name: EraseSealedCall :exec
-- Without its arguments a call cannot be carried out, so one that is open is left to a person.
update calls set sealed = null, rows = null, transaction = '', updated_at = now(), state = case when state in (1, 2, 3) then 8 else state end,
  result = case when state in (1, 2, 3) then 'The data key was lost, so this cannot be carried out or looked into.' else result end
where id = $1;

-- name: GetLatestSealed :one
select id, trace from runs where trace is not null order by place desc limit 1;

-- name: ClaimChore :execrows
insert into chores as c (name) values (@name)
on conflict (name) do update set done_at = now() where c.done_at < now() - make_interval(secs => @seconds::float8);
