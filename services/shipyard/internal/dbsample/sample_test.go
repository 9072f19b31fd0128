package dbsample

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const shop = `
create type gender as enum ('unknown', 'female');
create table lands (code text primary key);
create table people (
  login varchar(8) primary key, "fullName" text, email varchar(12) unique, dob date, password_hash text, pin int,
  phone bigint, gender gender not null, ip inet not null, profile jsonb, tags text[], photo bytea, reset_token uuid,
  member_no bigint, score numeric, home point, land text references lands, boss varchar(8) references people,
  shout text generated always as (upper("fullName")) stored);
create table orders (
  id int primary key, buyer varchar(8) references people, status text, total numeric, note text,
  speed text check (speed in ('next day', 'slow')), sent_to text, dialled bigint) partition by range (id);
create table early partition of orders for values from (0) to (2);
create table late partition of orders for values from (2) to (9);
create table lines (of_order int references orders, amount int);
create table sessions (id uuid primary key, login varchar(8) references people);
create table odd (word text check (word like 'x-%'));
insert into lands values ('NZ');
insert into people (login, gender, ip, land) values ('chief77', 'unknown', '10.9.8.1', 'NZ'), ('other55', 'unknown', '10.9.8.2', 'NZ');
insert into people values ('okaf99', 'Inez Okafor', 'io@mail.test', '1984-07-19', 'pbkdf2$hush', 4821, 2025550143, 'female',
  '10.9.8.7', '{"likes": "herons"}', '{diabetic}', 'herons', 'aaaaaaaa-1111-4111-8111-abcdefabcdef', 77665544, 731.5,
  '(51.507,-0.127)', 'NZ', 'chief77');
insert into orders values (1, 'okaf99', 'paid', 12.50, 'Inez wants it at the mill; call 202-555-0143', 'next day', 'IO@mail.test', 2025550143),
  (2, 'other55', 'paid', 1, '', 'slow', null, null);
insert into lines values (1, 5), (1, 5), (2, 6);
insert into sessions values ('bbbbbbbb-1111-4111-8111-fedcbafedcba', 'okaf99');
insert into odd values ('x-ray')`

func TestTake(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), shop); err != nil {
		t.Fatal(err)
	}
	request := Request{Table: "people", Where: "login = 'okaf99'", Limit: 10, Sensitive: []string{"people.score"}}
	got, err := Take(t.Context(), conn, request)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ToLower(exact.String(got.Rows))
	for private := range strings.FieldsSeq(`okaf inez mail.test 1984 hush 4821 2025550143 female 10.9.8 herons 6865726f
		diabetic abcdefabcdef fedcbafedcba 77665544 731.5 51.507 chief77 mill`) {
		if strings.Contains(text, private) {
			t.Errorf("%s remains in %s", private, text)
		}
	}
	for table, want := range map[string]int{"people": 2, "orders": 1, "lines": 2, "lands": 1, "odd": 0} {
		if len(got.Rows[table]) != want {
			t.Fatalf("%s has %v, want %d rows", table, got.Rows[table], want)
		}
	}
	person, order := got.Rows["people"][0], got.Rows["orders"][0]
	if order["sent_to"] != person["email"] || order["status"] != "paid" || order["speed"] != "next day" ||
		exact.Text(order["total"]) != "12.50" {
		t.Errorf("the order of %v is %v", person, order)
	}
	if !slices.Contains(got.Blanked, "orders.note") || !slices.Contains(got.Replaced, "people.email") {
		t.Errorf("blanked %v, and replaced %v", got.Blanked, got.Replaced)
	}

	request.Keep = []string{"orders.note"}
	kept, err := Take(t.Context(), conn, request)
	if err != nil {
		t.Fatal(err)
	}
	note := exact.Text(kept.Rows["orders"][0]["note"])
	if !strings.Contains(note, "at the mill") || strings.Contains(note, "Inez") || strings.Contains(note, "0143") {
		t.Errorf("the kept note is %q", note)
	}

	for want, request := range map[string]Request{
		`did you mean "people"`: {Table: "peple"},
		"no row":                {Table: "people", Where: "false"},
		"read-only":             {Table: "people", Where: "exists (select from lands for update)"},
		"--keep takes":          {Table: "people", Keep: []string{"note"}},
		"odd_word_check":        {Table: "odd", Where: "true"},
	} {
		request.Limit = 1
		if _, err := Take(t.Context(), conn, request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", request, err, want)
		}
	}

	if _, err := conn.Exec(t.Context(), "truncate lands cascade; alter table people drop shout"); err != nil {
		t.Fatal(err)
	}
	for _, table := range []string{"lands", "people", "orders", "lines"} {
		load := "insert into " + table + " select * from jsonb_populate_recordset(null::" + table + ", $1::text::jsonb)"
		if _, err := conn.Exec(t.Context(), load, exact.String(got.Rows[table])); err != nil {
			t.Errorf("%s does not load: %v", table, err)
		}
	}
}
