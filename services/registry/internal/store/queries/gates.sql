-- name: CreateGate :exec
insert into gates (id, request, project, team, actor, concurrency, trace) values ($1, $2, $3, $4, $5, $6, $7);

-- name: CountRecentGates :one
select count(*), coalesce(extract(epoch from min(created_at) + interval '1 hour' - now()), 0)::integer as seconds_to_wait
from gates where actor = $1 and created_at > now() - interval '1 hour';

-- name: LockName :exec
select pg_advisory_xact_lock(hashtextextended(@name::text, 0));

-- name: GetGate :one
select * from gates where id = $1;

-- name: LockGate :one
select * from gates where id = $1 for update;

-- name: GetProgress :one
select state, total, passed, failed, not_graded, project, team,
  exists (select from versions v where v.gate_id = gates.id and v.state = 1) as unsettled
from gates where id = $1;

-- name: SetGate :exec
update gates set state = $2, report = $3, rejection = $4, total = $5, team = $6, twins = $7, sweeps = 0, updated_at = now() where id = $1;

-- name: RecordAttempts :one
-- Returns no row unless the gate is running. The lock keeps a late result from passing the verdict.
-- due_at is the count of results at which more attempts are to be queued, or the gate is to be decided.
with gate as (
  select g.id, g.total as attempts from gates g where g.id = @gate_id and g.state = 'running' for update
), given as (
  select unnest(@numbers::integer[]) as number, unnest(@severities::integer[]) as severity,
    unnest(@results::bytea[]) as result, unnest(@briefs::bytea[]) as brief
), stored as (
  insert into attempts as a (gate_id, number, severity, result, brief)
  select distinct on (number) gate.id, number, severity, result, brief from gate, given
  where number between 0 and gate.attempts - 1 order by number, severity desc
  on conflict (gate_id, number) do update set severity = excluded.severity, result = excluded.result, brief = excluded.brief
  where excluded.severity > a.severity
  returning a.severity, xmax = 0 as first
)
update gates set
  passed = passed + (select count(*) from stored where first and severity <= 0),
  not_graded = not_graded + (select count(*) from stored where first and severity = 1),
  failed = failed + (select count(*) from stored where first and severity > 1),
  sweeps = 0, updated_at = now()
from gate where gates.id = gate.id
returning total, (passed + failed + not_graded)::integer as graded,
  (case when queued < total then least(refill_at, total) else total end)::integer as due_at;

-- name: LockQueue :one
select g.total, g.queued, (g.passed + g.failed + g.not_graded)::integer as graded, g.concurrency, g.twins, g.trace,
  (select count(*) from gates other where other.state <> 'done' and other.state = 'running' and (other.project, other.team) = (g.project, g.team))::integer as teams_gates,
  (select coalesce(sum(slots), 0) from replicas where state = 2 and seen_at > now() - interval '10 seconds')::integer as slots
from gates g where g.id = $1 and g.state = 'running' for update of g;

-- name: SetQueue :exec
update gates set queued = $2, refill_at = $3 where id = $1;

-- name: LimitConcurrency :exec
update gates set concurrency = $2 where id = $1 and concurrency = 0;

-- name: ListSeverities :many
select number, severity from attempts where gate_id = $1;

-- name: ListAttempts :many
select number, result from attempts where gate_id = $1 and number >= $2 order by number limit $3;

-- name: GetAttempt :one
select result from attempts where gate_id = $1 and number = $2;

-- name: IsRunning :one
select exists (select from gates where id = $1 and state = 'running');

-- name: ListQuietGates :many
select id from gates g where state <> 'done' and updated_at < now() - make_interval(secs => @seconds::float8)
  and not exists (select from outbox where key = g.id);

-- name: ClaimQuietGate :one
update gates set sweeps = sweeps + 1, updated_at = now()
where id = @id and state <> 'done' and updated_at < now() - make_interval(secs => @seconds::float8)
returning *;

-- name: ForgetEverything :exec
with a as (delete from outbox), b as (delete from versions), c as (delete from agents), d as (delete from agent_edits), i as (delete from put_items),
  e as (delete from projects), f as (delete from runs), g as (delete from audit), h as (update audit_head set sequence = 0, hash = ''),
  j as (delete from activity_changes), k as (delete from activity), l as (delete from failures), places as (delete from server_places)
delete from gates;
