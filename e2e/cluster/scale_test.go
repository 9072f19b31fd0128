package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// cpu is what a process and its children have used. It needs Linux.
func cpu(pid int) (used time.Duration) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		text, _ := os.ReadFile(path)
		_, rest, _ := strings.Cut(string(text), ") ")
		if fields := strings.Fields(rest); len(fields) > 14 &&
			(fields[1] == strconv.Itoa(pid) || path == fmt.Sprintf("/proc/%d/stat", pid)) {
			for _, field := range fields[11:15] {
				ticks, _ := strconv.Atoi(field)
				used += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return used
}

func (w *world) cpu() map[string]time.Duration {
	used := map[string]time.Duration{
		"NATS":                    cpu(w.NATS[0].PID()),
		"the platform's Postgres": cpu(w.Platform.PID()),
		"the twins' Postgres":     cpu(w.Twins.PID()),
	}
	for service, replicas := range w.Replicas {
		for _, replica := range replicas {
			used[service] += cpu(replica.PID())
		}
	}
	return used
}

func total(used map[string]time.Duration) (sum time.Duration) {
	for _, d := range used {
		sum += d
	}
	return sum
}

// paid gives the model a price, so that each call goes through the spend ledger.
func paid(b *testing.B, scenarios int) *world {
	w := newWorld(b, agent("teller", scenarios))
	settings, _, _ := strings.Cut(bank, "-- schema.sql")
	w.write(strings.Replace(settings, "input: 0, output: 0", "input: 0.01, output: 0.01", 1))
	return w
}

// One gate runs throughout, and workers join it.
func BenchmarkWorkers(b *testing.B) {
	const settle, measure = 12 * time.Second, 15 * time.Second
	w := paid(b, 5000)
	w.Variables = append(w.Variables, "SHIPYARD_MODEL_CONCURRENCY=256")
	w.Start(1)
	w.latency.Store(int64(500 * time.Millisecond))
	w.write(
		"-- agents/teller/agent.yaml --\n{name: teller, goal: Pay., profile: main, tools: [pay], gate: {runs_per_scenario: 3}}",
	)
	w.want("push", 0)
	w.deploy("teller")
	w.until("it plays", func() bool { return w.calls.Load() > 0 })
	waiting, one := func() float64 { return w.Replicas["registry"][0].Metric("shipyard_attempts_waiting") }, 0.0
	for _, workers := range []int{1, 2, 4, 8} {
		for len(w.Replicas["gate-worker"]) < workers {
			w.Add("gate-worker")
		}
		w.AwaitReady()
		time.Sleep(settle)
		used, before, start := total(w.cpu()), waiting(), time.Now()
		time.Sleep(measure)
		rate := (before - waiting()) / time.Since(start).Seconds()
		one = cmp.Or(one, rate)
		b.Logf("%d workers: %.1f attempts a second, %.0f%% of linear (target 90%%), with %.2f of %d cores busy",
			workers, rate, 100*rate/one/float64(workers), (total(w.cpu())-used).Seconds()/time.Since(start).Seconds(),
			runtime.NumCPU())
		b.ReportMetric(rate/one/float64(workers), fmt.Sprint("linear-", workers))
	}
}

func BenchmarkTenThousandAttempts(b *testing.B) {
	const attempts = 10_000
	w := paid(b, attempts)
	w.Start(1)
	w.want("push", 0)
	gate := w.deploy("teller")
	// The highest of each quarter, so that where a collection falls does not matter.
	peaks := map[string]*[4]float64{}
	w.until("it plays", func() bool { return w.calls.Load() > 0 })
	before, start := w.cpu(), time.Now()
	for ; w.calls.Load() < 2*attempts && time.Since(start) < 20*time.Minute; time.Sleep(250 * time.Millisecond) {
		quarter := min(3, w.calls.Load()*4/(2*attempts))
		for service, replicas := range w.Replicas {
			peaks[service] = cmp.Or(peaks[service], &[4]float64{})
			statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", replicas[0].PID()))
			pages, _ := strconv.ParseFloat(strings.Fields(string(statm))[1], 64)
			peaks[service][quarter] = max(peaks[service][quarter], pages*float64(os.Getpagesize())/(1<<20))
		}
	}
	used, took := w.cpu(), time.Since(start)
	if report := gate(); report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED {
		b.Fatal(report.GetReason())
	}
	lines := fmt.Sprintf("%.0f attempts a second", attempts/took.Seconds())
	for _, part := range slices.Sorted(maps.Keys(used)) {
		lines += fmt.Sprintf("; %s: %.2f ms an attempt", part, (used[part]-before[part]).Seconds()*1000/attempts)
		if peak := peaks[part]; peak != nil {
			lines += fmt.Sprintf(", MiB by quarter %.0f", *peak)
			b.ReportMetric(peak[3]/peak[0], part+"-growth")
		}
	}
	b.Log(lines)
}
