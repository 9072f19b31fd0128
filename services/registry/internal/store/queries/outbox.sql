-- name: AddEvents :exec
insert into outbox (kind, key, data, trace) select unnest(@kinds::text[]), unnest(@keys::text[]), unnest(@data::bytea[]), @trace::text;

-- name: TakeEvents :many
with taken as (
  delete from outbox where id in (select id from outbox order by id limit 1000 for update skip locked)
  returning *
)
select id, kind, key, data, trace from taken order by id;

-- name: DropEvents :exec
delete from outbox;

-- name: DropEventsOfGate :exec
delete from outbox where key = $1;
