package twinpool_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool"
)

const cycleSchema = `
create table accounts (id int primary key, owner text not null, balance numeric(10,2) not null);
create table credits (id serial primary key, account int not null references accounts, amount numeric(10,2), created_at timestamptz default now());
create table notes (id serial primary key, account int not null references accounts, body text);
insert into accounts select n, 'Member ' || n, 100 from generate_series(1, 20) n;`

var cycleSeed = []string{
	"insert into accounts values (21, 'New member', 40)",
	"insert into credits (account, amount) values (21, 5)",
}

const cycleChanges = 3

func threeCalls(b *testing.B, conn *pgtext.Conn) {
	for i, steps := range [][]pgtext.Statement{
		{pgtext.SQL("select *, (select sum(amount) from credits where account = a.id) from accounts a where id = $1", "21")},
		{pgtext.SQL("update accounts set balance = balance + 10 where id = $1", "21"), pgtext.SQL("insert into credits (account, amount) values ($1, 10)", "21")},
		{pgtext.SQL("insert into notes (account, body) values ($1, $2)", "21", "Credited.")},
	} {
		_, err := conn.Run(b.Context(), slices.Concat([]pgtext.Statement{
			pgtext.SQL("begin isolation level serializable"),
			pgtext.SQL("select set_config('shipyard.call', $1, true)", strconv.Itoa(i+1)),
		}, steps, []pgtext.Statement{pgtext.SQL("commit")})...)
		check(b, err)
	}
}

// twinCycles returns the mean time of a cycle. There is one twin, so each lease waits for the last one's reset.
func twinCycles(b *testing.B, r *rig, database *twinv1.Database) time.Duration {
	const cycles = 50
	start := time.Now()
	for i := range cycles {
		twin, err := r.Open(b.Context(), &twinv1.Open{Database: database, Key: strconv.Itoa(i), Setup: statements(cycleSeed...)})
		check(b, err)
		h := &holder{Twin: twin, t: b}
		threeCalls(b, h.conn())
		equal(b, "the changes", len(h.diff().GetChanges()), cycleChanges)
		h.release()
	}
	r.lease(b, database, "after the last reset").release()
	return time.Since(start) / cycles
}

// cloneCycle does the same work on a new database without a journal, and diffs two snapshots.
func cloneCycle(b *testing.B, admin *pgtext.Conn, address, strategy string) time.Duration {
	start := time.Now()
	check(b, admin.Script(b.Context(), "create database clone template plain strategy "+strategy))
	conn := connect(b, withDatabase(address, "clone"))
	cam := &camera{conn: conn, tables: []string{"accounts", "credits", "notes"}}
	for _, table := range cam.tables {
		cam.queries = append(cam.queries, pgtext.SQL("table "+table))
	}
	_, err := conn.Run(b.Context(), pgtext.SQL(cycleSeed[0]), pgtext.SQL(cycleSeed[1]))
	check(b, err)
	before := cam.rows(b)
	threeCalls(b, conn)
	equal(b, "the changes, an update counting twice", len(cam.rows(b).minus(before)), cycleChanges+1)
	leave(b, admin, conn, "clone")
	check(b, admin.Script(b.Context(), "drop database clone"))
	return time.Since(start)
}

// leave waits for a session's end, which CREATE and DROP DATABASE would do in steps of 100 ms.
func leave(b *testing.B, admin, conn *pgtext.Conn, database string) {
	for conn.Close(); value(b, admin, "select count(*) from pg_stat_activity where datname = '"+database+"'") != "0"; {
		time.Sleep(100 * time.Microsecond)
	}
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

func BenchmarkTwinCycle(b *testing.B) {
	const target, rounds = 15, 21
	for _, keep := range []bool{false, true} {
		b.Run(fmt.Sprint("KeepAbandoned=", keep), func(b *testing.B) {
			r := newRig(b, twinpool.Config{KeepAbandoned: keep})
			database := r.database(b, cycleSchema)
			twinCycles(b, r, database)

			address := pgtest.URL(b)
			admin := connect(b, address)
			defer admin.Close()
			check(b, admin.Script(b.Context(), "create database plain template template0"))
			plain := connect(b, withDatabase(address, "plain"))
			check(b, plain.Script(b.Context(), cycleSchema))
			check(b, plain.Script(b.Context(), "vacuum (freeze, analyze)"))
			leave(b, admin, plain, "plain")

			var twin, copied, logged []time.Duration
			for b.Loop() {
				for range rounds {
					copied = append(copied, cloneCycle(b, admin, address, "file_copy"))
					logged = append(logged, cloneCycle(b, admin, address, "wal_log"))
					twin = append(twin, twinCycles(b, r, database))
				}
			}
			clone := min(median(copied), median(logged))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(twin)*1000, "twin-ms")
			b.ReportMetric(clone*1000, "clone-ms")
			b.ReportMetric(clone/median(twin), "times-as-fast")
			if clone/median(twin) < target {
				b.Errorf(
					"a twin cycle takes %.2f ms and a clone's %.2f ms, want it %d times as fast",
					median(twin)*1000,
					clone*1000,
					target,
				)
			}
		})
	}
}
