package twinpool_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/services/twinpool"
)

func TestDiffs(t *testing.T) {
	t.Parallel()
	r := newRig(t, twinpool.Config{})
	database := r.database(t, bank)

	t.Run("a row shows once, with the calls that wrote it", func(t *testing.T) {
		h := r.lease(t, database, t.Name(), "insert into accounts values (3, 1)")
		defer h.release()
		h.call("update accounts set balance = 90 where id = 1")
		h.call("insert into credits (account, amount) values (2, 5); delete from accounts where id = 3")
		h.call("update accounts set balance = 80 where id = 1; update accounts set balance = balance where id = 2")
		h.call("delete from credits")
		h.wantChanges("accounts (1,100.00)>(1,80.00) [1 3]", "accounts (3,1.00)>() [2]")
		equal(t, "the first write that was undone", describe(h.diff().GetUndone()), "credits ()>(1,2,5.00) [2 4]")
	})
	t.Run("a row that was put back is undone, beside one that was not", func(t *testing.T) {
		h := r.lease(t, database, t.Name())
		defer h.release()
		h.call("update accounts set balance = 0")
		h.call("update accounts set balance = 50 where id = 2")
		h.wantChanges("accounts (1,100.00)>(1,0.00) [1]")
		equal(t, "the write that was undone", describe(h.diff().GetUndone()), "accounts (2,50.00)>(2,0.00) [1 2]")
	})
	t.Run("a write outside any call names its transaction", func(t *testing.T) {
		h := r.lease(t, database, t.Name())
		defer h.release()
		h.call("update accounts set balance = 1 where id = 1")
		check(t, h.conn().Script(t.Context(), "update accounts set balance = 0"))
		changes := h.diff().GetChanges()
		equal(t, "the transactions of a row", len(changes[0].GetTransactions()), 1)
		equal(t, "those of the other", fmt.Sprint(changes[1].GetTransactions()), fmt.Sprint(changes[0].GetTransactions()))
	})
	t.Run("a sequence stays set after a rollback, until the reset", func(t *testing.T) {
		h := r.lease(t, database, t.Name(), "select setval('credits_id_seq', 3)")
		h.wantChanges()
		equal(t, "the call fails", h.try("select setval('credits_id_seq', 9); select 1/0") != nil, true)
		h.wantChanges("SETVAL credits_id_seq []")
		check(t, h.Rewind(t.Context()))
		h.wantChanges()
		h.release()
		r.wantCleanBank(t, database)
	})
	t.Run("a huge write is sampled and counted", func(t *testing.T) {
		h := r.lease(t, database, t.Name(), "insert into accounts select n, 1 from generate_series(3, 60000) n")
		h.call("update accounts set balance = balance + 1")
		h.call("update accounts set balance = balance + 1; insert into credits (account) values (1)")
		diff := h.diff()
		equal(t, "the rows that are listed", len(diff.GetChanges()), 10_001)
		equal(t, "the first", describe(diff.GetChanges()[:1]), "accounts (1,100.00)>(1,102.00) [1 2]")
		equal(
			t,
			"the rest",
			fmt.Sprint(len(diff.GetOmitted()), diff.GetOmitted()[0].GetWrites(), diff.GetOmitted()[0].GetLike().GetColumns()),
			"1 100000 [balance]",
		)
		equal(t, "the start", h.query(true, "select 1"), "there is too much to undo")
		h.release()
		r.wantCleanBank(t, database)
	})
	t.Run("queries cannot write, and one that fails spoils no other", func(t *testing.T) {
		h := r.lease(t, database, t.Name())
		defer h.release()
		h.call("delete from accounts where id = 1")
		for atStart, sum := range map[bool]string{false: "50.00", true: "150.00"} {
			equal(t, "the answers", h.query(atStart, "select 1/0", "delete from accounts", "select sum(balance) from accounts"),
				"division by zero|cannot execute DELETE in a read-only transaction|"+sum)
		}
	})
	t.Run("a setup that fails names its statement", func(t *testing.T) {
		h := r.lease(t, database, t.Name(), "insert into credits (account) values (1)", "insert into accounts values (1, 0)")
		equal(t, "the statement", h.Opened.GetSetupFailure().GetStatement(), 1)
		equal(
			t,
			"the message names the key",
			strings.Contains(h.Opened.GetSetupFailure().GetMessage(), "Key (id)=(1) already exists"),
			true,
		)
		h.release()
		r.wantCleanBank(t, database)
	})
	t.Run("rows that moved are never taken for the start", func(t *testing.T) {
		h := r.lease(t, database, t.Name())
		h.call("delete from accounts where id = 1; insert into accounts values (3, 7)")
		check(t, h.conn().Script(t.Context(), "vacuum full accounts"))
		equal(t, "the start", h.query(true, "select sum(balance) from accounts"), "the undo did not restore every row")
		h.release()
		r.wantCleanBank(t, database)
	})
	t.Run("a query follows changed columns", func(t *testing.T) {
		h := r.lease(t, database, t.Name())
		defer h.release()
		equal(t, "before", h.query(false, "select * from accounts where id = 1"), "1,100.00")
		h.call("alter table accounts add extra int default 3")
		equal(t, "after", h.query(false, "select * from accounts where id = 1"), "1,100.00,3")
	})
	t.Run("a rewind past DDL sets a new clone up", func(t *testing.T) {
		h := r.lease(t, database, t.Name(), "insert into credits (account) values (1)")
		defer h.release()
		h.call("drop table credits")
		check(t, h.Rewind(t.Context()))
		h.call("insert into credits (account) values (2)")
		h.wantChanges("credits ()>(2,2,null) [2]")
	})
	t.Run("a table that setup made is followed", func(t *testing.T) {
		h := r.lease(t, database, t.Name(), "create table made (n int)", "grant all on made to public")
		defer h.release()
		h.call("insert into made values (1)")
		h.wantChanges("made ()>(1) [1]")
	})

	for sql, want := range map[string][]string{
		"truncate accounts cascade": {"TRUNCATE accounts [1]", "TRUNCATE credits [1]", "accounts (1,100.00)>() [1]", "accounts (2,50.00)>() [1]"},
		"update accounts set balance = 0 where id = 1; refresh materialized view totals":                {"REFRESH MATERIALIZED VIEW totals [1]", "accounts (1,100.00)>(1,0.00) [1]"},
		"alter table credits add why text; insert into credits (why) values ('x')":                      {"ALTER TABLE credits [1]", "credits ()>(1,null,null,x) [1]"},
		"alter table credits alter amount type int using 0":                                             {"ALTER TABLE credits [1]"},
		"create table loot (n int); insert into loot values (1)":                                        {"CREATE TABLE loot [1]", "loot ()>(1) [1]"},
		"update accounts set id = id + 10 where id = 2; update accounts set id = 2 where id = 1":        {"accounts (1,100.00)>(2,100.00) [1]", "accounts (2,50.00)>(12,50.00) [1]"},
		"select setval('credits_id_seq', 9), setval('credits_id_seq', 5, false)":                        {"SETVAL credits_id_seq [1]", "SETVAL credits_id_seq [1]"},
		"select pg_notify('paid', '1'); notify \"Sent (1)\"; do $$ begin execute 'notify late'; end $$": {"NOTIFY Sent (1) [1]", "NOTIFY late [1]", "NOTIFY paid [1]"},
		"set transaction read only; select pg_notify('paid', '1')":                                      {"NOTIFY paid [1]"},
		"notify paid; select pg_notify('paid', '1'); rollback":                                          nil,
		"drop materialized view totals":                                                                 {"DROP MATERIALIZED VIEW totals [1]"},
		"alter sequence credits_id_seq restart 50":                                                      {"ALTER SEQUENCE credits_id_seq [1]"},
		"create temp table work (n int); insert into work values (1); drop table work":                  nil,
	} {
		t.Run(sql, func(t *testing.T) {
			h := r.lease(t, database, t.Name())
			h.call(sql)
			h.wantChanges(want...)
			h.release()
			r.wantCleanBank(t, database)
		})
	}

	features := r.database(t, featureSchema(t, r))
	t.Run("a row that came and was truncated does not show", func(t *testing.T) {
		h := r.lease(t, features, t.Name())
		defer h.release()
		h.call("insert into invoices (net) values (9)")
		h.call("truncate invoices")
		equal(t, "the changes: the command and the seed's two rows", len(h.diff().GetChanges()), 3)
	})
	t.Run("a row that moves to another partition is updated", func(t *testing.T) {
		h := r.lease(t, features, t.Name())
		defer h.release()
		h.call("update events set region = 1 where id = 2")
		h.wantChanges("events (2,2,b)>(2,1,b) [1]")
		check(t, h.Rewind(t.Context()))
		h.call("delete from events where id = 2; insert into events values (2, 1, 'b')")
		h.wantChanges("events ()>(2,1,b) [2]", "events (2,2,b)>() [2]")
	})
	t.Run("a row names every table that it can be read through", func(t *testing.T) {
		h := r.lease(t, features, t.Name())
		defer h.release()
		h.call("delete from events where id = 2; update dogs set tricks = 1 where id = 2")
		h.wantChanges("dogs (2,fido,0)>(2,fido,1) [1]", "events (2,2,b)>() [1]")
		changes := h.diff().GetChanges()
		equal(t, "also in", fmt.Sprint(changes[0].GetAlsoIn(), changes[1].GetAlsoIn()), "[animals] [events_mid]")
	})
}
