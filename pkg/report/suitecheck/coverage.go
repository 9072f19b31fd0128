package suitecheck

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// Coverage is the public shape of coverage --json.
type Coverage struct {
	Name          string `json:"name"`
	Tools         Part   `json:"tools"`
	Policies      Part   `json:"policies"`
	WrittenTables Part   `json:"written_tables"`
	Instructions  Part   `json:"instructions"`
}

// A Part is one kind of thing to exercise.
type Part struct {
	Total       int      `json:"total"`
	Unexercised []string `json:"unexercised"`
}

func part(all []string, exercised map[string]bool) Part {
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	return Part{len(all), append([]string{}, slices.DeleteFunc(all, func(name string) bool { return exercised[name] })...)}
}

// Cover goes by the traces of a check's references and violations, and by those of a gate if one is given.
func Cover(check, gate *gatev1.Report) Coverage {
	tools, policies, tables, mentioned := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, lane := range slices.Concat(check.GetLanes(), gate.GetLanes()) {
		for _, scenario := range lane.GetScenarios() {
			if scenario.GetTrial().GetKind() == gatev1.TrialKind_TRIAL_KIND_MUTANT || lane.GetAgent() == "" {
				continue
			}
			for _, attempt := range scenario.GetAttempts() {
				for _, step := range attempt.GetTrace() {
					call := step.GetCall()
					tools[call.GetTool()] = tools[call.GetTool()] || call.GetOutcome() != gatev1.Outcome_OUTCOME_INVALID
					policies[call.GetPolicy()] = true
				}
				for _, change := range attempt.GetChanges() {
					for _, table := range append([]string{change.GetTable()}, change.GetAlsoIn()...) {
						tables[table] = true
					}
				}
			}
		}
	}
	inventory := check.GetInventory()
	var lines []string
	for _, line := range inventory.GetInstructions() {
		lines, mentioned[line.GetText()] = append(lines, line.GetText()), line.GetMentioned()
	}
	return Coverage{
		check.GetName(),
		part(inventory.GetTools(), tools),
		part(inventory.GetPolicies(), policies),
		part(inventory.GetWrittenTables(), tables),
		part(lines, mentioned),
	}
}
