package toolcall_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// A liveWorld is a database that a role with no special rights owns, and an environment that records writes.
type liveWorld struct {
	*world
	t        testing.TB
	database bundle.Database
	policies []bundle.Policy
	ignore   liverows.Ignore
}

func newLiveWorld(t testing.TB, reach func(string) string) *liveWorld {
	url := pgtest.URL(t)
	w := &liveWorld{world: &world{url: url, idle: make(chan *pgtext.Conn, 64)}, t: t}
	var err error
	if w.admin, err = pgtext.Connect(t.Context(), url, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for w.admin.Close(); len(w.idle) > 0; {
			(<-w.idle).Close()
		}
	})
	w.exec(t, `create role team; create role teller role team; alter schema public owner to team;
		do $$ begin execute format('grant create on database %I to team', current_database()); end $$; set role team`)
	if reach != nil {
		url = reach(url)
	}
	w.url = url + map[bool]string{true: "&", false: "?"}[strings.Contains(url, "?")] + "options=-crole%3Dteam"
	return w
}

func (*liveWorld) Intend(context.Context, *gatev1.CallStep, string, string) error { return nil }
func (*liveWorld) Conclude(context.Context, *gatev1.CallStep)                     {}
func (*liveWorld) WantsPreview(*gatev1.CallStep) bool                             { return true }

func (w *liveWorld) sql(sql string) { w.t.Helper(); w.exec(w.t, sql) }

func (w *liveWorld) value(sql string) string {
	w.t.Helper()
	results, err := w.admin.Run(w.t.Context(), pgtext.SQL(sql))
	if err != nil {
		w.t.Fatal(err)
	}
	return string(results[0].Rows[0][0])
}

// run has one tool, which runs the statements.
func (w *liveWorld) run(approval bool, statements ...string) *toolcall.Run {
	tool := bundle.Tool{Name: "write", Input: json.RawMessage(`{"type":"object"}`), Approval: approval}
	for _, sql := range statements {
		tool.SQL = append(tool.SQL, bundle.Step{Query: bundle.Query{SQL: sql}})
	}
	box, err := toolcall.New(&bundle.Bundle{Tools: []bundle.Tool{tool}, Policies: w.policies, Database: w.database})
	if err != nil {
		w.t.Fatal(err)
	}
	return &toolcall.Run{Toolbox: box, Env: w, Tools: []string{"write"}, Ignore: w.ignore}
}

func (w *liveWorld) call(run *toolcall.Run) *gatev1.CallStep {
	step := &gatev1.CallStep{Tool: "write", Arguments: "{}"}
	run.Call(w.t.Context(), step)
	return step
}

// write wants an outcome, and texts in the result or the rows.
func (w *liveWorld) write(sql, outcome string, texts ...string) *gatev1.Written {
	w.t.Helper()
	run := w.run(false, strings.Split(sql, "; ")...)
	step := w.call(run)
	w.want(toolcall.OutcomeName(step.GetOutcome())+" "+step.GetResult()+spell(run.Written), append(texts, outcome+" ")...)
	return run.Written
}

func (w *liveWorld) want(got string, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			w.t.Fatalf("no %q in:\n%s", text, got)
		}
	}
}

func spell(written *gatev1.Written) string {
	lines := append([]string{"", rowtext.Counts(written)}, rowtext.Notes(written)...)
	for _, change := range written.GetChanges() {
		lines = append(lines, rowtext.Line(change))
	}
	return strings.Join(lines, "\n") + "\n"
}

// undo returns what is in the way, or "".
func (w *liveWorld) undo(commit bool, calls ...*gatev1.Written) string {
	w.t.Helper()
	var reversals []*toolcall.Reversal
	for _, rows := range calls {
		reversals = append(reversals, &toolcall.Reversal{Rows: rows})
	}
	committed, obstacles, err := w.run(false).Undo(w.t.Context(), reversals, commit)
	if err != nil {
		w.t.Fatal(err)
	}
	for _, each := range reversals {
		for _, obstacle := range each.Obstacles {
			obstacles += obstacle.Reason + " " + rowtext.Line(obstacle.Row) + "\n"
		}
	}
	if committed != (commit && obstacles == "") {
		w.t.Fatalf("committed is %t, with this in the way: %s", committed, obstacles)
	}
	return obstacles
}

const shop = `
	create table owners (id int primary key, name text, spent int not null default 0 check (spent >= 0), seen timestamptz);
	create table orders (id serial primary key, owner int references owners on delete cascade, amount int,
		ref uuid default gen_random_uuid(), at timestamptz default now());
	create table notes (id serial primary key, "order" int references orders on delete cascade, body text);
	create function spend() returns trigger language plpgsql security definer as $$ begin
		update owners set spent = spent + coalesce(new.amount, -old.amount) where id = coalesce(new.owner, old.owner);
		return null;
	end $$;
	create constraint trigger spend after insert or delete on orders deferrable initially deferred
		for each row execute function spend();
	insert into owners (id, name) values (1, 'Ann'), (2, 'Bo');
	insert into orders (owner, amount) values (2, 5), (2, 6);
	set constraints all immediate;`

const order = "insert into orders (owner, amount) values (1, 10)"

func TestRowsAreCountedAndLimitedWithNothingInstalled(t *testing.T) {
	t.Parallel()
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		w := newLiveWorld(t, reach)
		w.sql(shop)
		for range 3 { // The session still holds the counts of its earlier transactions.
			w.write(order, "ok", "\norders: 1 inserted; owners: 1 updated\n", "the journal is not installed")
		}
		w.policies = []bundle.Policy{{Name: "few", Tools: []string{"write"}, MaxRows: new(int64(2))}}
		w.write("delete from owners where id = 2", "blocked", "limits a call to 2 rows, and this one would change 3")
		w.write("truncate notes", "blocked", "whole table")
		w.write("savepoint s; truncate notes; release s", "blocked", "whole table")
		w.write("drop table notes", "blocked", "whole table")
		w.write("lock table orders; "+order, "ok")
		w.write(order+"; update owners set name = 'X' where id = 2", "blocked", "would change 3")
		w.want(w.value("select count(*) || ' ' || (select string_agg(name, '' order by id) from owners) from orders"), "6 AnnBo")

		gate := w.run(false, "delete from owners")
		gate.Env = w.world
		w.want(w.call(gate).GetResult(), "limits a call to 2 rows")
	})
}

func TestNothingIsWrittenAfterTheCount(t *testing.T) {
	t.Parallel()
	w := newLiveWorld(t, nil)
	w.sql(`create table steps (n int);
		create function step() returns trigger language plpgsql as $$ begin
			set constraints all deferred;
			insert into steps select n - 1 from (select coalesce(new.n, old.n / 10) as n) next where n between 1 and 9;
			return null;
		end $$;
		create constraint trigger step after insert or delete on steps initially deferred for each row execute function step();
		create function fill() returns int language sql as 'insert into steps select 0 from generate_series(1, 9) returning n';` +
		liverows.InstallSQL("", nil))
	w.policies = []bundle.Policy{{Name: "few", Tools: []string{"write"}, MaxRows: new(int64(2))}}
	w.write("insert into steps values (2)", "blocked", "would change 3")
	w.write("declare held cursor with hold for select fill()", "broken", "read-only")
	w.policies = nil
	w.write("insert into steps values (9)", "broken", "read-only")
	w.want(w.value("select 'rows ' || count(*) from steps"), "rows 0")
	w.write("insert into steps values (2)", "ok", "3 inserted", "+ steps  n=0")

	// The undo's delete sets off a trigger, which defers one that writes.
	w.sql(`create table marks (n int); create table relays (n int);
		create function relay() returns trigger language plpgsql as
			'begin set constraints all deferred; insert into relays values (1); return null; end';
		create trigger relay after delete on marks for each row execute function relay();
		create constraint trigger step after insert on relays initially deferred for each row execute function step();` +
		liverows.InstallSQL("", nil))
	w.ignore = liverows.Ignore{{Name: "relays"}}
	w.want(w.undo(true, w.write("insert into marks values (1)", "ok")), "deferred more writes")
	w.want(w.value("select count(*) || ' and ' || (select count(*) from shipyard_journal.entries) from steps"), "3 and 0")
}

func TestTheJournalHasOnlyShipyardsRowsAndKeepsNone(t *testing.T) {
	t.Parallel()
	pgtest.EachRoute(t, func(t *testing.T, reach func(string) string) {
		w := newLiveWorld(t, reach)
		w.sql(shop + liverows.InstallSQL("", nil) + liverows.InstallSQL("", nil) + `create table later (n int);
			grant select, insert on orders to teller; grant usage on orders_id_seq to teller`)
		w.write("delete from owners where id = 2", "ok", "- owners  id=2", "- orders  id=1", "- orders  id=2")
		w.write("insert into later values (1)", "ok", "does not cover later")
		w.write("savepoint s; "+order+"; rollback to s; "+order, "ok", "1 more write to orders than the journal has")
		w.write("reset all; "+order, "ok", "reset the setting")
		w.write("truncate notes", "ok", "does not record")
		w.write("insert into notes (body) select repeat('x', 1000) from generate_series(1, 9000)", "ok", "9000 inserted", "8 MiB")
		w.database.Role = "teller"
		w.write(order, "ok", "~ owners  id=1  spent: 20 → 30")
		w.write("select * from shipyard_journal.take()", "broken", "permission denied")
		w.sql(order)
		w.want(w.value("select 'left ' || count(*) from shipyard_journal.entries"), "left 0")

		w.sql(liverows.UninstallSQL)
		w.write(order, "ok", "not installed")
		w.want(w.value("select 'left ' || count(*) from pg_trigger where tgname ~ 'shipyard'"), "left 0")
	})
}

// A scan of the journal would make serializable calls conflict, though their own rows are apart.
func TestCallsDoNotConflictOverTheJournal(t *testing.T) {
	t.Parallel()
	w := newLiveWorld(t, nil)
	w.sql("create table marks (n serial);" + liverows.InstallSQL("", nil))
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for run := w.run(false, "insert into marks default values"); len(run.Calls) < 25; {
				if step := w.call(run); len(run.Written.GetChanges()) != 1 {
					t.Errorf("%v wrote %v", step, run.Written)
				}
			}
		})
	}
	all.Wait()
	w.want(w.value("select count(*) || ' of ' || max(n) from marks"), "200 of 200")
}

func TestAnApprovedCallMakesThePreviewedChangeOrNone(t *testing.T) {
	t.Parallel()
	w := newLiveWorld(t, nil)
	w.decision = toolcall.Pending
	w.sql(shop + `create table log (entry jsonb, number text, txid bigint, millis bigint, due date, clock time);
		create sequence numbers;` + liverows.InstallSQL("", nil))
	statements := []string{
		`with made as (insert into orders (owner, amount) select 1, 100 - spent from owners where id = 2 returning *)
		insert into log select to_jsonb(made), 'INV-' || nextval('numbers'), txid_current(),
			extract(epoch from now()) * 1000, current_date + 30, localtime from made`,
		"update owners set seen = now() where id = 1",
	}
	for _, tc := range []struct{ meanwhile, want string }{
		{"select", "ok"},
		{"update owners set name = 'Anne', seen = now() - interval '1 year' where id = 1", "ok"},
		{"update owners set spent = spent + 1 where id = 1", "pending"},
		{"update owners set spent = spent + 1 where id = 2", "pending"},
	} {
		run, before := w.run(true, statements...), w.value("select count(*) from orders")
		step := w.call(run)
		w.want(spell(run.Preview.GetRows()), "+ orders  id=\x00  owner=1  amount=8", `"amount": 8`, "~ owners  id=1  spent: ")
		if w.value("select count(*) from orders") != before ||
			w.value("select count(*) from pg_stat_activity where state like 'idle in%'") != "0" {
			t.Fatal("the preview left a row or a transaction")
		}
		w.sql(tc.meanwhile)
		run.Calls = nil
		if run.CallApproved(t.Context(), step); toolcall.OutcomeName(step.GetOutcome()) != tc.want {
			t.Fatalf("after %q: %v", tc.meanwhile, step)
		}
		if tc.want == "pending" {
			if w.value("select count(*) from orders") != before || run.Preview.GetNumber() != 2 {
				t.Fatalf("after %q it wrote, or has the old preview: %v", tc.meanwhile, run.Preview)
			}
			run.CallApproved(t.Context(), step)
			w.want(step.GetOutcome().String(), "OK")
		}
	}

	// An approver who was shown a failure has approved no rows.
	run := w.run(true, "insert into orders (owner, amount) values (3, 1)")
	step := w.call(run)
	w.want(run.Preview.GetReason(), "would not go through now", "foreign key")
	w.sql("insert into owners (id) values (3)")
	run.Calls = nil
	run.CallApproved(t.Context(), step)
	w.want(step.GetOutcome().String()+spell(run.Preview.GetRows()), "PENDING", "owner=3")

	// Only its second run goes through. To ask again with no rows would be to ask for what cannot be approved.
	w.sql("create sequence runs")
	run = w.run(true, "insert into orders (owner, amount) values (nextval('runs') * 4 - 7, 1)")
	step, before := w.call(run), w.value("select count(*) from orders")
	run.Calls = nil
	if run.CallApproved(t.Context(), step); w.value("select count(*) from orders") != before {
		t.Error("a call that was approved with no rows wrote some")
	}
	w.want(
		step.GetOutcome().String()+step.GetResult()+w.value("select ' run ' || last_value from runs"),
		"ERROR",
		"foreign key",
		"run 3",
	)
}

// The upsert that Postgres's manual shows: its insert is rolled back whenever the row is there.
const tally = `create table tally (day int primary key, n int);
	create function tally() returns trigger language plpgsql as $$ begin
		insert into tally values (1, 1);
		return null;
	exception when unique_violation then
		update tally set n = n + 1;
		return null;
	end $$;
	create trigger tally after insert or delete on orders for each row execute function tally();`

func TestAWriteRolledBackInAnIgnoredTableIsInNobodysWay(t *testing.T) {
	t.Parallel()
	w := newLiveWorld(t, nil)
	w.decision, w.ignore = toolcall.Pending, liverows.Ignore{{Name: "tally"}}
	w.sql(shop + tally + liverows.InstallSQL("", nil))
	run := w.run(true, order)
	step := w.call(run)
	w.sql("insert into tally values (1, 1)")
	run.Calls = nil
	if run.CallApproved(t.Context(), step); step.GetOutcome() != gatev1.Outcome_OUTCOME_OK {
		t.Errorf("the approved call gave %v", step)
	}
	rows := w.write(order, "ok")
	if got := w.undo(true, rows); got != "" {
		t.Errorf("in the way: %s", got)
	}
	w.ignore = nil
	w.want(w.undo(true, w.write(order, "ok")), "not recorded", "1 more write to tally")
}

func TestALiveInvariantStopsOnlyNewOffenders(t *testing.T) {
	t.Parallel()
	w := newLiveWorld(t, nil)
	w.sql(shop + `grant all on owners, orders, orders_id_seq to teller; alter table owners enable row level security;
		create policy nothing on owners to teller using (false)`)
	w.database = bundle.Database{
		Role: "teller", Invariants: []bundle.Invariant{{Label: "cap", SQL: "select id, spent from owners where spent > 10"}},
	}
	w.write(order, "ok")
	w.write(order, "blocked", `invariant "cap"`)
	w.write("insert into orders (owner, amount) values (2, 1)", "blocked") // An old offender gets worse.
	w.sql("create schema other; create table other.owners (like owners)")
	w.write(order+"; set constraints all immediate; set local search_path = other", "blocked")
	w.sql("alter table owners force row level security")
	w.write("insert into orders (amount) values (1)", "broken", "cannot be checked")
	w.want(w.value("select 'rows ' || count(*) from orders"), "rows 3")
}

func TestWhatIsInTheWayOfAnUndo(t *testing.T) {
	t.Parallel()
	w := newLiveWorld(t, nil)
	const touch = `create function touch() returns trigger language plpgsql as 'begin new.seen = clock_timestamp(); return new; end';
		create trigger touch before update on owners for each row execute function touch()`
	const audit = `create function audit() returns trigger language plpgsql as 'begin insert into log values (tg_op); return null; end';
		create trigger audit after insert or delete on orders for each row execute function audit()`
	const cycle = `alter table owners add last int references orders`
	seen := &gatev1.Allowance{Name: "*", Columns: []string{"seen"}}
	for name, tc := range map[string]struct {
		setup, call, since string
		ignore             *gatev1.Allowance
		want               string
	}{
		"a deferred trigger's work is not taken back twice": {call: order},
		"a cascade is put back":                             {call: "delete from owners where id = 2"},
		"rows that refer to each other go together": {
			setup: cycle, call: "insert into owners (id) values (3); insert into orders (id, owner, amount) values (9, 3, 0); " +
				"update owners set last = 9 where id = 3",
		},
		"a row has changed":        {call: order, since: "update owners set name = 'X'", want: "has changed since ~ owners  id=1  name: Ann → X"},
		"a new row depends on one": {call: order, since: `insert into notes ("order") values (3)`, want: "depends on one that the call inserted into orders + notes"},
		"a key has been taken":     {call: "delete from owners where id = 1", since: "insert into owners values (1)", want: "inserted since"},
		"a row with no key has been put back": {
			setup: "insert into log values ('x')", call: "delete from log", since: "insert into log values ('x')",
			want: "inserted since",
		},
		"the call switched the triggers off for a while": {
			call: "alter table owners disable trigger user; update owners set name = 'X'; alter table owners enable trigger user",
			want: "not recorded",
		},
		"the call switched the journal off for a while": {
			call: order + "; set local shipyard.journal = off; update owners set name = 'X' where id = 2; " +
				"set local shipyard.journal = on",
			want: "not recorded",
		},
		"the call made the journal lose its place": {
			call: "update owners set name = 'X' where id = 2; reset all; set local shipyard.journal = on; " + order,
			want: "not recorded",
		},
		"a trigger of the undo writes with the journal off": {
			setup: `create function hide() returns trigger language plpgsql as $$ begin
					set local shipyard.journal = off; insert into log values ('x'); set local shipyard.journal = on;
					return null;
				end $$;
				create trigger hide after delete on orders for each row execute function hide()`,
			call: order, want: "not recorded",
		},
		"a column has been added": {call: order, since: "alter table orders add x int", want: "columns have changed"},
		"a table is not covered":  {setup: "drop trigger \"!shipyard_journal\" on owners", call: order, want: "writes to owners, which the journal"},
		"a trigger keeps a value": {setup: touch, call: order, want: "keeps the row from its earlier values"},
		"that value is ignored":   {setup: touch, call: order, ignore: seen},
		"a trigger adds a row":    {setup: audit, call: order, want: "would change another row"},
		"that table is ignored":   {setup: audit, call: order, ignore: &gatev1.Allowance{Name: "l*"}},
		"an ignored row that the call hung on its own": {
			call: order + `; insert into notes ("order") values (3)`, ignore: &gatev1.Allowance{Name: "notes"},
		},
		"an ignored row that another hung on it": {
			call: order, since: `insert into notes ("order") values (3)`, ignore: &gatev1.Allowance{Name: "notes"}, want: "depends on",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w.t, w.ignore = t, nil
			if tc.ignore != nil {
				w.ignore = liverows.Ignore{tc.ignore}
			}
			w.sql("drop schema public cascade; create schema public; create table log (op text);" + shop)
			w.sql(liverows.InstallSQL("", nil) + tc.setup)
			state := func() string {
				return w.value(`select concat((select array_agg((id, name, spent) order by id) from owners),
					(select array_agg(o order by id) from orders o), (select array_agg(n) from notes n))`)
			}
			want := state()
			rows := w.write(tc.call, "ok")
			w.sql(tc.since)
			after := state()
			if w.undo(false, rows); state() != after {
				t.Fatal("a plan changed rows")
			}
			got := w.undo(true, rows)
			if tc.want != "" {
				want = after
			}
			if !strings.Contains(got, tc.want) || tc.want == "" && got != "" || state() != want {
				t.Errorf("in the way: %s\nwant %s\nthe rows are %s\nwant %s", got, exact.String(tc.want), state(), want)
			}
		})
	}
}

// BenchmarkJournalOnACall compares one call's work in the database with and without the journal, in turns.
func BenchmarkJournalOnACall(b *testing.B) {
	var runs [2]*toolcall.Run
	var worlds [2]*liveWorld
	for i := range worlds {
		worlds[i] = newLiveWorld(b, nil)
		for n := range 500 {
			worlds[i].sql(fmt.Sprintf("create table other%d (id serial primary key, body text)", n))
		}
		worlds[i].sql(shop + strings.Repeat(liverows.InstallSQL("", nil), i) + "analyze")
		runs[i] = worlds[i].run(false, order)
	}
	var took [2]time.Duration
	for range 2000 {
		for i, run := range runs {
			began := time.Now()
			step := worlds[i].call(run)
			if took[i], run.Calls = took[i]+time.Since(began), nil; len(run.Written.GetChanges()) != 2*i {
				b.Fatal(step, run.Written)
			}
		}
	}
	b.ReportMetric(float64(took[0].Microseconds())/2000, "µs/counted")
	b.ReportMetric(float64(took[1])/float64(took[0]), "journalled/counted")
}
