-- name: AddRun :one
insert into runs (id, project, agent, team, version, caller, started_by, sandbox, simulated, holder, held_until, people)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now() + make_interval(secs => @hold_seconds::float8), coalesce(@people::text[], '{}'))
on conflict (id) do nothing
returning *;

-- name: GetRun :one
select * from runs where id = $1;

-- name: AddStartedRun :execrows
insert into runs (id, project, agent, team, version, caller, started_by, sandbox, simulated, holder, outcome, state, trace, turns, usage, latency_micros, cost_nano_usd, held_until, people)
values ($1, $2, $3, $4, $5, $6, $7, $8, false, $9, $10, $11, $12, $13, $14, $15, $16, now() + make_interval(secs => @hold_seconds::float8), coalesce(@people::text[], '{}'))
on conflict (id) do nothing;

-- name: HoldRun :one
update runs set holder = @holder, held_until = now() + make_interval(secs => @hold_seconds::float8),
  outcome = case when @turn::boolean then 'running' when outcome = 'running' then 'failed' else outcome end,
  version = case when @turn::boolean then @version::integer else version end,
  people = case when not people @> @people::text[] then people || @people::text[] else people end
where id = @id and (holder = '' or held_until <= now())
returning *;

-- name: RenewHold :one
update runs set
  holder = case when @close::boolean then '' else holder end,
  held_until = now() + make_interval(secs => @hold_seconds::float8)
where id = @id and holder = @holder
returning project, agent, team, version, caller, started_by, policy_blocks;

-- name: SaveRun :exec
update runs set state = $2, trace = $3, turns = $4, policy_blocks = $5, usage = $6, latency_micros = $7, cost_nano_usd = $8,
  outcome = coalesce(nullif(@outcome::text, ''), outcome)
where id = $1;

-- name: ListRuns :many
select id, place, project, agent, team, version, outcome, caller, started_by, sandbox, simulated, turns, policy_blocks, usage, latency_micros, started_at, flagged
from runs
where place < @before and (@project::text = '' or project = @project) and (@agent::text = '' or agent = @agent)
  and (@team::text = '' or team = @team) and (@version::integer = 0 or version = @version)
  and (@outcome::text = '' or outcome = @outcome) and caller_has(caller, @caller::jsonb)
  and (caller_marks(@caller::jsonb) = '{}' or caller_marks(caller) @> caller_marks(@caller::jsonb))
order by place desc limit @page_size;

-- name: LockCallersRuns :many
select id, (holder <> '' and held_until > now() or exists (select from calls c where c.run_id = runs.id and c.state in (2, 3, 8)))::boolean as busy
from runs where runs.project = @project and @team::text in ('', runs.team) and caller_has(runs.caller, @caller::jsonb)
  and caller_marks(runs.caller) @> caller_marks(@caller::jsonb)
for update of runs;

-- name: DeleteRuns :execrows
delete from runs where id = any(@ids::text[]);

-- name: FailAbandonedRuns :exec
update runs set outcome = 'failed' where outcome = 'running' and held_until < now();

-- name: DropIdleSecrets :exec
with calls_dropped as (update calls set sealed = null where sealed is not null and state in (4, 5, 6, 7) and updated_at < now() - interval '8 days')
update runs set state = null where state is not null and held_until < now() - interval '8 days';

-- name: AddCall :exec
insert into calls (id, run_id, project, agent, team, caller, tool, fingerprint, state, arguments, result, sealed, transaction, policy, requested_by, expires_at, rows, version, people)
values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, coalesce((select r.people from runs r where r.id = $2), '{}'));

-- name: AddUndo :exec
insert into calls (id, run_id, project, agent, team, caller, tool, fingerprint, state, arguments, result, transaction, policy, requested_by)
select @id::text, c.run_id, c.project, c.agent, c.team, c.caller, @tool, convert_to(@id::text, 'UTF8'), 0, @arguments, '', '', '', @requested_by::text[]
from calls c where c.id = @undoes
on conflict (id) do nothing;

-- name: ListCallsOfVersion :many
select c.id from runs r join calls c on c.run_id = r.id
where r.project = @project and r.agent = @agent and @team::text in ('', r.team) and c.state in (2, 3, 4, 8)
  and coalesce(nullif(c.version, 0), r.version) = @version::integer and c.id not like '%-undo'
order by c.place limit @most;

-- name: FlagRun :exec
update runs set flagged = true where id = $1;

-- name: FindOpenCalls :many
select * from calls where fingerprint = $1 and state in (1, 2, 3, 8);

-- name: GetCall :one
select * from calls where id = $1;

-- name: LockCall :one
select * from calls where id = $1 for update;

-- name: GetCalls :many
select * from calls where id = any(@ids::text[]);

-- name: ListCallsOfRun :many
select * from calls where run_id = @run_id or id = any(@ids::text[]) order by place;

-- name: ListApprovals :many
select * from calls
where place > @after and @project::text in ('', project) and @team::text in ('', team) and @agent::text in ('', agent)
  and (state in (1, 2, 3, 8) and (state = 8 or state = 1 and expires_at > now()) or @all_states::boolean and (expires_at is not null or decided_by <> ''))
order by place limit @page_size;

-- name: ListApprovalsBackwards :many
select * from calls
where place < @before and (@project::text = '' or project = @project) and (@team::text = '' or team = @team) and @agent::text in ('', agent)
  and (expires_at is not null or decided_by <> '' or state = 8)
order by place desc limit @page_size;

-- name: SaveCall :exec
update calls set state = @state::integer, result = @result, sealed = @sealed, rows = @rows, version = @version, transaction = @transaction, decided_by = @decided_by, reason = @reason, updated_at = now()
where calls.id = @id;

-- name: JoinCall :exec
-- The people of the run that joins have asked for the call too.
with joined as (insert into joined_calls (call_id, run_id) values (@call_id, @run_id) on conflict do nothing)
update calls c set people = c.people || r.people from runs r
where c.id = @call_id and r.id = @run_id and not c.people @> r.people;

-- name: ListRunsOfApproval :many
select run_id from run_approvals where call_id = $1;

-- name: ListRunsThatWaitForNothing :many
select id from runs r where outcome = 'awaiting_approval' and not exists (select from run_approvals a where a.run_id = r.id and a.state in (1, 2, 3));

-- name: EndWaiting :exec
-- It leaves a locked run to the sweeper, since whoever has it may be waiting for one of these calls.
update runs r set outcome = case
  when exists (select from run_approvals a where a.run_id = r.id and a.state in (5, 8)) then 'failed'
  when r.policy_blocks > 0 then 'blocked' else 'answered' end
where r.id in (
  select w.id from runs w where w.id = any(@ids::text[]) and w.outcome = 'awaiting_approval'
    and not exists (select from run_approvals a where a.run_id = w.id and a.state in (1, 2, 3))
  for no key update of w skip locked
);

-- name: LockOverdueCalls :many
select * from calls where state = 1 and expires_at <= now() limit 1000 for update skip locked;

-- name: ClaimStalledCalls :many
update calls set updated_at = now()
where state in (2, 3) and updated_at < now() - make_interval(secs => @seconds::float8)
returning id;

-- name: ReleaseHolds :exec
with histories as (delete from history_holds)
update runs set holder = '', held_until = now() where holder <> '' and held_until > now();
