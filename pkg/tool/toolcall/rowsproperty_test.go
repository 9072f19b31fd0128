package toolcall_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

var schemas = flag.Uint64("schemas", 20, "how many random schemas to try, from seed 1")

// A randomSchema has tables t0, t1 and so on. Each has an id, a number, a value of some type and a parent.
type randomSchema struct {
	*rand.Rand
	values [][]string
	nextID int
}

func (s *randomSchema) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

var valuesByType = [][]string{
	{"text", "''", `'a "b", (c) \ d'`, "'NULL'", "E'é\\n'"},
	{"json", `'{"a":  1}'`, "'null'", `'[1.0, "x"]'`},
	{"float8", "0.1", "'NaN'", "1e-300"},
	{"timestamptz", "'2020-02-29 12:00:00.000001+05'", "'infinity'"},
	{"text[]", "'{}'", `'{"a,b",NULL}'`},
	{"bytea", `'\x00ff'`, "''"},
	{"interval", "'-1 day +2 hours'", "'1 mon'"},
	{"numeric", "1.50", "1.5", "12345678901234567890.123"},
}

const triggerFunctions = `
	create table log (id serial primary key, entry text);
	create function audit() returns trigger language plpgsql as
		'begin insert into log (entry) values (tg_op); return null; end';
	create function touch() returns trigger language plpgsql as 'begin new.touched = clock_timestamp(); return new; end';
	create function tally() returns trigger language plpgsql as $$ begin
		execute format('update %I set n = n + $1 where id = $2', tg_argv[0])
			using case tg_op when 'INSERT' then 1 else -1 end, coalesce(new.parent, old.parent);
		return null;
	end $$;`

func (s *randomSchema) create() string {
	sql, keyed := triggerFunctions, []string{}
	for i := range 3 + s.IntN(3) {
		name, kind := fmt.Sprint("t", i), valuesByType[s.IntN(len(valuesByType))]
		s.values = append(s.values, append([]string{"null"}, kind[1:]...))
		key := " primary key"
		if i > 0 && s.IntN(4) == 0 {
			key = ""
		} else {
			keyed = append(keyed, name)
		}
		parent, partitioned := s.pick(keyed...), s.IntN(4) == 0
		sql += fmt.Sprintf(`create table %s (id int%s, n int, v %s, parent int references %s on delete %s on update %s %s,
			touched timestamptz %s)`, name, key, kind[0], parent, s.pick("cascade", "cascade", "set null", "no action"),
			s.pick("cascade", "cascade", "set null"), s.pick("", "deferrable initially deferred"),
			s.pick("", ", twice int generated always as (n * 2) stored"))
		if partitioned {
			sql += fmt.Sprintf(` partition by range (id); create table %[1]s_low partition of %[1]s for values from (0) to (4);
				create table %[1]s_rest partition of %[1]s default`, name)
		}
		sql += fmt.Sprintf("; insert into %s (id, n, parent) select i, i %% 3, 1 + i / 3 from generate_series(1, 6) i;", name)
		if key == "" {
			sql += fmt.Sprintf("insert into %[1]s (id, n, parent) select id, n, parent from %[1]s where id < 4;", name)
		}
		sql += fmt.Sprintf(s.pick(
			"-- %s %s\n",
			"create trigger a after insert or update or delete on %[1]s for each row execute function audit();",
			"create trigger b before update on %[1]s for each row execute function touch();",
			"create trigger c after insert or delete on %s for each row execute function tally(%s);",
			"create constraint trigger d after insert or delete on %s initially deferred for each row execute function tally(%s);",
		), name, parent)
	}
	return sql
}

func (s *randomSchema) statement() string {
	i := s.IntN(len(s.values))
	where := fmt.Sprintf("id %% %d = %d", 3+s.IntN(4), s.IntN(3))
	parent := s.pick("null", "1", "2", "3")
	s.nextID += 20
	return fmt.Sprintf(s.pick(
		"insert into t%[1]d (id, n, v, parent) values (%[4]d, 0, %[3]s, %[5]s)",
		"insert into t%[1]d (id, n, v, parent) values (%[4]d, 0, %[3]s, %[5]s)",
		"update t%[1]d set n = n + 1, v = %[3]s where %[2]s",
		"update t%[1]d set parent = %[5]s where %[2]s",
		"update t%[1]d set id = id + %[4]d where %[2]s",
		"delete from t%[1]d where %[2]s",
	), i, where, s.pick(s.values[i]...), s.nextID, parent)
}

// A snapshot counts each row, spelt with its table. It knows nothing of the journal.
type snapshot map[string]int

func spellRow(table string, columns []string, row *twinv1.Row, withNoise bool) string {
	for i, cell := range row.GetCells() {
		if withNoise || columns[i] != "touched" {
			table += fmt.Sprintf(" %v%q", cell.Text == nil, cell.GetText())
		}
	}
	return table
}

func (w *liveWorld) snapshot(tables int, withNoise bool) snapshot {
	names, rows := []string{}, snapshot{}
	for i := range tables {
		names = append(names, fmt.Sprint("t", i))
	}
	if withNoise {
		names = append(names, "log")
	}
	for _, name := range names {
		results, err := w.admin.Run(w.t.Context(), pgtext.SQL("table "+name))
		if err != nil {
			w.t.Fatal(err)
		}
		var columns []string
		for _, field := range results[0].Fields {
			columns = append(columns, field.Name)
		}
		for _, row := range results[0].Rows {
			rows[spellRow(name, columns, pgtext.ToRow(row), withNoise)]++
		}
	}
	return rows
}

func (s snapshot) minus(other snapshot) snapshot {
	difference := maps.Clone(s)
	for row, n := range other {
		difference[row] -= n
	}
	maps.DeleteFunc(difference, func(_ string, n int) bool { return n == 0 })
	return difference
}

func recorded(written *gatev1.Written) snapshot {
	rows := snapshot{}
	for _, change := range written.GetChanges() {
		if change.GetBefore() != nil {
			rows[spellRow(change.GetTable(), change.GetColumns(), change.GetBefore(), true)]--
		}
		if change.GetAfter() != nil {
			rows[spellRow(change.GetTable(), change.GetColumns(), change.GetAfter(), true)]++
		}
	}
	return rows.minus(nil)
}

func TestRandomCallsAreRecordedAndUndone(t *testing.T) {
	t.Parallel()
	w, seen := newLiveWorld(t, nil), map[string]int{}
	w.sql("set timezone = 'UTC'")
	// The tools' own settings must not change how rows are spelt.
	w.database.Settings = map[string]string{"timezone": "Asia/Kolkata", "extra_float_digits": "-3", "bytea_output": "escape"}
	for seed := range *schemas {
		t.Run(fmt.Sprint("seed-", seed+1), func(t *testing.T) {
			s := &randomSchema{Rand: rand.New(rand.NewPCG(seed+1, 19))}
			if w.t, w.ignore = t, nil; s.IntN(4) > 0 {
				w.ignore = liverows.Ignore{{Name: "log"}, {Name: "*", Columns: []string{"touched"}}}
			}
			w.sql("drop schema public cascade; create schema public;" + s.create())
			w.sql(liverows.InstallSQL("", nil))
			if err := w.admin.Forget(t.Context()); err != nil {
				t.Fatal(err)
			}
			for range 8 {
				seen[w.writeAndUndo(s)]++
			}
		})
	}
	t.Log(seen)
	// An undo that always refused would keep every promise.
	for _, kind := range []string{"undone", "undone beside another", "refused beside another"} {
		if seen[kind] < int(*schemas)/4 || seen["refused"] > seen["undone"] {
			t.Errorf("too few were %s: %v", kind, seen)
		}
	}
}

// writeAndUndo makes up to three calls, perhaps lets another session write, and undoes the calls.
func (w *liveWorld) writeAndUndo(s *randomSchema) string {
	t, tables, exact := w.t, len(s.values), w.ignore == nil
	start := w.snapshot(tables, exact)
	var calls []*gatev1.Written
	for range 1 + s.IntN(3) {
		statements := []string{s.statement(), "savepoint s", s.statement(), s.pick("rollback to s", "release s"), s.statement()}
		before, run := w.snapshot(tables, true), w.run(false, statements[:1+s.IntN(len(statements))]...)
		step := w.call(run)
		if want := w.snapshot(tables, true).minus(before); !maps.Equal(recorded(run.Written), want) ||
			step.GetOutcome() == gatev1.Outcome_OUTCOME_BROKEN {
			t.Fatalf("%q gave %v, and recorded%swant %v", statements, step, spell(run.Written), want)
		}
		if len(run.Written.GetChanges()) > 0 {
			calls = append(calls, run.Written)
		}
	}
	if slices.Reverse(calls); len(calls) == 0 {
		return "nothing"
	}
	written, beside := w.snapshot(tables, exact), ""
	// The other session commits either first, or while the undo waits for its locks.
	if s.IntN(2) == 0 && w.admin.Script(t.Context(), "begin; "+s.statement()+"; set constraints all immediate") == nil {
		beside = " beside another"
	} else {
		w.sql("rollback")
	}
	theirs, whole := w.snapshot(tables, exact), w.snapshot(tables, true)
	committed := make(chan error, 1)
	commit := func() { committed <- w.admin.Script(t.Context(), "commit") }
	if beside != "" && s.IntN(2) == 0 {
		time.AfterFunc(40*time.Millisecond, commit)
	} else {
		commit()
	}
	obstacles := w.undo(true, calls...)
	if err := <-committed; err != nil {
		t.Fatal(err)
	}
	if obstacles != "" {
		if changed := w.snapshot(tables, true).minus(whole); len(changed) > 0 {
			t.Fatalf("an undo that was refused changed %v", changed)
		}
		if beside == "" && !exact {
			t.Log("refused:", obstacles)
		}
		return "refused" + beside
	}
	// It has changed exactly what the calls did, the other way round, so all that the other session wrote stands.
	if got, want := w.snapshot(tables, exact).minus(theirs), start.minus(written); !maps.Equal(got, want) {
		t.Fatalf("the undo changed %v\nwant %v", got, want)
	}
	return "undone" + beside
}
