-- name: AddEvents :exec
insert into outbox (kind, data) select unnest(@kinds::text[]), unnest(@data::bytea[]);

-- name: TakeEvents :many
with taken as (
  delete from outbox where id in (select id from outbox order by id limit 1000 for update skip locked)
  returning *
)
select kind, data from taken order by id;

-- name: DropEvents :exec
delete from outbox;
