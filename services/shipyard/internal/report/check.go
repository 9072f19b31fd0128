package report

import (
	"github.com/shipyard-dev/shipyard/pkg/report/suitecheck"
)

// Check shows what a check says of one agent's scenarios.
func (p *Printer) Check(check suitecheck.Check) {
	p.Line("%s: %s", bold(check.Name), Count(len(check.Scenarios), "scenario", "scenarios"))
	for _, section := range check.Sections() {
		p.Line("  %s", bold(section.Title))
		for _, finding := range section.Findings {
			p.Line("    %s: %s", finding.Scenario, finding.Text)
		}
	}
	if check.NotGraded != "" {
		p.Line("  %s %s", yellow("NOT GRADED"), check.NotGraded)
	}
	p.Line(
		"  Killed %d of %s; %d more made no difference.\n",
		check.Killed,
		Count(check.Mutants, "mutant", "mutants"),
		check.Harmless,
	)
}

// Coverage lists what no scenario exercises.
func (p *Printer) Coverage(coverage suitecheck.Coverage) {
	for _, part := range coverage.Parts() {
		p.Line("%d of %d %s", part.Total-len(part.Unexercised), part.Total, part.Title)
		for _, name := range part.Unexercised {
			p.Line("  %s %s", yellow("not"), name)
		}
	}
}
