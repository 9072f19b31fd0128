-- name: HoldHistory :execrows
insert into history_holds as h (history, holder, held_until) values (@history, @holder, now() + make_interval(secs => @hold_seconds::float8))
on conflict (history) do update set holder = excluded.holder, held_until = excluded.held_until
where h.held_until <= now() or h.holder = excluded.holder;

-- name: RenewHistory :execrows
update history_holds set held_until = now() + make_interval(secs => @hold_seconds::float8) where history = @history and holder = @holder;

-- name: ReleaseHistory :execrows
delete from history_holds where history = @history and holder = @holder;

-- name: EnterHistory :exec
insert into history_runs (history, run_id, counted, size, at) values ($1, $2, $3, $4, clock_timestamp())
on conflict (run_id, history) do update set counted = excluded.counted, size = excluded.size, at = excluded.at;

-- name: SizeHistory :one
select coalesce(sum(size), 0)::bigint from (
  select size from history_runs where history = @history and at > now() - make_interval(secs => @seconds::float8) limit @most
) recent;

-- name: ListHistory :many
select r.id, r.state from history_runs h join runs r on r.id = h.run_id
where h.history = @history and h.at > now() - make_interval(secs => @seconds::float8) and r.id <> @own order by h.at;

-- name: ListCountedHistory :many
select r.id, r.state from history_runs h join runs r on r.id = h.run_id
where h.history = @history and h.counted and h.at > now() - make_interval(secs => @seconds::float8) and r.id <> @own order by h.at;

-- name: DropOldHistoryHolds :exec
delete from history_holds where held_until < now() - interval '1 hour';
