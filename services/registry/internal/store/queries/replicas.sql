-- name: SaveReplicas :exec
with forgotten as (delete from replicas where id in (select id from replicas r where r.seen_at < now() - interval '1 hour' and r.id <> all(@ids::text[]) for update skip locked))
insert into replicas (id, service, state, slots, replica)
select unnest(@ids::text[]), unnest(@services::text[]), unnest(@states::integer[]), unnest(@slots::integer[]), unnest(@replicas::bytea[])
on conflict (id) do update set state = excluded.state, slots = excluded.slots, replica = excluded.replica, seen_at = now();

-- name: ListReplicas :many
select replica, (seen_at < now() - interval '5 seconds')::boolean as gone from replicas where seen_at > now() - interval '1 minute' order by service, id;

-- name: DropReplicas :exec
delete from replicas;

-- name: GetBacklog :one
select
  (select count(*) from gates where state <> 'done') as gates,
  (select coalesce(sum(total - passed - failed - not_graded), 0) from gates where state <> 'done')::bigint as attempts,
  (select count(*) from outbox) as events,
  (select count(*) from calls where state in (1, 2, 3, 8) and state = 1) as approvals,
  (select count(*) from calls where state in (1, 2, 3, 8) and state = 8) as unknown_calls,
  current_setting('server_version')::text as postgres, (current_setting('fsync') = 'on')::boolean as syncs;
