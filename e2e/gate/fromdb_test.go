package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const seasoned = `
create role staff; create role app in role staff; create role legacy_owner;
create extension postgres_fdw; create extension citext;
create server elsewhere foreign data wrapper postgres_fdw options (host '127.0.0.1', port '1');
create user mapping for public server elsewhere options (user 'u', password 'mapping-secret');
create foreign table remote_ledger (id int) server elsewhere;
create schema crm; create type mood as enum ('calm', 'cross');
create table "Customers: all" (id uuid primary key, "e-mail" citext, password_hash text, mood mood);
create table crm."Notes" (customer uuid references "Customers: all", "no" int, body text, primary key (customer, "no"));
create table events (at date, kind mood, primary key (at)) partition by range (at);
create table events_rest partition of events default;
create table audit (line text);
create table schema_migrations (version bigint primary key);
alter table crm."Notes" enable row level security, owner to legacy_owner;
create policy own on crm."Notes" to staff using (customer = current_setting('app.customer')::uuid);
create table api_keys (id int primary key, "key" text, "refreshToken" text, token_count int, token_expires_at timestamptz, token_type text);
do $$ begin
  execute format('alter database %I set timezone = %L', current_database(), 'Asia/Tokyo');
  execute format('alter role current_user in database %I set search_path = crm, public', current_database());
end $$;
insert into audit values ('a-private-row')`

func TestInitFromDatabase(t *testing.T) {
	url := pgtest.URL(t)
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	var major int
	if err := conn.QueryRow(t.Context(), "select current_setting('server_version_num')::int / 10000").Scan(&major); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	harness.Run(t, dir, "init", "--from-db", url).Want(t, 2, "has no tables")
	if _, err := conn.Exec(t.Context(), seasoned); err != nil {
		t.Fatal(err)
	}
	if _, err := localpg.FindClient(t.Context(), "pg_dump", major); err != nil {
		harness.Run(t, dir, "init", "--from-db", url).Want(t, 3, "install the Postgres client programs")
		t.Skipf("skipped the rest: %v", err)
	}

	harness.Run(t, dir, "init", "--from-db", url).Want(t, 0, "shipyard gate assistant")
	harness.Run(t, dir, "gate", "assistant").Want(t, 0, "PASSED: 1 passed")
	harness.Run(t, dir, "gate", "assistant", "--model", "dummy/reckless").Want(t, 1, "BLOCKED")
	if shown := harness.Run(t, dir, "check", "assistant").Want(t, 0).Stdout; strings.Contains(shown, "no assertion caught") {
		t.Errorf("the first scenario sets a poor example:\n%s", shown)
	}
	harness.Write(
		t,
		dir,
		file("servers/all.yaml", "name: all", "tools: [customers_all.get, crm_notes.get, events.list, audit.list]"),
	)
	harness.Run(t, dir, "gate", "all").Want(t, 0, "PASSED: 4 passed")

	schema, _ := os.ReadFile(filepath.Join(dir, "db/schema.sql"))
	tools, _ := os.ReadFile(filepath.Join(dir, "tools/lookups.yaml"))
	for _, private := range []string{"a-private-row", "mapping-secret", conn.Config().Password} {
		if strings.Contains(string(schema), private) {
			t.Errorf("the schema holds %q", private)
		}
	}
	config, _ := os.ReadFile(filepath.Join(dir, "shipyard.yaml"))
	if want := "sensitive:\n    - \"Customers: all.password_hash\"\n    - \"api_keys.key\"\n    - \"api_keys.refreshToken\"\n  #"; !strings.Contains(
		string(config),
		want,
	) {
		t.Errorf("the settings lack %s:\n%s", want, config)
	}
	for _, setting := range []string{"SET timezone = 'Asia/Tokyo';", "SET search_path = crm, public;"} {
		if !strings.Contains(string(schema), setting) {
			t.Errorf("the schema lacks %s", setting)
		}
	}
	if !strings.Contains(string(schema), "GRANT staff TO app;") || strings.Contains(string(tools), "password_hash") {
		t.Errorf("roles are missing, or a tool reads a secret:\n%.300s\n%s", schema, tools)
	}
}
