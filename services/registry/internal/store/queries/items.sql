-- name: ListPutItems :many
select * from put_items where project = $1 order by kind, name;

-- name: PutItem :exec
insert into put_items (project, kind, name, team, yaml) values ($1, $2, $3, $4, $5)
on conflict (project, kind, name) do update
set team = excluded.team, yaml = excluded.yaml, pulled = put_items.pulled and put_items.yaml = excluded.yaml;

-- name: MarkItemPulled :exec
update put_items set pulled = true where project = $1 and kind = $2 and name = $3 and yaml = $4;

-- name: DropItem :exec
delete from put_items where project = $1 and kind = $2 and name = $3 and yaml = $4;
