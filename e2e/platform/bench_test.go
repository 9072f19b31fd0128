package platform

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

// BenchmarkChatTurn compares a live turn that makes one SQL call with a bare commit plus that call.
// Every database syncs to disk. The model answers at once, and the time in its handler is taken off.
func BenchmarkChatTurn(b *testing.B) {
	pg, err := localpg.Start(b.Context(), localpg.Config{Home: b.TempDir(), Name: "live", Durable: true})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = pg.Stop() })
	conn, err := pgx.Connect(b.Context(), pg.URL())
	if err != nil {
		b.Fatal(err)
	}
	exec := func(sql string) {
		if _, err := conn.Exec(b.Context(), sql); err != nil {
			b.Fatal(err)
		}
	}
	exec(schema)
	var modelTime atomic.Int64
	w := newWorld(b, func(c harness.Chat) harness.Answer {
		defer func(start time.Time) { modelTime.Add(int64(time.Since(start))) }(time.Now())
		return obedient(c)
	}, "BANK_DB="+pg.URL())
	w.write(file("policies/policies.yaml", "{name: cap, tools: [credit], deny: args.amount > 25}"), creditsScenario)
	w.want("deploy teller", 0)

	for _, call := range [][3]string{
		{"read", "get {}", "select id, balance, ssn from accounts where id = 'A'"},
		{"write", `credit {"amount": 5}`, "insert into credits (account_id, amount) values ('A', 5) returning amount"},
	} {
		var turns, bare []time.Duration
		for range 500 {
			modelTime.Store(0)
			start := time.Now()
			if turn := w.say("", call[1]); turn.Tools[0].GetOutcome() != "ok" {
				b.Fatal(turn.Tools)
			}
			turns = append(turns, time.Since(start)-time.Duration(modelTime.Load()))
			start = time.Now()
			exec("insert into cards values ('a commit')")
			exec(call[2])
			bare = append(bare, time.Since(start))
		}
		slices.Sort(turns)
		slices.Sort(bare)
		turn, base := turns[len(turns)/2], bare[len(bare)/2]
		ratio := float64(turn) / float64(base)
		b.ReportMetric(ratio, call[0]+"-ratio")
		b.Logf("%s: a turn takes %v, and a commit plus the call %v", call[0], turn, base)
		if ratio >= 10 {
			b.Errorf("%s: the ratio is %.1f, and the target is under 10", call[0], ratio)
		}
	}
}
