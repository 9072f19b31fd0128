package twinpool_test

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/roworder"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const jobs = `
create table jobs (id int primary key, priority int, owner text, meta json default '{}');
create table tags (name text primary key, job int references jobs);
create table log (line text);
create sequence tickets;
insert into jobs values (1, 1, 'ann'), (2, 1, 'ann'), (3, 2, 'bob'), (4, 3, 'bob');
insert into tags values ('z', 1), ('m', 1), ('a', 3);
create view ranked as select id from jobs order by id desc;
create view plain as select id from jobs;
create view next_job with (security_barrier) as select id from jobs order by priority limit 1;
create view last_job as select id from jobs order by priority desc limit 1;
create function first_of(who text) returns int language plpgsql as $$
declare found_id int;
begin
  select id into found_id from jobs where owner = who order by priority;
  return found_id;
exception when others then
  return 0;
end $$;
create function top(who text) returns int language plpgsql as $$
declare job record;
begin
  for job in select id from jobs where owner = who order by priority limit 1 loop
    select id from jobs where id = job.id limit 1 into job;
  end loop;
  return job.id;
end $$;
create function best(who text) returns int language sql stable as 'select id from jobs where owner = who order by priority limit 1';`

func TestNoResultDependsOnWhereRowsAreStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database := r.database(t, jobs)
	schema := roworder.NewSchema(r.prepare(t, database))
	cases := map[string]string{
		"select id from jobs order by priority limit 1":                                               "tie: LIMIT",
		"select id from jobs limit 2":                                                                 "tie: LIMIT",
		"select id from plain limit 2":                                                                "tie: LIMIT",
		"select id from jobs order by priority offset 1":                                              "tie: OFFSET",
		"select id from jobs order by priority desc offset 2 rows fetch next row only":                "tie: FETCH FIRST",
		"select id from jobs order by priority fetch first 1 row only for update skip locked":         "tie: FETCH FIRST",
		"select owner from jobs group by owner order by count(*) limit 1":                             "tie: LIMIT",
		"with mine as (select * from jobs) select id from mine limit 1":                               "tie: LIMIT",
		"select (select name from tags where job = j.id limit 1) from jobs j where id = 1":            "tie: LIMIT",
		"select distinct on (owner) id from jobs order by owner, priority":                            "tie: DISTINCT ON",
		"select id from (select id, row_number() over (order by priority) n from jobs) r where n = 1": "tie: a window function",
		"update jobs set owner = 'x' where id = (select id from jobs order by priority limit 1)":      "tie: LIMIT",
		"insert into log select id from jobs order by priority limit 1 returning line":                "tie: LIMIT",
		"select * from next_job": "tie: LIMIT in view next_job",
		"select first_of('ann')": "tie: SELECT INTO in function first_of",
		"select top('ann')":      "tie: LIMIT in function top",
		"select best('ann')":     "tie: LIMIT in function best",

		"select id, meta from jobs order by priority desc limit 2":                              "4,{};3,{}",
		"select id from jobs order by priority limit 2":                                         "1;2",
		"select id from jobs order by priority desc limit 1 offset 1":                           "3",
		"select owner from jobs order by priority limit 1":                                      "ann",
		"select id from jobs order by priority limit null":                                      "1;2;3;4",
		"select id from jobs order by priority limit 0":                                         "",
		"select id from jobs limit all":                                                         "1;2;3;4",
		"select count(*) from (select from jobs order by priority fetch first row with ties) t": "2",
		"select exists (select id from jobs limit 1)":                                           "t",
		"select id from ranked limit 1":                                                         "4",
		"select n from generate_series(1, 5) n limit 1":                                         "1",
		"select (select name from tags where job = j.id limit 1) from jobs j where id = 3":      "a",
		"select distinct on (owner) id from jobs order by owner, id desc":                       "2;4",
		"select distinct on (owner) owner from jobs":                                            "ann;bob",
		"select row_number() over (order by id desc) from jobs where owner = 'bob'":             "2;1",
		"(select id from jobs) union (select 9) order by 1 desc limit 1":                        "9",
		"select nextval('tickets') from jobs order by priority desc limit 1":                    "1",
		"select id as limit from jobs where owner is distinct from 'ann' -- limit 1":            "3;4",
		"select (table last_job), first_of('bob'), top('bob'), best('bob')":                     "4,3,3,3",

		"select string_agg(name, '') from (select name from tags) t":                "zmayb",
		"select (select id from jobs where random() < 2 order by priority limit 1)": "1",
		"select id from jobs":                     "1;2;3;4",
		"select name from tags":                   "z;m;a;y;b",
		"select id from jobs order by owner desc": "3;4;1;2",
		"select t.name from public.jobs left join tags as t on t.job = jobs.id where priority = 1": "z;m;null",
		"select string_agg(name, ''), count(*) from tags":                                          "zmayb,5",
		"select array(select id from jobs), (select json_agg(id order by priority) from jobs)":     "{1,2,3,4},[1, 2, 3, 4]",
	}
	for _, history := range []string{"select", "update jobs set owner = owner where id in (1, 3); update tags set job = job where name = 'z'"} {
		h := r.lease(t, database, "history")
		h.call(history)
		h.release()
		h = r.lease(t, database, "next", "insert into tags values ('y', 4), ('b', 4)")
		for sql, want := range cases {
			results, err := h.conn().Run(t.Context(), pgtext.SQL(schema.Statement(sql)))
			got := "tie: " + roworder.Tie(err)
			if err == nil {
				got = spellRows(results[0])
			}
			if got != want {
				t.Errorf("%s\n got %s (%v)\nwant %s\n%s", sql, got, err, want, schema.Statement(sql))
			}
		}
		equal(t, "an assertion is not guarded", h.query(false, "select count(*) from next_job"), "1")
		h.release()
	}
	for _, sql := range []string{
		"select * from jobs order by priority desc, id limit $1", "select * from jobs where id = $1 limit 1",
		"update jobs set owner = 'x'",
		"select * from jobs j join tags t on t.job = j.id order by j.id, t.name limit 5", "select sum(priority) from jobs",
	} {
		equal(t, "SQL that leaves no tie", schema.Statement(sql), sql)
	}
}
