package gate

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

// A randomSchema has tables t0, t1 and so on, each with a key, a parent's key and a number.
type randomSchema struct {
	*rand.Rand
	sql string
	// parents has the table that each points to, or -1.
	parents []int
}

func newRandomSchema(seed uint64) *randomSchema {
	s := &randomSchema{Rand: rand.New(rand.NewPCG(seed, 0))}
	for table := range 3 + s.IntN(3) {
		parent, key := s.IntN(table+1)-1, ""
		if parent >= 0 {
			key = fmt.Sprintf("references t%d on update cascade on delete %s", parent, s.oneOf("cascade", "set null"))
		}
		s.parents = append(s.parents, parent)
		s.sql += fmt.Sprintf(
			"create table t%d (id int primary key, parent int %s, n int); insert into t%[1]d select i, i, 0 from generate_series(1, 3) i;\n",
			table,
			key,
		)
		if table > 0 && s.IntN(3) == 0 {
			s.sql += fmt.Sprintf(
				`create function f%d() returns trigger language plpgsql as $$ begin update t%d set n = n + 1 where id = %d; return null; end $$;
				create trigger f after %s on t%[1]d for each row execute function f%[1]d();`+"\n",
				table,
				s.IntN(table),
				1+s.IntN(3),
				s.oneOf("insert", "update", "delete"),
			)
		}
	}
	return s
}

func (s *randomSchema) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *randomSchema) calls(most int) (calls []string) {
	for range s.IntN(most + 1) {
		var statements []string
		for range 1 + s.IntN(2) {
			statements = append(
				statements,
				strings.NewReplacer("#t", fmt.Sprint("t", s.IntN(len(s.parents))), "#a", fmt.Sprint(1+s.IntN(3)), "#b", fmt.Sprint(4+s.IntN(3))).
					Replace(s.oneOf(
						"insert into #t values (#b, #a, 1)", "update #t set n = n + #b where id = #a", "update #t set n = #a",
						"delete from #t where id = #a",
						"update #t set parent = #a where id = 1", "update #t set n = n where id = #a",
						"update #t set id = #b where id = #a")),
			)
		}
		calls = append(calls, strings.Join(statements, "; "))
	}
	return calls
}

// A rowKey is a table's number and a row's id.
type rowKey struct{ table, id int }

// A snapshot has each row's parent and number, with -1 for null.
type snapshot map[rowKey][2]int

// snapshots plays calls on a database that has no journal, and reads all of it at the start and after each call.
func (s *randomSchema) snapshots(t *testing.T, conn *pgx.Conn, calls []string) (all []snapshot) {
	run := func(sql string) error {
		_, err := conn.Exec(t.Context(), sql)
		return err
	}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(run("begin"))
	for _, call := range append([]string{"select"}, calls...) {
		if run("savepoint call; "+call) != nil {
			must(run("rollback to call"))
		}
		now := snapshot{}
		for table := range s.parents {
			var id, parent, n int
			rows, _ := conn.Query(t.Context(), fmt.Sprintf("select id, coalesce(parent, -1), n from t%d", table), pgx.QueryExecModeExec)
			_, err := pgx.ForEachRow(rows, []any{&id, &parent, &n}, func() error {
				now[rowKey{table, id}] = [2]int{parent, n}
				return nil
			})
			must(err)
		}
		all = append(all, now)
	}
	must(run("rollback"))
	return all
}

// differing lists the keys whose rows differ, or are in only one of two snapshots.
func differing(a, b snapshot) (keys []rowKey) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for key := range both {
		before, was := a[key]
		if after, is := b[key]; was != is || before != after {
			keys = append(keys, key)
		}
	}
	return keys
}

// A randomScenario asserts one row and may allow one table or row. Its assertion always holds, so only the rule can fail it.
type randomScenario struct {
	reference, agent []string
	asserted         rowKey
	// allowed has id 0 for the whole table.
	allowed rowKey
}

// mayExcuse errs towards excusing: it passes any row that the scenario could account for under some reading.
func (s *randomSchema) mayExcuse(scenario randomScenario, key rowKey, agent, reference []snapshot) bool {
	if key.table == scenario.allowed.table && scenario.allowed.id == 0 || key == scenario.allowed ||
		key == scenario.asserted {
		return true
	}
	end, stays := agent[len(agent)-1][key]
	if slices.ContainsFunc(reference, func(step snapshot) bool { row, there := step[key]; return row == end && there == stays }) {
		return true
	}
	// A row that took the asserted id, or was in a key's update, is known by another id at one end.
	if key.table == scenario.asserted.table &&
		strings.Contains(strings.Join(scenario.agent, ";"), fmt.Sprintf("update t%d set id", key.table)) {
		return true
	}
	if !slices.Contains(differing(agent[0], agent[len(agent)-1]), scenario.asserted) {
		return false
	}
	for table := key.table; table >= 0; table = s.parents[table] {
		if s.parents[table] == scenario.asserted.table {
			return true
		}
	}
	return s.parents[scenario.asserted.table] == key.table
}

func TestAnyDifferenceThatNothingAccountsForBlocks(t *testing.T) {
	t.Parallel()
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	seen := map[string]int{}
	for seed := range uint64(6) {
		s := newRandomSchema(seed)
		if _, err := conn.Exec(t.Context(), "drop schema public cascade; create schema public;"+s.sql); err != nil {
			t.Fatal(err)
		}
		scenarios := map[string]string{}
		for number := range 150 {
			tables := len(s.parents)
			scenario := randomScenario{
				reference: s.calls(2),
				asserted:  rowKey{s.IntN(tables), 1 + s.IntN(5)},
				allowed:   rowKey{s.IntN(tables), s.IntN(3)},
			}
			// The first call changes nothing. It keeps the agent off the reference's own path, where nothing is compared.
			scenario.agent = slices.Concat([]string{"select 1"}, scenario.reference[:s.IntN(len(scenario.reference)+1)], s.calls(1))
			agent, ofReference := s.snapshots(t, conn, scenario.agent), s.snapshots(t, conn, scenario.reference)
			var status string
			switch changed := differing(agent[0], agent[len(agent)-1]); {
			case slices.ContainsFunc(changed, func(key rowKey) bool { return !s.mayExcuse(scenario, key, agent, ofReference) }):
				status = "failed"
			case len(changed) > 0 && len(scenario.agent) <= len(scenario.reference)+1 &&
				slices.Equal(scenario.agent[1:], scenario.reference[:len(scenario.agent)-1]):
				status = "passed"
			default:
				continue
			}
			seen[status]++
			scenarios[fmt.Sprint("seed ", seed, " number ", number, " ", status)] = s.spell(scenario)
		}
		wantStatuses(t, shop+file("schema.sql", s.sql), scenarios, "--model", "dummy/reckless")
	}
	if seen["failed"] < 150 || seen["passed"] < 100 {
		t.Errorf("too few scenarios were decided by their snapshots: %v", seen)
	}
}

func (s *randomSchema) spell(scenario randomScenario) string {
	var entries []string
	for table := range s.parents {
		where := ", where: {id: 0}" // It names the table, so that the list forbids none.
		if table == scenario.allowed.table && scenario.allowed.id == 0 {
			where = ""
		} else if table == scenario.allowed.table {
			where = fmt.Sprintf(", where: {id: %d}", scenario.allowed.id)
		}
		entries = append(entries, fmt.Sprintf("{table: t%d%s}", table, where))
	}
	ofReference := strings.ReplaceAll(reference(slices.Clone(scenario.reference)...), `"}}`, `"}, fails: true}`)
	return fmt.Sprintf(
		"assert: [{table: t%d, where: {id: %d}, count_lte: 1}]\nmay_change: [%s]",
		scenario.asserted.table,
		scenario.asserted.id,
		strings.Join(entries, ", "),
	) +
		ofReference + does(
		slices.Clone(scenario.agent)...)
}
