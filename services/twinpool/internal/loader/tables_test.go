package loader

import "testing"

const shopSchema = `create schema crm; create type mood as enum ('calm', 'cross');
create table teams (id int primary key, lead int not null);
create table people (
  id int generated always as identity primary key, team int not null references teams, boss int references people,
  full_name text not null, initial text generated always as (left(full_name, 1)) stored, active bool not null default true);
alter table teams add foreign key (lead) references people;
create table crm."Notes" (person int references people, owed numeric, tags text[], extra jsonb, feeling mood, due date, said text default 'hi');
create table visits (day date, person int references people) partition by range (day);
create table visits_all partition of visits default;`

func TestRowsLoadWhateverTheirKeys(t *testing.T) {
	target, _ := load(
		t,
		"schema.sql",
		shopSchema,
		"seed/crm.Notes.json",
		`[
			{"person": 9, "owed": 12345678901234567890.10, "tags": ["a,\"b", null], "extra": {"n": 0.10}, "feeling": "calm", "said": "a\tb\\"},
			{"person": 7, "owed": "1.234,50 €", "extra": "text", "due": "31/01/2024", "said": null}, {}]`,
		"seed/fix.sql",
		"insert into people (team, full_name) values (1, 'Di')",
		"seed/people.csv",
		"Staff list;;\n;;\nID;Team;Boss;Full Name;Initial;Active\n7;1;9;Ann;?;FALSE\n\n9;1;;\"Bo\nB\";;\n;1;7;Cy;;\n",
		"seed/01_Visits.tsv",
		"day\tperson\n5.1.2024\t7\n",
		"seed/public.teams.jsonl",
		`{"id": 1.0, "lead": 9}`+"\n",
	)
	expect(t, target.Owner, "table people order by id", "7|1|9|Ann|A|f 9|1|NULL|Bo\nB|B|t 10|1|7|Cy|C|t 11|1|NULL|Di|D|t")
	expect(t, target.Owner, `table crm."Notes"`, `9|12345678901234567890.10|{"a,\"b",NULL}|{"n": 0.10}|calm|NULL|a`+"\t"+`b\ `+
		`7|1234.50|NULL|"text"|NULL|2024-01-31|NULL NULL|NULL|NULL|NULL|NULL|NULL|hi`)
	expect(t, target.Owner, "table visits", "2024-01-05|7")
	expect(
		t,
		target.Owner,
		"select (select count(*) from pg_constraint where condeferrable), count(*) from pg_trigger where tgdeferrable",
		"0|0",
	)
}

func TestBadRowsAreNamed(t *testing.T) {
	for name, tc := range map[string]struct{ path, content, line, text string }{
		"an unknown table":      {"seed/peple.csv", "id\n1", "", `did you mean "people"?`},
		"an unknown column":     {"seed/people.csv", "Title\nid,ful_name\n1,x", ":2", `did you mean "full_name"?`},
		"a value of a bad type": {"seed/crm.Notes.csv", "said,feeling\n\"a\nb\",calm\n\nc,glad", ":5", `column "feeling": invalid input value for enum mood: "glad"`},
		"a broken key":          {"seed/visits.csv", "day,person\n2024-01-01,\n2024-01-01,4", ":3", "(person)=(4)"},
		"a broken circular key": {"seed/teams.json", "[\n{\"id\": 1,\n\"lead\": 5}]", ":2", "(lead)=(5)"},
		"a repeated key":        {"seed/teams.csv", "id,lead\n1,1\n2,1\n1,1\n3,1", ":4", "(id)=(1)"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(t.Context(), newTarget(t), files("schema.sql", shopSchema, tc.path, tc.content))
			expectFailure(t, err, tc.path+tc.line, tc.text)
		})
	}
}
