package lineage_test

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/postgres/lineage"
)

var tracer = lineage.New([]string{"people.ssn"}, nil)

func TestWhatAStatementCopies(t *testing.T) {
	for sql, want := range map[string]lineage.Sources{
		`insert into log (who, what) select name, 'is ' || ssn from people`:                              {"log": {"what"}},
		`insert into log select name, ssn from people`:                                                   {"log": {"*"}},
		`insert into log as l (a) values (1) on conflict (a) do update set b = (select ssn from people)`: {"log": {"b"}},
		`update people p set (a, b) = (select ssn, 1), c = name where ssn = $1`:                          {"people": {"a", "b"}},
		`create temp table t on commit drop as select ssn as x, name from people`:                        {"t": {"x"}},
		`merge into log l using (select ssn x from people) p on true when matched then update set a = case when true then x end, b = 1 when not matched then insert (c, d) values (1, p.x)`: {"log": {"a", "d"}},
		`select pg_notify('news', ssn) from people`:                          {"news": {"*"}},
		`delete from log using people where log.id = people.id and ssn = $1`: {},
	} {
		if got := tracer.Trace(sql).Written; !reflect.DeepEqual(got, want) {
			t.Errorf("%s copies into %v, want %v", sql, got, want)
		}
	}
}

// A model may write the SQL.
func TestAnyTextCanBeTraced(t *testing.T) {
	words := strings.Fields(
		`with recursive t as ( ( ) ) [ ] , , . * select select from people ssn union values table insert into update set = merge using when
		matched delete returning create distinct on join rows array : 'a' over order by`,
	)
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			sql := strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 30).Draw(t, "sql"), " ")
			if taints := tracer.Trace(sql).Fields([]string{"a", "b"}); len(taints) != 2 {
				t.Fatalf("%s has %d fields", sql, len(taints))
			}
		}
	})
	endless := strings.Repeat("with recursive t as (select *, *, ssn from t, (", 200) + "select 1" +
		strings.Repeat(") x) table t", 200)
	if !tracer.Trace(endless).Fields([]string{"a"})[0].Whole {
		t.Error("what is too deep to follow is not taken to be sensitive")
	}
}
