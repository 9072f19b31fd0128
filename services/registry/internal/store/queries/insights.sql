-- name: FoldActivity :exec
with taken as (delete from activity_changes returning *)
insert into activity as a
select day, project, agent, team, sum(runs), sum(turns), sum(cost_nano_usd), sum(latency_micros), sum(policy_blocks), sum(failed_runs) from taken group by 1, 2, 3, 4 order by 1, 2, 3, 4
on conflict (day, project, agent, team) do update set
  runs = a.runs + excluded.runs, turns = a.turns + excluded.turns, cost_nano_usd = a.cost_nano_usd + excluded.cost_nano_usd,
  latency_micros = a.latency_micros + excluded.latency_micros, policy_blocks = a.policy_blocks + excluded.policy_blocks,
  failed_runs = a.failed_runs + excluded.failed_runs;

-- name: ListActivity :many
select project, agent, (day - @first::date)::integer as place, sum(runs)::bigint as runs, sum(turns)::bigint as turns,
  sum(cost_nano_usd)::bigint as cost_nano_usd, sum(latency_micros)::bigint as latency_micros, sum(policy_blocks)::bigint as policy_blocks,
  sum(failed_runs)::bigint as failed_runs
from (select * from activity union all select * from activity_changes) a
where day >= @first::date and @project::text in ('', project) and @team::text in ('', team) and @agent::text in ('', agent)
group by project, agent, day order by project, agent;

-- name: ListGateHeads :many
select g.id, g.request, g.project, g.team, g.actor, g.state, g.verdict, g.models, g.total, g.passed, g.failed, g.not_graded, g.created_at, g.updated_at,
  coalesce(v.number, 0)::integer as version, coalesce(v.state, 0)::integer as version_state
from gates g left join versions v on v.gate_id = g.id
where g.actor <> '' and @project::text in ('', g.project) and @team::text in ('', g.team)
  and (g.created_at, g.id) < (coalesce((select b.created_at from gates b where b.id = @before::text), 'infinity'), @before::text)
order by g.created_at desc, g.id desc limit @page_size;

-- name: GetGateHead :one
select g.id, g.request, g.project, g.team, g.actor, g.state, g.verdict, g.models, g.total, g.passed, g.failed, g.not_graded, g.created_at, g.updated_at,
  coalesce(v.number, 0)::integer as version, coalesce(v.state, 0)::integer as version_state
from gates g left join versions v on v.gate_id = g.id where g.id = $1;

-- name: NoteVerdict :one
-- It counts again, since a running gate counts only each attempt's first result, and a worse one may have followed.
with counted as (
  select count(*) filter (where a.severity = 0) as passed, count(*) filter (where a.severity = 1) as not_graded, count(*) filter (where a.severity > 1) as failed
  from attempts a where a.gate_id = @id::text
)
update gates g set verdict = @verdict::integer, models = @models::text[], passed = c.passed, not_graded = c.not_graded, failed = c.failed
from counted c where g.id = @id::text
returning g.passed, g.failed;

-- name: ListBriefs :many
select number, severity, coalesce(brief, result)::bytea as brief from attempts where gate_id = $1;

-- name: SetAgentCheck :exec
insert into agent_checks (project, name, source_digest, result) values ($1, $2, $3, $4)
on conflict (project, name) do update set source_digest = excluded.source_digest, result = excluded.result;

-- name: GetAgentCheck :one
select * from agent_checks where project = $1 and name = $2;

-- name: SetExploration :exec
insert into explorations (project, name, source_digest, result) values ($1, $2, $3, $4)
on conflict (project, name) do update set source_digest = excluded.source_digest, result = excluded.result;

-- name: GetExploration :one
select * from explorations where project = $1 and name = $2;
