// Package gates measures shipyard gate beside promptfoo and Inspect AI, and prints the rows of docs/internals/measurements.md.
package gates

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	small, large = 46, 1000
	modelLatency = 500 * time.Millisecond
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// An entry is a contender, and how many times it is timed.
type entry struct {
	contender
	runs int
}

// race spreads each entry's runs over the same stretch of time, so that the machine's other work falls on all.
func race(b *testing.B, s suite, m *model, entries ...entry) []sample {
	rounds, samples := entries[0].runs, make([][]sample, len(entries))
	for round := range rounds {
		for i, e := range entries {
			if 2*len(samples[i])*rounds < (2*round+1)*e.runs {
				samples[i] = append(samples[i], e.run(b, s, m, false))
			}
		}
	}
	results := make([]sample, len(entries))
	for i := range entries {
		results[i] = medians(samples[i])
	}
	return results
}

func row(work string, own any, beside string, theirs any, ratio, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	fmt.Printf("| %s | %v | %s | %v | %s | %s: %s |\n", work, own, beside, theirs, ratio, target, verdict)
}

func faster(work string, own sample, beside string, theirs sample, target float64) {
	ratio := theirs.seconds / own.seconds
	row(work, own, beside, theirs, fmt.Sprintf("%.1f times as fast", ratio), fmt.Sprint(target), ratio >= target)
}

func BenchmarkGates(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("skipped, because it reads memory from /proc")
	}
	if harness.OnlyOffline(b, func() { harness.Npm(b, "promptfoo"); harness.Pip(b, "inspect") }) {
		return
	}
	gateIn := func(home, atOnce string) []string {
		return []string{"SHIPYARD_HOME=" + home, "gate", "--concurrency", atOnce}
	}
	var (
		home      = b.TempDir()
		warm      = shipyard(b, "gate", func() []string { return gateIn(home, concurrency) })
		first     = shipyard(b, "the first gate", func() []string { return gateIn(b.TempDir(), concurrency) })
		memory    = promptfoo(b, "promptfoo, in memory, tuned", "memory", true)
		usual     = promptfoo(b, "promptfoo, in memory, keeping its history", "memory", false)
		pglite    = promptfoo(b, "promptfoo, on PGlite, tuned", "pglite", true)
		inspector = inspect(b)
		instant   = newModel(b, 0, true)
		few, many = newSuite(b, small), newSuite(b, large)
	)
	for _, c := range []contender{warm, memory, usual, inspector} {
		c.run(b, few, instant, false)
	}
	ownMiB, theirMiB := warm.run(b, few, instant, true).peakMiB, pglite.run(b, few, instant, true).peakMiB

	fmt.Print("\n| Work | Shipyard | Beside | Its figure | Ratio | Target |\n|---|---|---|---|---|---|\n")
	times := race(
		b,
		few,
		instant,
		entry{warm, 15},
		entry{first, 5},
		entry{memory, 5},
		entry{inspector, 3},
		entry{pglite, 1},
		entry{usual, 3},
	)
	faster("Warm gate, 46 scenarios", times[0], memory.name, times[2], 6)
	faster("The same", times[0], usual.name, times[5], 5)
	faster("The same", times[0], inspector.name, times[3], 5)
	faster("The same", times[0], pglite.name, times[4], 40)
	row("Its peak memory", fmt.Sprintf("%.0f MiB", ownMiB), pglite.name, fmt.Sprintf("%.0f MiB", theirMiB),
		fmt.Sprintf("%.2f of it", ownMiB/theirMiB), "0.25", ownMiB <= theirMiB/4)
	faster("First gate in a new home, 46", times[1], memory.name, times[2], 1)

	warm.run(b, many, instant, false)
	times = race(b, many, instant, entry{warm, 9}, entry{memory, 3}, entry{inspector, 1}, entry{usual, 2})
	faster("Warm gate, 1,000 scenarios", times[0], memory.name, times[1], 3)
	faster("The same", times[0], usual.name, times[3], 5)
	faster("The same", times[0], inspector.name, times[2], 5)

	slow, atOnce := newModel(b, modelLatency, false), fmt.Sprint(small)
	server := harness.Up(b, slow.variable, "SHIPYARD_GATE_CONCURRENCY="+atOnce)
	waiting := []entry{
		{shipyard(b, "`gate`", func() []string { return gateIn(home, atOnce) }), 5},
		{shipyard(b, "`deploy`", func() []string {
			return []string{"SHIPYARD_URL=" + server.URL, "SHIPYARD_TOKEN=" + harness.AdminToken, "deploy", "--concurrency", atOnce}
		}), 5},
	}
	race(b, few, slow, entry{waiting[0].contender, 1}, entry{waiting[1].contender, 1})
	floor := (callsEach * modelLatency).Seconds()
	for i, took := range race(b, few, slow, waiting...) {
		ratio, target := took.seconds/floor, []float64{1.6, 1.25}[i]
		row(
			"46 at once, 500 ms a model call, through "+waiting[i].name,
			fmt.Sprintf("%.2f s", took.seconds),
			"One conversation's model time",
			fmt.Sprintf("%.2f s", floor),
			fmt.Sprintf("%.2f times as long", ratio),
			fmt.Sprint(target),
			ratio <= target,
		)
	}
}
