-- name: ListServerPlaces :many
select * from server_places where project = $1 order by name, target, host, context;

-- name: AddServerPlace :execrows
insert into server_places (project, name, target, host, context) values ($1, $2, $3, $4, $5) on conflict do nothing;

-- name: DropServerPlace :exec
delete from server_places where project = $1 and name = $2 and target = $3 and host = $4 and context = $5;

-- name: GetGateOfContainer :one
select (detail::json ->> 'gate')::text from audit
where action = 'server.run' and project = @project and subject = @name and strpos(detail, @bundle_digest::text) > 0
order by sequence desc limit 1;

-- name: ListPassedGates :many
-- The caller has to read each: only its request names what was gated, and its verdict is null until it is first listed.
select id, request, verdict from gates
where project = @project and state = 'done' and coalesce(verdict, @passed::integer) = @passed::integer and position(convert_to(@name::text, 'UTF8') in request) > 0
order by created_at desc limit 200;
