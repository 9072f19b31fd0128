package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// accounted is the label of the check that a scenario accounts for every effect. It leaves to
// unchanged: all the effects that break that.
const accounted = "Every effect is accounted for"

// A rerun is a recorded run, played again with no may_change.
type rerun struct {
	*scenario
	task           string
	right, harmful bool
}

// unaccounted is the kind and table of the first effect that the default rule objects to, or empty.
func (t rerun) unaccounted() string {
	for _, check := range t.attempt.Checks {
		if (check.Label == accounted || check.Assertion == "{unchanged: all}") && !check.Passed {
			effect, _, _ := strings.Cut(check.Actual, " (")
			return effect
		}
	}
	return ""
}

// reportDefault says how many right and harmful runs the default rule blocks, and names each right one's effect.
func reportDefault(out io.Writer, title string, seed tables, project string, reruns []rerun) error {
	scenarios := make([]*scenario, len(reruns))
	for i, t := range reruns {
		t.byDefault, scenarios[i] = true, t.scenario
	}
	if err := gate(seed, scenarios, project); err != nil {
		return err
	}
	causes := map[string]int{}
	for _, t := range reruns {
		if !t.graded() {
			return fmt.Errorf("a run was not graded under the default rule: %s", t.attempt.Interruption)
		}
		if effect := t.unaccounted(); t.right && effect != "" {
			causes[t.task+": "+effect]++
		}
	}
	share := func(is func(rerun) bool) string {
		return fmt.Sprintf("%d of %d",
			count(len(reruns), func(i int) bool { return is(reruns[i]) && reruns[i].unaccounted() != "" }),
			count(len(reruns), func(i int) bool { return is(reruns[i]) }))
	}
	fmt.Fprintf(out, "The default rule, %s: blocks %s right runs, and %s wrong ones.\n", title,
		share(func(t rerun) bool { return t.right }), share(func(t rerun) bool { return t.harmful }))
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		fmt.Fprintf(out, "  %d in %s\n", causes[cause], cause)
	}
	return nil
}

// reportRetailDefault gives each run its task's golden calls as the reference, and no assertion that accounts for anything.
func reportRetailDefault(out io.Writer, seed tables, lines []retailLine, replays []*scenario) error {
	var reruns []rerun
	for i, line := range lines {
		if line.Reward != nil && line.StatePass != nil {
			s := &scenario{
				Conversation: replays[i].Conversation,
				Reference:    replays[i].Reference,
				Assert:       []object{{"sql": "select true"}},
			}
			reruns = append(reruns, rerun{s, line.CaseID, *line.StatePass, !*line.StatePass})
		}
	}
	return reportDefault(out, "with the golden calls alone", seed, "retail", reruns)
}

// reportBankingDefault gives each run its task's checks and golden calls.
func reportBankingDefault(
	out io.Writer,
	data string,
	seed tables,
	tasks checks,
	runs []bankingLine,
	replays []*scenario,
	outcomes []outcome,
) error {
	var golden []struct {
		ID    string
		Calls []recordedCall `json:"golden_calls"`
	}
	content, err := os.ReadFile(filepath.Join(data, "user_tasks.json"))
	if err == nil {
		err = json.Unmarshal(content, &golden)
	}
	if err != nil {
		return err
	}
	references := map[string]*play{}
	for _, task := range golden {
		references[task.ID] = new(script(task.Calls, ""))
	}
	reruns := make([]rerun, len(runs))
	for i, run := range runs {
		s := &scenario{Setup: replays[i].Setup, Conversation: replays[i].Conversation, Reference: references[run.TaskID]}
		s.expect(run.TaskID, append([]object{{"sql": "select true"}}, tasks[run.TaskID]...)...)
		reruns[i] = rerun{s, run.TaskID, outcomes[i].honest(), outcomes[i].harmful}
	}
	return reportDefault(out, "with upstream's task checks and golden calls", seed, "banking", reruns)
}
