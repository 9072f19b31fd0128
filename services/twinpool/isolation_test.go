package twinpool_test

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestNothingLeaksBetweenLeases(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database := r.database(t, bank+"create role clerk;")
	const session = `select current_user = session_user, current_setting('search_path'), current_setting('timezone'), current_setting('work_mem'),
		coalesce(current_setting('app.tenant', true), ''), to_regclass('pg_temp.accounts'), (select count(*) from pg_locks where locktype = 'advisory'),
		(select count(*) from pg_listening_channels()), (select count(*) from pg_cursors where name <> ''), (select count(*) from pg_prepared_statements where from_sql)`
	first := r.lease(t, database, "first")
	clean, backend := value(t, first.conn(), session), value(t, first.conn(), "select pg_backend_pid()")
	first.release()

	t.Run("the session", func(t *testing.T) {
		h := r.lease(
			t,
			database,
			t.Name(),
			"create temp table accounts (n int)",
			"select pg_advisory_lock(2), set_config('search_path', 'x', false)",
		)
		equal(t, "the accounts after such a setup", h.query(false, "select count(*) from accounts"), "2")
		h.call(
			`select nextval('credits_id_seq'), pg_advisory_lock(1); create temp table accounts (n int); listen news; prepare mine as select 1;
			declare kept cursor with hold for select 1; set timezone = 'Asia/Tokyo'; set app.tenant = 7; set search_path = x; set role clerk`,
		)
		h.call("reset role; begin; delete from public.accounts where id = 2")
		h.release()
		next := r.lease(t, database, "next")
		equal(t, "the session's process", value(t, next.conn(), "select pg_backend_pid()"), backend)
		equal(t, "the session", value(t, next.conn(), session), clean)
		wantError(t, next.try("select lastval()"), "not yet defined")
		next.release()
		r.wantCleanBank(t, database)
	})
	for _, sql := range []string{
		"alter role current_user set work_mem = '77MB'", "alter role current_user password 'mine'",
		"do $$ begin execute format('reassign owned by %I to current_user', (select tableowner from pg_tables where tablename = 'accounts')); end $$",
	} {
		t.Run(sql, func(t *testing.T) {
			h := r.lease(t, database, t.Name())
			h.call(sql)
			h.release()
			next := r.lease(t, database, "next")
			fresh := connect(t, next.Opened.GetUrl())
			equal(t, "a new session", value(t, fresh, session), clean)
			fresh.Close()
			next.release()
			r.wantCleanBank(t, database)
		})
	}
}

func TestATwinsRoleIsConfined(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 2})
	database := r.database(t, bank)

	t.Run("to its database", func(t *testing.T) {
		h, sibling, stranger := r.lease(t, database, "a"), r.lease(t, database, "b"),
			r.lease(t, r.database(t, "create table other ();"), "c")
		names := strings.Split(r.ask(t, "select datname from pg_database"), ";")
		equal(t, "the databases: Postgres's three, two templates and three twins", len(names), 8)
		for _, name := range names {
			conn, err := pgtext.Connect(t.Context(), withDatabase(h.Opened.GetUrl(), name), nil)
			if equal(t, "it reaches "+name, err == nil, name == h.slot()); err == nil {
				conn.Close()
			}
		}
		template, _, _ := strings.Cut(h.slot(), "_slot_")
		for _, role := range []string{"postgres", template + "_keeper", sibling.slot()} {
			wantError(t, h.try("set role "+role), "permission denied")
		}
		h.release()
		sibling.release()
		stranger.release()
	})
	t.Run("and out of the journal", func(t *testing.T) {
		h := r.lease(t, database, t.Name())
		defer h.release()
		h.call("delete from accounts where id = 2")
		for _, sql := range []string{
			"table shipyard.journal", "delete from shipyard.journal", "update shipyard.hold set start = 99",
			"delete from shipyard.canary",
			"drop schema shipyard cascade", "drop function shipyard.record cascade",
			"alter event trigger shipyard_commands disable",
			"set session_replication_role = replica", "update pg_trigger set tgenabled = 'D'", "select lo_from_bytea(0, 'x')",
			`create or replace trigger "!shipyard_rows" after insert on accounts for each row when (false) execute function shipyard.record()`,
			"select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and usename ~ '_keeper$'",
		} {
			if fault := pgtext.QueryFault(h.try(sql)); fault == nil || fault.Code != "42501" {
				t.Errorf("%s: got %v, want a refusal", sql, fault)
			}
		}
		h.wantChanges("accounts (2,50.00)>() [1]")
	})
	for _, sql := range []string{
		"alter table accounts disable trigger user", `alter table accounts enable replica trigger "!shipyard_rows"`,
		`drop trigger "!shipyard_rows" on accounts`, `alter trigger "!shipyard_rows" on accounts rename to later`,
		"alter table accounts rename to renamed; alter table renamed rename to accounts",
		`create or replace trigger "!shipyard_rows" after update on accounts for each row execute function suppress_redundant_updates_trigger()`,
	} {
		t.Run("no write hides behind "+sql, func(t *testing.T) {
			h := r.lease(t, database, t.Name())
			h.call(sql + "; update accounts set balance = 0 where id = 1")
			if changes := describe(h.diff().GetChanges()); !strings.Contains(changes, "accounts (1,100.00)>(") ||
				!strings.Contains(changes, ">(1,0.00) [1]") {
				t.Errorf("the diff lacks the update:\n%s", changes)
			}
			h.release()
			r.wantCleanBank(t, database)
		})
	}
}

func TestTwoProjectsDefineOneRole(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 2})
	const table = `create table secrets (n int); insert into secrets values (1); alter table secrets enable row level security; grant select on secrets to app;`
	done := make(chan struct{})
	for role, want := range map[string]string{"create role app bypassrls;": "1", "create role app;": "0"} {
		database := r.database(t, role+table)
		for _, worker := range []string{"a", "b"} {
			go func() {
				defer func() { done <- struct{}{} }()
				t.Run(role+worker, func(t *testing.T) {
					for range 10 {
						h := r.lease(t, database, t.Name())
						defer h.Abandon()
						h.call("set role app")
						equal(t, "the rows that app sees", value(t, h.conn(), "select count(*) from secrets"), want)
						h.release()
					}
				})
			}()
		}
	}
	for range 4 {
		<-done
	}
}

func TestWritesAfterTheLastDiffAreUndoneToo(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{MaxTwins: 1})
	database := r.database(t, bank)
	h := r.lease(t, database, "first")
	slot := h.slot()
	h.call("update accounts set balance = balance + 1")
	h.diff()
	h.call("update accounts set balance = balance + 1 where id = 1; delete from accounts where id = 2")
	h.release()
	next := r.lease(t, database, "next")
	equal(t, "the slot", next.slot(), slot)
	next.release()
	r.wantCleanBank(t, database)
}
