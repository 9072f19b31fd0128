package gates

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A sample is one run of a command, its descendants included.
type sample struct{ seconds, cpuSeconds, peakMiB float64 }

// run checks that the contender did all the work and found every mistake. Watching memory slows it.
func (c contender) run(t testing.TB, s suite, m *model, watchMemory bool) (result sample) {
	var stdout, stderr bytes.Buffer
	cmd := c.command(s, m)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	m.calls.Store(0)
	start := time.Now()
	must(t, cmd.Start())
	ended := make(chan time.Duration, 1)
	go func() {
		_ = cmd.Wait() // Each has its own exit code for failed cases.
		ended <- time.Since(start)
	}()
	for watchMemory && len(ended) == 0 {
		before := time.Now()
		result.peakMiB = max(result.peakMiB, treeMiB(strconv.Itoa(cmd.Process.Pid)))
		time.Sleep(time.Since(before))
	}
	result.seconds = (<-ended).Seconds()
	result.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	if calls := m.calls.Load(); calls != int64(callsEach*s.size) {
		t.Fatalf("%s made %d model calls for %d cases\n%.3000s\n%.3000s", c.name, calls, s.size, &stdout, &stderr)
	}
	results := c.results(s, stdout.String())
	for n := 1; n <= s.size; n++ {
		if passed, graded := results[caseName(n)]; !graded || passed == m.mistakes(n) {
			t.Fatalf("%s on case %d: graded is %t, and passed is %t\n%.3000s\n%.3000s", c.name, n, graded, passed, &stdout, &stderr)
		}
	}
	return result
}

// treeMiB adds up proportional set sizes, so that a page which Postgres's processes share counts once.
// A process that has just ended counts for nothing.
func treeMiB(pid string) (total float64) {
	rollup, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, after, _ := strings.Cut(string(rollup), "\nPss:")
	_, _ = fmt.Sscan(after, &total)
	total /= 1024
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			total += treeMiB(child)
		}
	}
	return total
}

// medians takes each figure by itself.
func medians(samples []sample) sample {
	of := func(figure func(sample) float64) float64 {
		var all []float64
		for _, s := range samples {
			all = append(all, figure(s))
		}
		slices.Sort(all)
		return (all[len(all)/2] + all[(len(all)-1)/2]) / 2
	}
	return sample{
		seconds:    of(func(s sample) float64 { return s.seconds }),
		cpuSeconds: of(func(s sample) float64 { return s.cpuSeconds }),
	}
}

func (s sample) String() string {
	return fmt.Sprintf("%.2f s (%.2f s of CPU)", s.seconds, s.cpuSeconds)
}
