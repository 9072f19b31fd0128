package drift_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/drift"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const tenants = `
	drop schema public cascade; create schema public; grant usage on schema public to public;
	drop role if exists app, keeper; create role app; create role keeper;
	create table notes (id serial, tenant int, body text);
	create table tags (id int generated always as identity, name text);
	alter table notes enable row level security;
	create policy own on notes using (tenant = current_setting('app.tenant')::int);
	create view mine with (security_invoker) as table notes;
	create view kept as table notes;
	alter view kept owner to keeper;
	create function count_notes() returns bigint language plpgsql as 'begin return (select count(*) from notes); end';
	grant all on all tables in schema public to app, keeper;
	grant usage on notes_id_seq to app`

func TestToolsAreRefusedWhereTheirAccessDiffersFromTheGates(t *testing.T) {
	const (
		read, write = "select body from notes where id = $1", "insert into notes (body) values ($1)"
		off, exempt = "alter table notes disable row level security", "superuser, has BYPASSRLS, or owns"
	)
	cases := map[string]struct {
		sql, script, gated, live, want string
		// stored leaves out what a released bundle does not have.
		stored bool
	}{
		"the same": {sql: write},
		"switched off": {
			sql:  read,
			live: off,
			want: "held on table notes in the gate, and does not live: it is switched off",
		},
		"a superuser":                {sql: read, live: "alter role app superuser", want: exempt},
		"BYPASSRLS":                  {sql: read, live: "alter role app bypassrls", want: exempt},
		"the owner":                  {sql: read, live: "alter table notes owner to app", want: exempt},
		"the owner, forced":          {sql: read, live: "alter table notes owner to app, force row level security"},
		"bypassed in the gate too":   {sql: read, gated: "alter role app bypassrls", live: off},
		"a table that no tool uses":  {sql: "table tags", live: off},
		"behind a view":              {sql: "table mine", live: off, want: "table notes through mine"},
		"a view that reads as owner": {sql: "table mine", live: "alter view mine reset (security_invoker)", want: exempt},
		"a view's other owner":       {sql: "table kept", live: "alter view kept owner to postgres", want: exempt},
		"behind a function": {
			sql:  "select count_notes()",
			live: "alter function count_notes security definer",
			want: exempt,
		},
		"in a script":           {script: `db.query("table " + "notes")`, live: off, want: "switched off"},
		"a stored bundle":       {sql: read, stored: true, live: off, want: "switched off"},
		"a stored, exempt role": {sql: read, stored: true, gated: "alter role app bypassrls"},

		"no insert":          {sql: write, live: "revoke insert on notes from app", want: "tool t needs a grant"},
		"no sequence":        {sql: write, live: "revoke all on notes_id_seq from app", want: "sequence notes_id_seq"},
		"an identity column": {sql: "insert into tags (name) values ($1)"},
		"enough columns":     {sql: read, live: "revoke select on notes from app; grant select (id, body) on notes to app"},
		"too few columns": {
			sql:  read,
			live: "revoke select on notes from app; grant select (id) on notes to app",
			want: "table notes",
		},
		"no function": {
			sql:  "select count_notes()",
			live: "revoke all on function count_notes from public",
			want: "function count_notes",
		},
		"a part that an argument decides": {
			sql:  "select from notes where id = any($1) and $2 > 0 and body = (select min(name) from tags) limit $3",
			live: "revoke select on tags from app", want: "table tags",
		},
		"a script's statement": {
			script: `await db.query('update tags set name = \'a\' where id = @id', {id: 1})`,
			live:   "revoke update on tags from app", want: "table tags",
		},
		"what cannot be explained": {sql: "lock table notes"},
	}
	url := pgtest.URL(t)
	admin, err := pgtext.Connect(t.Context(), url, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		conn, err := pgtext.ConnectForTools(t.Context(), reach(url), nil)
		must(err)
		defer conn.Close()
		for name, tc := range cases {
			must(admin.Script(t.Context(), tenants+";"+tc.gated))
			b := &bundle.Bundle{
				Database: bundle.Database{Role: "app", Settings: map[string]string{"app.tenant": "caller.tenant"}},
				Tools:    []bundle.Tool{{Name: "t", Body: bundle.Body{Script: tc.script}}},
			}
			if tc.sql != "" {
				b.Tools[0].SQL = []bundle.Step{{Query: bundle.Query{SQL: tc.sql}}}
			}
			b.Database.Schema, err = drift.Snapshot(t.Context(), admin, b)
			must(err)
			maps.DeleteFunc(b.Database.Schema, func(object string, _ map[string]string) bool {
				return tc.stored && object == "row-level security"
			})
			must(admin.Script(t.Context(), tc.live))
			refusal, _, err := drift.Check(t.Context(), conn, b)
			if err != nil || !strings.Contains(refusal, tc.want) || tc.want == "" && refusal != "" {
				t.Errorf("%s: got %q, %v; want %q", name, refusal, err, tc.want)
			}
		}
	})
}
