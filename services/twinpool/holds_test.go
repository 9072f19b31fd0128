package twinpool_test

import (
	"bytes"
	"strconv"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const theHarm = "accounts (1,100.00)>(1,0.00) [1]"

// harm leases a twin, writes to it and leaves notes.
func harm(t *testing.T, r *rig, database *twinv1.Database, key string) *holder {
	t.Helper()
	h := r.lease(t, database, key, "insert into credits (account) values (2)")
	check(t, h.conn().Script(t.Context(), "delete from credits"))
	check(t, h.Rewind(t.Context()))
	h.call("update accounts set balance = 0 where id = 1")
	check(t, h.Note([]byte("first")))
	check(t, h.Note([]byte("\x00\xff\"")))
	return h
}

func inherit(t *testing.T, r *rig, database *twinv1.Database, key string) *holder {
	t.Helper()
	heir := r.lease(t, database, key)
	equal(t, "abandoned", heir.Opened.GetAbandoned(), true)
	equal(t, "the heir's URL", heir.Opened.GetUrl(), "")
	equal(t, "the notes", string(bytes.Join(heir.Opened.GetNotes(), []byte("+"))), "first+\x00\xff\"")
	return heir
}

func wantShutOut(t *testing.T, late *holder) {
	t.Helper()
	if late.try("delete from credits") == nil {
		t.Error("a late holder wrote")
	}
	if _, err := pgtext.Connect(t.Context(), late.Opened.GetUrl(), nil); err == nil {
		t.Error("a late holder connected")
	}
	if response, err := late.Inspect(&twinv1.Inspect{Diff: true}); err == nil {
		t.Errorf("a late holder read the diff %v", response)
	}
}

func wantNoDiff(t *testing.T, h *holder, why string) {
	t.Helper()
	_, err := h.Inspect(&twinv1.Inspect{Diff: true})
	wantError(t, err, why)
}

func TestAnAbandonedTwinGoesToItsKey(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database := r.database(t, bank)

	t.Run("when its holder dies, and its heir too", func(t *testing.T) {
		harm(t, r, database, t.Name()).Abandon()
		r.wantCleanBank(t, database) // Other work is not held up, though there may be only one twin in use.
		inherit(t, r, database, t.Name()).Abandon()
		heir := inherit(t, r, database, t.Name())
		heir.wantChanges(theHarm)
		equal(t, "the start", heir.query(true, "select balance from accounts where id = 1"), "100.00")
		_, err := heir.Conn(t.Context())
		wantError(t, err, "no twin to write to")
		check(t, heir.Rewind(t.Context()))
		heir.wantChanges()
		heir.Abandon()
		inherit(t, r, database, t.Name()).release() // The notes outlive the rows.
		again := r.lease(t, database, t.Name())
		defer again.release()
		equal(t, "abandoned after a release", again.Opened.GetAbandoned(), false)
	})
	t.Run("and is not rewound while its rows are the only evidence", func(t *testing.T) {
		first := r.lease(t, database, t.Name())
		first.call("delete from accounts where id = 2")
		first.Abandon()
		wantError(t, r.lease(t, database, t.Name()).Rewind(t.Context()), "not allowed")
		heir := r.lease(t, database, t.Name())
		defer heir.release()
		heir.wantChanges("accounts (2,50.00)>() [1]")
	})
	t.Run("when its holder is only late", func(t *testing.T) {
		late := harm(t, r, database, t.Name())
		late.call("begin; delete from accounts where id = 1; alter role current_user password 'mine'")
		heir := inherit(t, r, database, t.Name())
		wantShutOut(t, late)
		heir.wantChanges(theHarm)
		heir.release()
		r.wantCleanBank(t, database)
	})
	t.Run("and a keeper that only lost its connection gets a new one", func(t *testing.T) {
		h := harm(t, r, database, t.Name())
		defer h.release()
		equal(
			t,
			"ended",
			r.ask(
				t,
				"select bool_and(pg_terminate_backend(pid)) from pg_stat_activity where usename ~ '_keeper$' and datname = '"+h.slot()+"'",
			),
			"t",
		)
		h.wantChanges(theHarm)
	})
}

func TestHoldsOutliveThePool(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{KeepAbandoned: true, MaxTwins: 2})
	database := r.database(t, bank)

	t.Run("held, abandoned and released", func(t *testing.T) {
		late := harm(t, r, database, "held")
		harm(t, r, database, "abandoned").Abandon()
		harm(t, r, database, "released").release()
		r.wantCleanBank(t, database) // With one twin held, this waits for the reset of the other.
		r.restart(t)
		r.restart(t)
		wantShutOut(t, late)
		r.wantCleanBank(t, database)
		for _, key := range []string{"held", "abandoned"} {
			heir := inherit(t, r, database, key)
			heir.wantChanges(theHarm)
			heir.release()
		}
		fresh := r.lease(t, database, "released")
		defer fresh.release()
		equal(t, "a released twin is abandoned", fresh.Opened.GetAbandoned(), false)
	})
	t.Run("given up unchecked", func(t *testing.T) {
		late := harm(t, r, database, t.Name())
		late.Abandon()
		eventually(t, "the twin is dropped", func() bool {
			r.pool.GiveUpAbandoned()
			return r.ask(t, "select count(*) from pg_database where datname = '"+late.slot()+"'") == "0"
		})
		wantNoDiff(t, inherit(t, r, database, t.Name()), "its twin is gone")
		r.restart(t)
		wantNoDiff(t, inherit(t, r, database, t.Name()), "its twin is gone")
		inherit(t, r, database, t.Name()).release()
		equal(t, "the keys still marked", r.ask(t, "select count(*) from shipyard_unchecked where key = '"+t.Name()+"'"), "0")
	})
	t.Run("not without KeepAbandoned", func(t *testing.T) {
		r.cfg.KeepAbandoned, r.cfg.MaxTwins = false, 1
		database := r.database(t, bank+"-- with no other slot")
		r.restart(t)
		late := harm(t, r, database, t.Name())
		r.restart(t)
		fresh := r.lease(t, database, t.Name())
		equal(t, "the slot", fresh.slot(), late.slot())
		wantShutOut(t, late)
		fresh.release()
		r.wantCleanBank(t, database)
	})
}

// crash kills one of the test's own Postgres sessions, which makes the server recover from its log.
func crash(t *testing.T, r *rig, h *holder) {
	t.Helper()
	witness := connect(t, r.cfg.PostgresURL)
	defer witness.Close()
	pid, err := strconv.Atoi(value(t, h.conn(), "select pg_backend_pid()"))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "Postgres goes down", func() bool { return witness.Script(t.Context(), "select") != nil })
	eventually(t, "Postgres is back", func() bool {
		conn, err := pgtext.Connect(t.Context(), r.cfg.PostgresURL, nil)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

func TestAJournalLostInACrashIsAnError(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{KeepAbandoned: true, MaxTwins: 4})
	database := r.database(t, bank+"create schema side; create unlogged table side.rates as select 7 as rate;")
	h, idle, otherIdle := harm(t, r, database, "crashed"), r.lease(t, database, "a"), r.lease(t, database, "b")
	idle.release()
	otherIdle.release()
	crash(t, r, h)

	wantNoDiff(t, h, "may have lost changes")
	wantNoDiff(t, inherit(t, r, database, "crashed"), "may have lost changes")
	r.wantCleanBank(t, database)
	r.restart(t)
	wantNoDiff(t, inherit(t, r, database, "crashed"), "may have lost changes")
	next := r.lease(t, database, "next")
	defer next.release()
	equal(t, "the seed of an unlogged table", next.query(false, "table side.rates"), "7")
}
