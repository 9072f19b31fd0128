-- name: AddNotification :execrows
insert into notifications (id, destination, type, project, team, summary, link, body) values ($1, $2, $3, $4, $5, $6, $7, $8)
on conflict (id) do nothing;

-- A try holds its row for a minute, so that a second event does nothing, and a try that was cut off is made again.
-- name: TakeNotification :one
update notifications set tries = tries + 1, due_at = now() + interval '1 minute', queued_at = null
where id = $1 and due_at <= now()
returning *;

-- name: EndNotificationTry :exec
update notifications
set failure = @failure, due_at = case when @wait_seconds::float8 > 0 then now() + make_interval(secs => @wait_seconds::float8) end
where id = @id and tries = @tries;

-- One that was queued a minute ago may have been lost with the stream.
-- name: QueueNotifications :many
update notifications set queued_at = now()
where due_at <= now() and (queued_at is null or queued_at < now() - interval '1 minute')
returning id;

-- name: RetryNotification :one
update notifications set due_at = now(), queued_at = now()
where id = @id and failure <> '' and @project::text in ('', project) and @team::text in ('', team)
returning *;

-- name: ListFailedNotifications :many
select * from notifications
where failure <> '' and place < @before and @project::text in ('', project) and @team::text in ('', team)
order by place desc limit @page_size;

-- name: DropOldNotifications :exec
delete from notifications where created_at < now() - interval '30 days';
