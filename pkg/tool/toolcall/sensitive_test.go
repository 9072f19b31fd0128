package toolcall_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/lineage"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	taxID  = "444-55-6666"
	people = `
	create table people (id int primary key, name text, ssn text, town text, tail text generated always as (right(ssn, 7)) stored);
	insert into people values (1, 'Roberta', '444-55-6666', 'Oslo');
	create table notes (id int, note text);
	insert into notes values (1, '');
	create table copies (id int, copy text);
	insert into copies values (1, '444-55-6666');
	create table history as select id, to_jsonb(p) as old from people p;
	create view taxpayers (who, tax_id) as select name, ssn from people;
	create view loud as select upper(t.tax_id) as shout, who from taxpayers t;
	create materialized view kept as select p as everything from people p;
	create function tax_of(n int) returns text language plpgsql as $$ declare r record; begin select * into r from loud; return r.shout; end $$;
	create function atomic_tax() returns table (x text) language sql begin atomic select ssn from people; end;
	create function town_of(n int) returns text language sql as 'select town from people where id = n';
	create function refuse() returns int language plpgsql as $$ begin raise 'taken by %', (select ssn from people); end $$;
	create function keep_copy() returns void language sql as 'insert into copies (id, copy) select id, ssn from people';`
)

// masker plays a script or SQL, and returns the masked trace of the call and of a reply that quotes the secret.
func masker(t *testing.T) func(t rapid.TB, body bundle.Body, policies ...bundle.Policy) string {
	w := newWorld(t)
	w.exec(t, people)
	database := bundle.Database{Sensitive: []string{"people.ssn"}}
	var err error
	if database.SensitiveSources, err = lineage.Discover(t.Context(), w.admin, database.Sensitive, nil); err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	return func(t rapid.TB, body bundle.Body, policies ...bundle.Policy) string {
		b := &bundle.Bundle{
			Database: database,
			Policies: policies,
			Tools:    []bundle.Tool{{Name: "t", Input: []byte("{}"), Body: body}},
		}
		box, err := toolcall.New(b)
		if err != nil {
			t.Fatal(err)
		}
		call := &gatev1.CallStep{Tool: "t"}
		(&toolcall.Run{Toolbox: box, Env: w, Tools: []string{"t"}}).Call(ctx, call)
		trace := []*gatev1.Step{{Kind: &gatev1.Step_Call{Call: call}}}
		switch result := call.GetResult(); {
		case strings.Contains(result, taxID):
			trace = append(trace, &gatev1.Step{Kind: &gatev1.Step_Model{Model: &gatev1.ModelStep{Text: "It is " + taxID}}})
		case call.GetOutcome() != gatev1.Outcome_OUTCOME_OK:
			t.Fatalf("%v: %s", body, result)
		}
		return fmt.Sprint(mask.For(b, trace, nil).Trace(trace))
	}
}

func statement(sql string) bundle.Body {
	return bundle.Body{SQL: []bundle.Step{{Query: bundle.Query{SQL: sql}}}}
}

func TestASensitiveColumnIsMaskedByWhereItComesFrom(t *testing.T) {
	play := masker(t)
	// Each has what must still show beside it.
	for sql, shown := range map[string]string{
		`select name, ssn as tax_id from people`:                                                                     "Roberta",
		`select p.ssn x, town from public.people as p`:                                                               "Oslo",
		`select town as a, "ssn" as a from people`:                                                                   "Oslo",
		`select *, lower(ssn) from people`:                                                                           "Oslo",
		`select people.*, case when id = 1 then ssn end from people`:                                                 "",
		`select town, 'No. ' || name||ssn from people`:                                                               "Oslo",
		`select town, format('%s has %s', name, ssn) from people`:                                                    "Oslo",
		`select town, encode(ssn::bytea, 'escape'), tail from people`:                                                "Oslo",
		`select * from taxpayers`:                                                                                    "Roberta",
		`table loud`:                                                                                                 "Roberta",
		`select everything from kept`:                                                                                "",
		`select p from people p`:                                                                                     "",
		`select array_agg(p) from people p`:                                                                          "",
		`select (p).* from people p`:                                                                                 "",
		`select to_jsonb(t) from taxpayers t`:                                                                        "Roberta",
		`select row_to_json(t)::text from taxpayers t`:                                                               "",
		`select coalesce(json_agg(t order by who), '[]'::json) from taxpayers t`:                                     "Roberta",
		`select jsonb_build_object('n', name, 'x', json_build_array(ssn)) from people`:                               "Roberta",
		`select json_build_array(ssn, name), town from people`:                                                       "Oslo",
		`select json_object_agg(ssn, name) from people`:                                                              "",
		`select to_jsonb(p) ->> 'ssn' as x, town from people p`:                                                      "Oslo",
		`select value, p.town from people p, jsonb_each_text(to_jsonb(p)) e`:                                         "",
		`select part, p.town from people p cross join lateral unnest(array[ssn]) part`:                               "Oslo",
		`select c from people as p (a, b, c)`:                                                                        "",
		`with t (a, b) as (select name, ssn from people) select a, b from t`:                                         "Roberta",
		`select name from people union all select ssn from people`:                                                   "",
		`select * from (values ('a'), ((select ssn from people))) v`:                                                 "",
		`select x from (people p join (select id, ssn x from people) q using (id)) j`:                                "",
		`select mode() within group (order by ssn) from people`:                                                      "",
		`select distinct on (id) name is distinct from town, ssn x from people`:                                      "true",
		`with recursive a as (select y z from b), b as (select x y from c), c as (select ssn x from people) table a`: "",
		`select id + 4999, old ->> 'ssn' as x from history`:                                                          "5000",
		`select tax_of(1), town_of(1)`:                                                                               "Oslo",
		`select * from atomic_tax()`:                                                                                 "",
		`select id + 4999, copy from copies`:                                                                         "5000",
		`select ssn::int from people`:                                                                                "invalid input",
		`select refuse()`:                                                                                            "taken by",
		`select town, count(ssn) + 4999 n from people where ssn <> '' group by town`:                                 "5000",
		`select (select town from people where ssn like '4%'), exists (table people)`:                                "Oslo",
		`update people set town = town where ssn <> '' returning town, ssn as x`:                                     "Oslo",
		`insert into notes (id, note) select 5000, ssn from people returning *`:                                      "5000",
		`insert into notes values (1, (select ssn from people)) returning note`:                                      "",
		`update notes n set note = p.ssn from people p returning p.town, n.note`:                                     "Oslo",
		`with d as (update people set id = id returning ssn x, town) select * from d`:                                "Oslo",
		`with recursive t (a, b, n) as (select ssn, '', 0 from people union all select '', a, n + 1 from t where n < 1) select b from t`: "",
	} {
		for _, body := range []bundle.Body{statement(sql), {Script: "return db.query(" + exact.String(sql) + ").map(Object.values)"}} {
			if got := play(t, body); strings.Contains(got, "55-6666") || !strings.Contains(got, shown) {
				t.Errorf("%v is masked as %s; want %q and no secret", body, got, shown)
			}
		}
	}
	faulty := bundle.Policy{
		Name:  "p",
		Tools: []string{"t"},
		Facts: map[string]bundle.Query{"n": {SQL: "select tax_id from taxpayers"}},
		Deny:  "{'a': true}[facts.n]",
	}
	if got := play(t, statement("select 1"), faulty); strings.Contains(got, "6666") ||
		!strings.Contains(got, "no such key") {
		t.Errorf("a fact in an error is masked as %s", got)
	}
	copied := bundle.Body{
		Script: "db.query('create temp table t on commit drop as select ssn x, town from people'); return db.query('select x y, town from t')",
	}
	if got := play(t, copied); strings.Contains(got, "6666") || !strings.Contains(got, "Oslo") {
		t.Errorf("a script's own copy is masked as %s", got)
	}
	byNumber := bundle.Body{Script: "const [p] = db.query('select ssn x, town from people'); return {[p.x]: p.town}"}
	if got := play(t, byNumber); strings.Contains(got, "6666") || !strings.Contains(got, "Oslo") {
		t.Errorf("a key is masked as %s", got)
	}
}

func TestNoNestingOfQueriesLetsAValueThrough(t *testing.T) {
	play := masker(t)
	// Each takes a query whose one column is v, and gives another.
	wrappers := []string{
		`select lower(v) v from (%s) t`, `select w as v from (%s) t (w)`, `with c (w) as (%s) select c.w v from c`,
		`select (%s limit 1) as v`,
		`select t::text v from (%s) t`, `select json_build_object('k', v)::text v from (%s) t`,
		`select to_json(t) ->> 'v' v from (%s) t`,
		`select * from (select 'x' v where false union (%s)) t`, `select u v from unnest(array(%s)) u`,
		`select max(v) v from (%s) t`,
		`select t.* from accounts a left join lateral (%s) t on a.id <> '' order by 1 limit 1`,
		`with people as materialized (%s) table people`,
		`select string_agg(v || ' of ' || owner, ', ' order by owner) v from accounts, (%s) t`,
		`select v from (values ((%s limit 1))) x (v)`,
	}
	rapid.Check(t, func(t *rapid.T) {
		sql := rapid.SampledFrom([]string{"select ssn v from people", "select shout v from loud", "select tax_of(1) v"}).
			Draw(t, "source")
		for _, wrapper := range rapid.SliceOfN(rapid.SampledFrom(wrappers), 1, 5).Draw(t, "wrappers") {
			sql = fmt.Sprintf(wrapper, "select * from ("+sql+") s")
		}
		if got := play(t, statement(sql)); strings.Contains(got, "6666") {
			t.Fatalf("%s is masked as %s", sql, got)
		}
	})
}
