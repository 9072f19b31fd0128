package twinpool_test

import (
	"errors"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestTheProjectsSettingsHoldEverywhere(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	const schema = `create schema shop; create table shop.orders (id int primary key, at timestamptz);`
	const read = `select (timestamptz '2026-01-01 03:00+00')::date, to_regclass('orders') is not null, 'a' < 'B', current_setting('app.cap', true)`
	for name, tc := range map[string]struct {
		sql      string
		settings *twinv1.Database
		want     string
	}{
		"none": {"", nil, "2026-01-01,f,f,null"},
		"from the files": {`create database prod with template = template0 locale = 'en_US.UTF-8'; alter database prod set "TimeZone" to 'America/Los_Angeles';
			alter database prod set search_path = shop, public; alter database prod set app.cap = 25; alter database prod set default_transaction_read_only = on;`,
			nil, "2025-12-31,t,t,25"},
		"the role beats the database": {`alter role app in database prod set time zone -8; alter role other set search_path = shop; alter database prod set timezone = 'UTC';`,
			&twinv1.Database{SessionRole: "app"}, "2025-12-31,f,f,null"},
		"a reset": {`alter database prod set timezone = 'America/Los_Angeles'; alter database prod reset all;`, nil, "2026-01-01,f,f,null"},
		"the project beats its files": {`alter database prod set timezone = 'Asia/Tokyo';`,
			&twinv1.Database{TimeZone: "America/Los_Angeles", SearchPath: "shop", Collation: "de-DE"}, "2025-12-31,t,t,null"},
	} {
		t.Run(name, func(t *testing.T) {
			database := r.database(t, schema+tc.sql)
			database.SessionRole, database.Collation = tc.settings.GetSessionRole(), tc.settings.GetCollation()
			database.TimeZone, database.SearchPath = tc.settings.GetTimeZone(), tc.settings.GetSearchPath()
			for range 2 {
				h := r.lease(
					t,
					database,
					name,
					"insert into shop.orders values (1, (timestamptz '2026-01-01 03:00+00')::date::timestamp at time zone 'UTC')",
				)
				h.call("insert into shop.orders values (2, '2026-06-01 12:00+00')")
				equal(t, "for a tool", value(t, h.conn(), read), tc.want)
				equal(t, "for an assertion", h.query(false, read), tc.want)
				equal(t, "at the start", h.query(true, read), tc.want)
				equal(
					t,
					"the setup's row, spelt as in a diff",
					h.query(false, "select at from shop.orders where id = 1"),
					tc.want[:10]+" 00:00:00+00",
				)
				h.wantChanges("shop.orders ()>(2,2026-06-01 12:00:00+00) [1]")
				slot := h.slot()
				check(t, h.Rewind(t.Context()))
				equal(t, "the slot, whose undo was proven", h.slot(), slot)
				h.release()
			}
		})
	}
	for text, database := range map[string]*twinv1.Database{
		`invalid value for parameter "TimeZone"`: r.database(t, "alter database prod set timezone = 'Mars/Olympus';"),
		`no collation "xx_YY.UTF-8"`:             {Collation: "xx_YY.UTF-8"},
	} {
		response, err := r.Prepare(t.Context(), &twinv1.PrepareRequest{Database: database})
		check(t, err)
		wantError(t, errors.New(response.GetFailure().GetMessage()), text)
	}
}

func TestQueriesSeeEveryRow(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	h := r.lease(t, r.database(t, `
		create role app; create role migrator;
		create table open (tenant text); create table closed (tenant text); create table narrowed (tenant text);
		insert into open values ('a'), ('b'); insert into closed table open; insert into narrowed table open;
		create policy own on open using (tenant = current_setting('app.tenant'));
		create policy every on narrowed using (true);
		create policy own on narrowed as restrictive using (tenant = current_setting('app.tenant') or false);
		create view everything as table open union all table closed union all table narrowed;
		create function counted() returns bigint language plpgsql security definer as $$ begin return (select count(*) from everything); end $$;
		alter table open enable row level security, force row level security; alter table open owner to migrator;
		alter table closed enable row level security, force row level security; alter table closed owner to migrator;
		alter table narrowed enable row level security, force row level security; alter table narrowed owner to migrator;
		alter view everything owner to migrator; alter function counted owner to migrator; grant select on everything to app;`), "k")
	defer h.release()
	const read = "select count(*), counted() from everything"
	h.call("set role app; set app.tenant = 'a'")
	equal(t, "for a tool", value(t, h.conn(), read), "2,2")
	equal(t, "for an assertion", h.query(false, read), "6,6")
	h.call("reset role; create policy later on open as restrictive using (false)")
	equal(t, "after a new policy", h.query(false, read), "6,6")
	h.wantChanges("CREATE POLICY later on public.open [2]")
}

func TestCommandsOnRolesAreInTheDiff(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database := r.database(t, bank+"create role clerk; alter table credits owner to clerk;")
	for sql, want := range map[string]string{
		"alter role current_user password 'mine'":                 "ALTER ROLE",
		"alter role current_user set work_mem = '9MB'":            "ALTER ROLE",
		"set role clerk; alter role clerk password 'mine'":        "ALTER ROLE",
		"set role clerk; alter role clerk set search_path = 'no'": "ALTER ROLE",
		"reassign owned by clerk to current_user":                 "REASSIGN OWNED",
	} {
		h := r.lease(t, database, sql)
		h.wantChanges()
		h.call(sql)
		changes := h.diff().GetChanges()
		equal(t, "the changes after "+sql, len(changes), 1)
		equal(t, "the command", changes[0].GetCommand(), want)
		h.release()
	}
}
