// Command oracles replays two public benchmarks through shipyard gate, and compares the outcome with
// the recorded one. docs/internals/measurements.md describes the method.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// An oracle checks the given file, or its benchmark's own files if that is empty.
type oracle func(out io.Writer, data, file string) ([]comparison, error)

var oracles = map[string]oracle{"retail": retail, "banking": banking}

var errDisagree = errors.New("the gate and the benchmark disagree")

func main() {
	if len(os.Args) < 2 || len(os.Args) > 3 || oracles[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: oracles retail|banking [FILE]")
		os.Exit(2)
	}
	cleanUp, err := harness.SetUp()
	if err == nil {
		err = run(os.Stdout, os.Args[1], append(os.Args, "")[2])
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	cleanUp()
	if err != nil {
		os.Exit(1)
	}
}

// run prints what went wrong, and then the count.
func run(out io.Writer, name, file string) error {
	comparisons, err := oracles[name](out, filepath.Join(harness.Root, "..", "shared", "oracles", name), file)
	if err != nil {
		fmt.Fprintln(out, err)
	}
	disagree := 0
	for _, c := range comparisons {
		for _, difference := range c.differences {
			fmt.Fprintf(out, "%q: %s\n", c.id, difference)
		}
		if len(c.differences) > 0 {
			disagree, err = disagree+1, errDisagree
		}
	}
	fmt.Fprintf(out, "%d agree, %d disagree\n", len(comparisons)-disagree, disagree)
	return err
}
