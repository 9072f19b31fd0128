// Package peers measures run-bundle against the same tools on the official TypeScript SDK, on FastMCP and
// on the official Go SDK.
package peers

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	sqlTool, proxiedTool = "list_orders", "find_contacts"

	rounds = 5
	// Node takes about nine seconds of load to reach its full speed.
	warmUp, burst = 10 * time.Second, time.Second
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func BenchmarkServing(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("skipped, because it reads memory and CPU time from /proc")
	}
	if harness.Offline(b, func() { harness.Npm(b, "typescript"); harness.Pip(b, "python") }) {
		return
	}
	all := contenders(b)
	results := &table{contenders: all}
	// The first start of each fills the page cache.
	for _, c := range all {
		c.start(b).stop()
	}
	for range rounds {
		for i, c := range all {
			p := c.start(b)
			results.add("ms to the first tool list", target{lead: 5}, i, p.startedIn.Seconds()*1000)
			results.addMemory("at the first tool list", i, p)
			p.stop()
		}
	}
	// These start only now, since two processes of one program would share its pages.
	var servers []*process
	for _, c := range all {
		servers = append(servers, c.start(b))
	}
	made := make([]int64, len(all))
	for _, revision := range []string{with2026, with2025} {
		for _, tool := range []string{sqlTool, proxiedTool} {
			measureCalls(b, results, servers, revision, tool, made)
		}
	}
	for i, p := range servers {
		time.Sleep(100 * time.Millisecond) // Node writes its last lines after it answers.
		if p.stop(); p.bare {
			continue
		}
		log, err := os.ReadFile(p.auditLog)
		must(b, err)
		// A peer that ends by a signal may lose what its buffer held.
		if lines := int64(bytes.Count(log, []byte(`"ok"`))); lines > made[i] || lines < made[i]-100 {
			b.Fatalf("%s audited %d of %d calls", all[i].name, lines, made[i])
		}
	}
	must(b, results.print())
}

func measureCalls(b *testing.B, results *table, servers []*process, revision, tool string, made []int64) {
	clients := make([][]*client, len(servers))
	for i, p := range servers {
		for range callers {
			c, err := connect(p.url, revision)
			must(b, err)
			clients[i] = append(clients[i], c)
		}
		if !p.bare {
			must(b, clients[i][0].call(tool, "A-1", 101, "At most 100 rows."))
		}
		calls, _, err := load(clients[i], tool, warmUp)
		must(b, err)
		made[i] += calls
	}
	for round := range rounds {
		for turn := range servers {
			i := (round + turn) % len(servers)
			before := servers[i].cpuMicros()
			calls, took, err := load(clients[i], tool, burst)
			must(b, err)
			made[i] += calls
			results.add(fmt.Sprintf("calls/s, %s, %s", tool, revision), target{lead: -2}, i, float64(calls)/took.Seconds())
			results.add(
				fmt.Sprintf("µs of CPU a call, %s, %s", tool, revision),
				target{ofBare: 1.3},
				i,
				(servers[i].cpuMicros()-before)/float64(calls),
			)
			results.addMemory("under load", i, servers[i])
		}
	}
}

type table struct {
	contenders []contender
	rows       []*row
}

// A target's zeros are none.
type target struct {
	// lead is how many times less than a peer's Shipyard's figure should be; if negative, more.
	lead float64
	// ofBare is how many times the bare server's figure Shipyard's may be.
	ofBare float64
}

type row struct {
	name   string
	target target
	// samples are by contender, and then by round.
	samples [][]float64
}

func (t *table) add(name string, target target, contender int, sample float64) {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.name == name })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, &row{name, target, make([][]float64, len(t.contenders))})
	}
	t.rows[i].samples[contender] = append(t.rows[i].samples[contender], sample)
}

func (t *table) addMemory(when string, contender int, p *process) {
	proportional, private := p.memoryMiB()
	t.add("MiB proportional, "+when, target{lead: 3}, contender, proportional)
	t.add("MiB private, "+when, target{lead: 3}, contender, private)
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// compare gives the median of the rounds' ratios, since the machine's other work changes less within a round.
func (r *row) compare(peer int, bare bool) string {
	var ratios []float64
	for round, own := range r.samples[0] {
		ratios = append(ratios, own/r.samples[peer][round])
	}
	share := median(ratios)
	if bare && r.target.ofBare > 0 {
		text := fmt.Sprintf("Shipyard takes %.2f×", share)
		if share > r.target.ofBare {
			text += fmt.Sprintf(", over %g×", r.target.ofBare)
		}
		return text
	}
	lead, wanted := 1/share, r.target.lead
	if wanted < 0 {
		lead, wanted = share, -wanted
	}
	text := fmt.Sprintf("%.1f×", lead)
	if !bare && lead < wanted {
		text += fmt.Sprintf(", short of %g×", wanted)
	}
	return text
}

func (t *table) print() error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	text := "\nMedians (Shipyard's lead)"
	for _, c := range t.contenders {
		text += "\t" + c.name
	}
	for _, r := range t.rows {
		text += fmt.Sprintf("\n%s\t%.0f", r.name, median(r.samples[0]))
		for peer := 1; peer < len(r.samples); peer++ {
			text += fmt.Sprintf("\t%.0f (%s)", median(r.samples[peer]), r.compare(peer, t.contenders[peer].bare))
		}
	}
	if _, err := fmt.Fprintln(out, text); err != nil {
		return err
	}
	return out.Flush()
}
