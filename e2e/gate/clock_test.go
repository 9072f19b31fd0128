package gate

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const office = `
-- shipyard.yaml --
name: office
now: 2024-02-29T23:30:00Z
database: {schema: schema.sql}
profiles: {main: dummy/reference}
invariants:
  - {label: No future visit, sql: select id from visits where day > current_date or day > '2025-01-01'}
-- schema.sql --
create role visitor;
create extension moddatetime;
create table visits (
  id serial primary key, day date default current_date, at timestamptz default now(), old date default ('now'::text)::date,
  stamped timestamp, dynamic date, changed timestamptz
);
create function stamp() returns trigger language plpgsql as $$
begin
  new.stamped := localtimestamp(0);
  execute 'select current_date' into new.dynamic;
  return new;
end $$;
create trigger stamp before insert on visits for each row execute function stamp();
create trigger changed before update on visits for each row execute function moddatetime(changed);
create view todays as select * from visits where day = CURRENT_DATE;
insert into visits (day) values (current_date - 1), (date 'yesterday');
-- tools/tools.yaml --
- {name: visit, description: Visit., sql: insert into visits default values}
- name: times
  description: Tell the time.
  sql: select current_date, 'tomorrow'::date as next, age(timestamp '2024-02-01')::text, clock_timestamp()::date as wall
  tests:
    - {name: sql, result: [{current_date: "2024-02-29", next: "2024-03-01", age: 28 days, wall: "2024-02-29"}]}
    - name: own
      now: 2024-02-03 01:00+02
      result: [{current_date: "2024-02-02", next: "2024-02-03", age: 1 day, wall: "2024-02-02"}]
- name: argument
  description: Take a day.
  input: {properties: {day: {type: string}, word: {type: string}}}
  sql: select count(*)::int as n, @word::text as word from visits where day = @day
  tests: [{name: argument, args: {day: yesterday, word: today}, result: [{n: 2, word: today}]}]
- name: script
  description: Tell the time.
  script: return [new Date().toISOString().slice(0, 15), db.query("select current_date as d")[0].d]
  tests: [{name: script, result: ["2024-02-29T23:3", "2024-02-29"]}]
- name: touch
  description: Touch a visit.
  sql: update visits set day = day where id = 1 returning changed::date
  tests: [{name: touch, result: [{changed: "2024-02-29"}], may_change: [visits]}]
-- policies/p.yaml --
name: closed
tools: [visit]
facts: {weekday: select extract(isodow from current_date)::int}
deny: facts.weekday > 5
-- servers/desk.yaml --
{name: desk, tools: [times, argument, script, touch]}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Help., profile: main, tools: [visit, times, argument, script, touch, builtin.time]}
-- agents/clerk/scenarios/s.yaml --
name: month end
setup:
  visits: [{day: {days_ago: 2}}, {day: yesterday}]
  sql: update visits set day = current_date - 1 where id = 1
conversation:
  - user: Visit.
    reference: {calls: [{tool: visit}], reply: Done.}
    assert:
      - sql: select count(*) = 1 from todays where (at::date, old, stamped::date, dynamic) = (day, day, day, '2024-02-29')
      - sql: select array_agg(current_date - day order by id) = '{1,1,2,1,0}' from visits
  - {user: Again., now: +1h, reference: {calls: [{tool: visit}], reply: Done.}}
  - {user: On Saturday., now: 2024-03-02T10:00:00Z, reference: {calls: [{tool: visit}], reply: Closed.}}
assert:
  - {table: visits, change: inserted, where: {day: 2024-03-01}, count: 1}
  - {blocked: visit}
  - {same_as_reference: true, ignore: [at, stamped]}
`

func TestClock(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, office)
	harness.Run(t, dir, "validate").Want(t, 0)
	harness.Run(t, dir, "gate", "clerk").Want(t, 0)
	harness.Run(t, dir, "gate", "desk").Want(t, 0, "5 passed")

	harness.Write(t, dir, file("agents/clerk/scenarios/s.yaml", "name: s", "conversation: [{user: hi}]",
		"reference: {calls: [{tool: builtin.time, args: {timezone: Asia/Tokyo}}], reply: Hello.}", "assert: [{unchanged: all}]"))
	harness.Run(t, dir, "gate", "clerk", "--json").Want(t, 0, "2024-03-01T08:30")
}

func TestTheClockIsNoPartOfWhatShips(t *testing.T) {
	t.Parallel()
	const server = "-- servers/desk.yaml --\n{name: desk, tools: [clear]}\n-- tools/clear.yaml --\n" +
		"{name: clear, description: Clear., sql: delete from todays where id in (select id from visits where day > current_date),\n" +
		" tests: [{name: none, assert: [{unchanged: all}]}]}\n"
	digest := func(project string) string {
		outcome := harness.Run(t, harness.Project(t, project, server, file("agents/clerk/scenarios/s.yaml",
			"{name: s, conversation: [{user: hi}], assert: [{unchanged: all}]}")), "gate", "desk").Want(t, 0, "bundle sha256:")
		_, digest, _ := strings.Cut(outcome.Stdout, "bundle sha256:")
		return digest[:12]
	}
	if with, without := digest(office), digest(strings.Replace(office, "now: 2024-02-29T23:30:00Z", "", 1)); with != without {
		t.Errorf("the bundle is %s with a clock, and %s without", with, without)
	}
}

func TestAScenarioWithNoClockKeepsTheRealTime(t *testing.T) {
	const talk = "conversation: [{user: hi, reference: {reply: Hello.}}]\nassert: "
	wantStatuses(t, "", map[string]string{
		"its own passed":     "now: 2001-01-01T00:00:00Z\n" + talk + `[{sql: "select now() < '2001-01-02'"}]`,
		"another day failed": "now: 2001-01-01T00:00:00Z\n" + talk + `[{sql: "select current_date > '2001-01-01'"}]`,
		"real passed":        talk + `[{sql: "select now() = current_timestamp and now() > '2025-01-01'"}]`,
	})
}

func TestWhatTheClockCannotHoldForIsRefused(t *testing.T) {
	for name, tc := range map[string]struct{ old, new, want string }{
		"no zone":         {"2024-02-29T23:30:00Z", "2024-02-29T23:30:00", "with a time and its zone"},
		"going back":      {"2024-03-02T10:00:00Z", "2024-03-01T00:00:00Z", "can only move the clock on"},
		"no start":        {"now: 2024-02-29T23:30:00Z", "", "start it with now"},
		"in a function":   {"localtimestamp(0)", "'now'", "give it a cast"},
		"in a seed":       {"date 'yesterday'", "'yesterday'", "filled from the real clock"},
		"in a tool":       {"visits default values", "visits (day) values ('today')", "give it a cast"},
		"in an assertion": {"'2024-02-29')", "'today')", "give it a cast"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcome := harness.Run(t, harness.Project(t, strings.Replace(office, tc.old, tc.new, 1)), "gate", "clerk")
			if outcome.Code == 0 || !strings.Contains(outcome.Stdout+outcome.Stderr, tc.want) {
				t.Errorf("want a refusal with %q, got %+v", tc.want, outcome)
			}
		})
	}
}
