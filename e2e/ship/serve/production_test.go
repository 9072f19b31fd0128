package serve

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const notesSchema = `create role app;
create table notes (id serial primary key, tenant text not null, body text);
alter table notes enable row level security;
create policy own on notes using (tenant = current_setting('app.tenant'));
grant select, insert on notes to app;
grant usage on notes_id_seq to app;
`

const notesProject = `-- shipyard.yaml --
name: notes
database: {schema: schema.sql, session: {role: app, settings: {app.tenant: caller.account}}}
-- servers/notes.yaml --
{name: notes, tools: [notes.add], registry_name: io.github.acme/notes}
-- tools/notes.yaml --
name: notes.add
description: Adds a note.
input:
  properties: {body: {type: string}, title: {type: string}}
  anyOf: [{required: [body]}, {required: [title]}]
sql: insert into notes (tenant, body) values (@caller.account, coalesce(@body, @title)) returning tenant
tests: [{name: adds, caller: {account: a}, args: {body: b}, result: [{tenant: a}]}]
-- schema.sql --
` + notesSchema

func TestABundleOnAProductionDatabase(t *testing.T) {
	bundle, url := export(t, harness.Project(t, notesProject), "notes"), pgtest.URL(t)
	admin, err := pgtext.Connect(t.Context(), url, nil)
	must(t, err)
	defer admin.Close()
	run := func(sql string) { must(t, admin.Script(t.Context(), sql)) }
	run(notesSchema + "create role front login password 'front' noinherit in role app")
	_, address, _ := strings.Cut(url, "@")
	url = "postgres://front:front@" + address

	t.Run("the registry name is the project's", func(t *testing.T) {
		for _, name := range []string{"server.json", "Dockerfile"} {
			content, err := os.ReadFile(filepath.Join(bundle, name))
			must(t, err)
			has(t, string(content), `"io.github.acme/notes"`)
		}
	})
	t.Run("strict clients can list and call its tools", func(t *testing.T) {
		s := serve(t, bundle, speaks, "DATABASE_URL="+url)
		for _, revision := range revisions {
			c := s.connect(revision, as("a"), nil)
			list, err := c.ListTools(t.Context(), nil)
			must(t, err)
			schema, err := json.Marshal(list.Tools[0].InputSchema)
			must(t, err)
			lacks(t, string(schema), "anyOf")
			has(t, list.Tools[0].Name+" "+list.Tools[0].Description, "notes__add Adds a note.", `"required":["title"]`)
			c.ok("notes__add", `{"body": "b"}`)
			c.ok("notes.add", `{"title": "b"}`)
			c.want(params("notes__add", `{}`), true, "missing property")
		}
		lacks(t, s.stop(), "notes__add")
	})
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		variable := "DATABASE_URL=" + reach(url)
		var clients sync.WaitGroup
		for _, tenant := range []string{"x", "y"} {
			c := serve(t, bundle, speaks, variable).connect(with2026, as(tenant), nil)
			for range 12 {
				clients.Go(func() { c.ok("notes__add", `{"body": "`+rand.Text()+`"}`, `"tenant":"`+tenant) })
			}
		}
		clients.Wait()
	})
	t.Run("service returns with the database, not with the next probe", func(t *testing.T) {
		s := serve(t, bundle, speaks, "DATABASE_URL="+url, "SHIPYARD_PROBE_INTERVAL=1h")
		c := s.connect(with2026, as("a"), nil)
		run("alter role front nologin")
		run("select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = 'front'")
		c.want(params("notes__add", `{"body": "lost"}`), true)
		eventually(t, "readiness says so", func() bool { return s.get("/readyz") == "ready\ndatabase\n" })
		run("alter role front login")
		eventually(t, "the tool is back", func() bool { return c.tools() == "notes__add" })
		c.ok("notes__add", `{"body": "back"}`)
	})
	t.Run("it does not start without the access that it was gated with", func(t *testing.T) {
		start := func() harness.Outcome {
			return harness.Run(t, t.TempDir(), speaks, "DATABASE_URL="+url, "SHIPYARD_MCP_TOKEN="+token,
				"run-bundle", bundle, "--listen", ":0")
		}
		run("alter role app bypassrls")
		start().Want(t, 1, "row-level security held on table notes in the gate")
		run("alter role app nobypassrls; revoke insert on notes from app")
		start().Want(t, 1, "tool notes.add needs a grant")
	})
}
