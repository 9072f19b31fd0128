// Report prints the result of `shipyard gate --json`, and fails unless a model really drove that
// gate. It takes the gate's exit code as its argument and the JSON on standard input.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

type gate struct {
	Verdict   string
	Passed    int
	Failed    int
	NotGraded int `json:"not_graded"`
	Skipped   int
	ToolCalls int `json:"tool_calls"`
	Usage     struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
	}
	Scenarios []struct{ Name, Status string }
}

var exitCodes = map[string]string{"PASSED": "0", "BLOCKED": "1", "INCONCLUSIVE": "3"}

func main() {
	if err := report(strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "test-model:", err)
		os.Exit(1)
	}
}

func report(exitCode string) error {
	var g gate
	if err := json.NewDecoder(os.Stdin).Decode(&g); err != nil {
		return fmt.Errorf("the gate exited with %s and left no readable report: %w", exitCode, err)
	}
	for _, s := range g.Scenarios {
		fmt.Printf("  %-10s  %s\n", s.Status, s.Name)
	}
	fmt.Printf("%s: %d passed, %d failed, %d not graded, %d skipped; %d tool calls; %d tokens in, %d out\n",
		g.Verdict, g.Passed, g.Failed, g.NotGraded, g.Skipped, g.ToolCalls, g.Usage.Input, g.Usage.Output)
	switch {
	case exitCodes[strings.ToUpper(g.Verdict)] != exitCode:
		return fmt.Errorf("the gate exited with %s, which does not go with the verdict %q", exitCode, g.Verdict)
	case g.NotGraded > 0:
		return errors.New("some scenarios were not graded")
	case g.Passed+g.Failed == 0:
		return errors.New("nothing was graded")
	case g.ToolCalls == 0:
		return errors.New("the model called no tool")
	case g.Usage.Input == 0 || g.Usage.Output == 0:
		return errors.New("the model used no tokens")
	}
	return nil
}
