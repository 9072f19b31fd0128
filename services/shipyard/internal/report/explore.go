package report

import (
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// Exploration tells each finding as a story, and then what the search measured and missed.
func (p *Printer) Exploration(found *reportjson.Exploration) {
	p.Line("%s: %s with no model, in %s, with seed %d", bold(found.Name), Count(found.Calls, "call", "calls"),
		(time.Duration(found.SearchMS) * time.Millisecond).Round(10*time.Millisecond), found.Seed)
	for _, finding := range found.Findings {
		p.Line("\n%s %s", red("FOUND"), bold(clip(finding.Invariant, 300)))
		p.story(finding.Attempt.GetTrace())
		p.changes(finding.Attempt)
		p.Lines("  What is wrong: ", clip(finding.Actual, 3000))
		if finding.File != "" {
			p.Line("  As a scenario: %s", finding.File)
		}
	}
	if len(found.Exposure)+len(found.Reach()) > 0 {
		p.Line("")
	}
	for _, exposure := range found.Exposure {
		p.Line("%s %s. %s", yellow("EXPOSURE"), bold(exposure.Label), exposure.Summary())
	}
	for _, line := range found.Reach() {
		p.Line("%s", dim(line))
	}
}

// story leaves out the user's messages, which a search only makes up.
func (p *Printer) story(trace []*gatev1.Step) {
	var conversation int32
	for _, step := range trace {
		if step.GetConversation() > 0 && step.GetConversation() != conversation {
			conversation = step.GetConversation()
			p.Line("  %s", reportjson.Speaker(step))
		} else if step.GetCall() != nil {
			p.call(step.GetCall())
		}
	}
}

// Explored is the last word of the explore command.
func (p *Printer) Explored(found *reportjson.Exploration) {
	p.Line("")
	if found.Incomplete != "" {
		p.Line("%s", yellow("INCOMPLETE"))
		p.Lines("  Why: ", found.Incomplete)
	}
	if len(found.Findings) > 0 {
		p.Line("%s. There may be more, since a search is no proof.", red(Count(len(found.Findings), "finding", "findings")))
	} else if found.Incomplete == "" {
		p.Line("%s. %s", green("No findings"), found.Note)
	}
}
