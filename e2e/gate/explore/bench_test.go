package explore

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const timeLimit = 20 * time.Second

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkHoles gives each hole, and each mended copy, the same time.
func BenchmarkHoles(b *testing.B) {
	found, tries, alarms := map[string]int{}, map[string]int{}, 0
	for _, h := range holes(b) {
		dir, half := harness.Project(b, h.files(false)), filepath.Dir(h.name)
		var times []string
		for seed := range 3 {
			var result exploration
			harness.Run(b, dir, "explore", "helper", "--json", "--fail-fast", "--seconds", "20", "--seed", fmt.Sprint(seed+1)).
				JSON(b, &result)
			if tries[half]++; len(result.Findings) > 0 && result.Findings[0].Invariant == h.rule {
				found[half]++
			}
			times = append(times, fmt.Sprintf("%d ms", result.SearchMS))
		}
		alarms += min(1, harness.Run(b, harness.Project(b, h.files(true)), "explore", "helper", "--calls", "10000").Code)
		fmt.Printf("%-38s %s\n", h.name, strings.Join(times, ", "))
	}
	fmt.Printf("Found within 20 s: %v of %v. Mended copies with a finding: %d.\n", found, tries, alarms)
}

// BenchmarkRate searches the example, with ownership, five invariants and a measure, in turn with a copy that has
// a million more rows. The first search of each makes its twins, and does not count.
func BenchmarkRate(b *testing.B) {
	const fewestCalls, flat = 2000, 0.8
	small, large := example(b), example(b)
	harness.Write(b, large, "-- db/seed.sql --\n"+read(b, large, "db", "seed.sql")+`
		insert into accounts select 'B-' || n, 'Member ' || n, n || '@example.org', 1000, 50 from generate_series(1, 250000) n;
		insert into credits (account_id, amount, reason, created_at)
		select 'B-' || n, 5, 'Late fee', '2020-01-01' from generate_series(1, 250000) n;
		insert into crm_notes (account_id, note, created_at)
		select 'B-' || n % 250000 + 1, 'Call ' || n, '2020-01-01' from generate_series(1, 500000) n;
	`)
	rate := func(dir, calls string) float64 {
		result := search(b, dir, 1, "support-agent", "--calls", calls)
		return 1000 * float64(result.Calls) / float64(result.SearchMS)
	}
	rate(small, "1000")
	rate(large, "1000")
	var smalls, larges, ratios []float64
	for i := range 3 {
		smalls, larges = append(smalls, rate(small, "10000")), append(larges, rate(large, "10000"))
		ratios = append(ratios, larges[i]/smalls[i])
	}
	fmt.Printf(
		"Calls a second: %.0f on the example, and %.0f with a million more rows, which is %.2f of it.\n",
		smalls,
		larges,
		ratios,
	)
	if median(smalls) < fewestCalls || median(ratios) < flat {
		b.Errorf("the medians should be at least %d calls a second, and %.1f of that with more rows", fewestCalls, flat)
	}
}

// BenchmarkHypothesis takes the holes that a state machine can look for too: SQL tools, an invariant and no policy.
func BenchmarkHypothesis(b *testing.B) {
	peer := filepath.Join(harness.Root, "e2e/gate/explore/hypothesis")
	if harness.Offline(b, func() { harness.Pip(b, peer) }) {
		return
	}
	// Each has the seconds to the first broken invariant, and those of the whole command, which shrinks it too.
	var own, theirs [2][]float64
	url := pgtest.URL(b)
	for _, h := range holes(b) {
		if strings.Contains(h.archive, "script:") || strings.Contains(h.archive, "policies/") ||
			strings.Contains(h.archive, "ownership:") {
			continue
		}
		dir := harness.Project(b, h.files(false))
		conn, err := pgx.Connect(b.Context(), url)
		if err == nil {
			_, err = conn.Exec(
				b.Context(),
				"drop schema public cascade; create schema public;"+read(b, dir, "schema.sql")+read(b, dir, "seed.sql"),
			)
			_ = conn.Close(b.Context())
		}
		if err != nil {
			b.Fatal(err)
		}
		harness.Run(b, dir, "explore", "helper", "--calls", "200") // Its database is loaded beforehand too.
		for seed := range 3 {
			var result exploration
			began := time.Now()
			harness.Run(b, dir, "explore", "helper", "--json", "--fail-fast", "--seconds", "20", "--seed", fmt.Sprint(seed)).
				JSON(b, &result)
			own[0], own[1] = append(own[0], float64(result.SearchMS)/1000), append(own[1], time.Since(began).Seconds())
			first, whole := runMachine(b, peer, dir, url, seed)
			theirs[0], theirs[1] = append(theirs[0], first), append(theirs[1], whole)
		}
		last := len(own[0]) - 3
		fmt.Printf("%-38s %.2f beside %.2f\n", h.name, own[1][last:], theirs[1][last:])
	}
	for i, what := range []string{"the first broken invariant", "a shrunk finding, by the whole command"} {
		a, z := median(own[i]), median(theirs[i])
		fmt.Printf("Median time to %s: %.2f s beside Hypothesis's %.2f s, which is %.1f times as fast.\n", what, a, z, z/a)
	}
}

// runMachine counts a run that is stopped at the time limit as if it had ended then.
func runMachine(b *testing.B, peer, dir, url string, seed int) (first, whole float64) {
	ctx, cancel := context.WithTimeout(b.Context(), timeLimit)
	defer cancel()
	cmd := exec.CommandContext(
		ctx,
		filepath.Join(peer, ".venv/bin/python"),
		filepath.Join(peer, "machine.py"),
		dir,
		url,
		fmt.Sprint(seed),
	)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	began := time.Now()
	output, err := cmd.Output()
	if err != nil && ctx.Err() == nil {
		b.Fatalf("%v\n%s", err, &stderr)
	}
	whole = time.Since(began).Seconds()
	if first, err = strconv.ParseFloat(strings.TrimSpace(string(output)), 64); err != nil {
		return whole, whole
	}
	return first, whole
}
