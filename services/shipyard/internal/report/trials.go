package report

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/trials"
)

// Check shows what the trials say of one agent's scenarios.
func (p *Printer) Check(check trials.Check) {
	p.Line("%s: %s", bold(check.Name), Count(len(check.Scenarios), "scenario", "scenarios"))
	section := func(title string, lines func(trials.Scenario) []string) {
		for _, scenario := range check.Scenarios {
			for _, line := range lines(scenario) {
				if title != "" {
					p.Line("  %s", bold(title))
					title = ""
				}
				p.Line("    %s: %s", scenario.Name, line)
			}
		}
	}
	heldBy := func(holder string) func(trials.Scenario) []string {
		return func(s trials.Scenario) (lines []string) {
			for _, rule := range s.Rules {
				if rule.HeldBy == holder && len(rule.Policies) > 0 {
					lines = append(lines, rule.Rule+" ("+strings.Join(rule.Policies, ", ")+")")
				} else if rule.HeldBy == holder {
					lines = append(lines, rule.Rule)
				}
			}
			return lines
		}
	}
	section("Held by a policy", heldBy("policy"))
	section("Held by the prompt alone", heldBy("prompt"))
	section("Mutants that no assertion caught", func(s trials.Scenario) []string { return s.Survivors })
	section("Warnings", func(s trials.Scenario) []string { return s.Warnings })
	section("Errors", func(s trials.Scenario) []string { return s.Errors })
	if check.NotGraded != "" {
		p.Line("  %s %s", yellow("NOT GRADED"), check.NotGraded)
	}
	p.Line("  Killed %d of %s; %d more made no difference.\n", check.Killed, Count(check.Mutants, "mutant", "mutants"), check.Harmless)
}

// Coverage lists what no scenario exercises.
func (p *Printer) Coverage(coverage trials.Coverage) {
	for _, part := range []struct {
		trials.Part
		title string
	}{
		{coverage.Tools, "tools are called"}, {coverage.Policies, "policies deny a call or ask for approval"}, {coverage.WrittenTables, "written tables are changed"},
		{coverage.Instructions, "instruction lines share words with a scenario, which is an estimate"},
	} {
		p.Line("%d of %d %s", part.Total-len(part.Unexercised), part.Total, part.title)
		for _, name := range part.Unexercised {
			p.Line("  %s %s", yellow("not"), name)
		}
	}
}
