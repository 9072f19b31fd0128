// Package wide times every command, RPC and MCP tool on a usual project, and on one ten times its size.
package wide

import (
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	// An operation is tried this often, or until it has taken patience. Every one gets a second, warm try.
	tries, patience = 4, 6 * time.Second
	// slack keeps the noise of the quickest operations from counting.
	slack = 10 * time.Millisecond
)

var (
	//go:embed testdata/operations.txt
	operations string
	only       = flag.String("only", "", "time only the operations that match this regular expression")
	// allowed is how many times as long an operation may take on the large project.
	allowed = map[string]time.Duration{"same": 3, "tenfold": 15}
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func lines() (all []string) {
	for line := range strings.Lines(operations) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			all = append(all, line)
		}
	}
	return all
}

// TestEveryOperationIsListed keeps the benchmark as wide as the product.
func TestEveryOperationIsListed(t *testing.T) {
	var wanted []string
	for line := range strings.Lines(harness.Run(t, t.TempDir(), "__complete", "").Want(t, 0).Stdout) {
		if name, _, described := strings.Cut(line, "\t"); described {
			wanted = append(wanted, "cli "+name)
		}
	}
	for name := range maps.Keys(public) {
		wanted = append(wanted, "rpc "+name)
	}
	for tool, err := range assistantOf(t, harness.Up(t)).Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		wanted = append(wanted, "mcp "+tool.Name)
	}
	for _, name := range wanted {
		timed := regexp.MustCompile(
			`(^\w+|;)( !)? ` + strings.Replace(name, "cli ", "(cli|local|fresh|start|restart) ", 1) + `(:.*| [^;]*|)$`,
		)
		if !slices.ContainsFunc(lines(), timed.MatchString) {
			t.Errorf("testdata/operations.txt does not time %s", name)
		}
	}
}

// time returns the quickest try, which is the one that the machine's other work disturbed least.
func (w *world) time(operation string) (best time.Duration, err error) {
	for try, start := 0, time.Now(); try < tries && (try < 2 || time.Since(start) < patience); try++ {
		w.known["N"] = fmt.Sprint("n", time.Now().UnixNano())
		var took time.Duration
		for step := range strings.SplitSeq(operation, " ; ") {
			if took, err = w.do(step); err != nil {
				return 0, err
			}
		}
		if w.settle(); best == 0 || took < best {
			best = took
		}
	}
	return best, nil
}

func BenchmarkWide(b *testing.B) {
	worlds := []*world{newWorld(b, 1), newWorld(b, 10)}
	fmt.Printf("%9s %9s %6s  %-7s  %s\n", "usual ms", "large ms", "ratio", "job", "operation")
	for _, line := range lines() {
		grows, operation, _ := strings.Cut(line, " ")
		if grows == "skip" || !regexp.MustCompile(*only).MatchString(operation) {
			continue
		}
		steps := strings.Split(operation, " ; ")
		name := fmt.Sprintf("%.70s", steps[len(steps)-1])
		usual, err := worlds[0].time(operation)
		var large time.Duration
		if err == nil {
			large, err = worlds[1].time(operation)
		}
		if err != nil {
			fmt.Printf("%s failed: %v\n", name, err)
			b.Fail()
			continue
		}
		if large > allowed[grows]*usual+slack {
			name += "  GROWS FASTER THAN ITS JOB"
			b.Fail()
		}
		fmt.Printf(
			"%9.1f %9.1f %6.1f  %-7s  %s\n",
			usual.Seconds()*1000,
			large.Seconds()*1000,
			float64(large)/float64(usual),
			grows,
			name,
		)
	}
}
