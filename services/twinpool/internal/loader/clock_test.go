package loader

import "testing"

func TestWhatReadsTheClock(t *testing.T) {
	const schema = `
create domain stamp as timestamptz default now();
create table t (id int, at timestamptz default now(), day date, note text);
create table due (id int, at timestamp(0) default now() + interval '3 days');
create table epochs (id int, at bigint default extract(epoch from now()));
create table days (id int, day date default now());
create table stamps (id int, at stamp);
create table touched (id int, at timestamptz);
create function touch() returns trigger language plpgsql as $$ begin new.at = ago(0); return new; end $$;
create function ago(days int) returns timestamptz language sql as 'select now() - days * interval ''1 day''';
create view recent as select current_date as day;
do $$ begin create trigger touch before update on touched for each row execute function public.touch(); end $$;
update t set at = now();`
	for _, tc := range []struct{ path, seed, want string }{
		{"seed.sql", "insert into t values (1, '2026-01-01', null, 'call now or today'); insert into touched values (1)", "nothing"},
		{"seed.sql", "copy t from stdin;\n1\t2026-01-01\t\\N\tnowhere\n\\.\n", "nothing"},
		{"seed.sql", "insert into t (at) values (Now () - interval '3 days')", "time"},
		{"seed.sql", "insert into t (at) values ('now')", "time"},
		{"seed.sql", "insert into t (at) values (ago(3))", "time"},
		{"seed.sql", "insert into t (at) values ('yesterday 10:00')", "date"},
		{"seed.sql", "insert into t (at) select day from recent", "date"},
		{"seed.sql", "insert into t (id) values (1)", "time"},
		{"seed.sql", "insert into due (id) values (1)", "time"},
		{"seed.sql", "insert into epochs (id) values (1)", "time"},
		{"seed.sql", "insert into stamps (id) values (1)", "time"},
		{"seed.sql", "insert into days (id) values (1)", "date"},
		{"seed.sql", "insert into touched values (1); update touched set id = 2", "time"},
		{"seed.sql", "do $$ begin execute 'insert into touched values (1, localtimestamp)'; end $$", "time"},
		{"seed.sql", "create materialized view m as select current_date with no data", "date"},
		{"seed/t.csv", "id,at,day\n1,2026-01-01,2026-01-01\n", "nothing"},
		{"seed/t.csv", "id,at,day\n1,2026-01-01,Today\n", "date"},
		{"seed/t.csv", "id\n1\n", "time"},
		{"seed/t.json", `[{"id": 1, "at": "now"}]`, "time"},
	} {
		_, result := load(t, "schema.sql", schema, tc.path, tc.seed)
		got := "nothing"
		if result.Clock.ReadsTime {
			got = "time"
		} else if result.Clock.ReadsDate {
			got = "date"
		}
		if got != tc.want {
			t.Errorf("%s reads %s, want %s", tc.seed, got, tc.want)
		}
	}
}
