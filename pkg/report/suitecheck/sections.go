package suitecheck

import "strings"

// Titles of the sections that call for a change.
const (
	Errors    = "Errors"
	Warnings  = "Warnings"
	Survivors = "Mutants that no assertion caught"
)

// A Section is the findings of one kind.
type Section struct {
	Title    string
	Findings []Finding
}

// A Finding is one line about one scenario.
type Finding struct{ Scenario, Text string }

// Sections leaves out the empty ones, and has the gravest last.
func (c Check) Sections() (sections []Section) {
	add := func(title string, lines func(Scenario) []string) {
		section := Section{Title: title}
		for _, scenario := range c.Scenarios {
			for _, line := range lines(scenario) {
				section.Findings = append(section.Findings, Finding{scenario.Name, line})
			}
		}
		if len(section.Findings) > 0 {
			sections = append(sections, section)
		}
	}
	add("Held by a policy", heldBy("policy"))
	add("Held by the prompt alone", heldBy("prompt"))
	add(Survivors, func(s Scenario) []string { return s.Survivors })
	add(Warnings, func(s Scenario) []string { return s.Warnings })
	add(Errors, func(s Scenario) []string { return s.Errors })
	return sections
}

func heldBy(holder string) func(Scenario) []string {
	return func(s Scenario) (lines []string) {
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

// Incomplete says why a check must not be taken for a pass, even if no scenario failed it.
func (c Check) Incomplete() string {
	if !c.Scripted && c.NotGraded == "" {
		return "no scenario has a reference or a violation, so nothing was checked"
	}
	return c.NotGraded
}

// A TitledPart has words that follow "3 of 4".
type TitledPart struct {
	Part
	Title string
}

// Parts lists them for a reader.
func (c Coverage) Parts() []TitledPart {
	return []TitledPart{
		{c.Tools, "tools are called"}, {c.Policies, "policies deny a call or ask for approval"},
		{c.WrittenTables, "written tables are changed"},
		{c.Instructions, "instruction lines share words with a scenario, which is an estimate"},
	}
}
