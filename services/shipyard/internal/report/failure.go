package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	mostRows     = 10
	longestValue = 120
)

// failure shows what was asked for, what happened to the data, which call did it, and what was said.
func (p *Printer) failure(scenario *gatev1.ScenarioResult) {
	attempt, alike := reportjson.Worst(scenario)
	runs := ""
	if total := len(scenario.GetAttempts()); total > 1 {
		runs = fmt.Sprintf("  (in %d of %d runs)", alike, total)
	}
	p.Line("%s %s%s", red("FAILED"), bold(scenario.GetName()), runs)
	for _, check := range checks.Failed(attempt.GetChecks()) {
		p.check(check)
	}
	if attempt.GetInterruption() != "" {
		p.Lines("  Cut off afterwards: ", attempt.GetInterruption())
	}
	p.changes(attempt)
	p.conversation(attempt.GetTrace())
	for _, log := range attempt.GetLogs() {
		p.Lines("  ", log)
	}
	if judge := attempt.GetJudgement(); judge != nil {
		p.Line(
			"  Reply judge, %s: %s. %s",
			ModelLabel(judge.GetModel()),
			bold(strings.ReplaceAll(reportjson.StatusName(judge.GetStatus()), "_", " ")),
			clip(judge.GetReason(), 300),
		)
	}
}

func (p *Printer) check(check *gatev1.Check) {
	notes := []string{reportjson.Where(check.GetLocation())}
	if check.GetTurn() > 0 {
		notes = append(notes, fmt.Sprintf("after turn %d", check.GetTurn()))
	}
	if !check.GetCritical() {
		notes = append(notes, "not critical")
	}
	p.Line("  %s %s  %s", red("✗"), clip(checks.Rule(check), 300), dim(strings.Join(notes, ", ")))
	if check.GetLabel() != "" && check.GetSource() != "" {
		p.Lines("      assert:   ", clip(check.GetSource(), 300))
	}
	p.Lines("      expected: ", clip(check.GetExpected(), 1000))
	p.Lines("      actual:   ", clip(check.GetActual(), 3000))
}

func (p *Printer) changes(attempt *gatev1.Attempt) {
	if attempt.GetTotalChanges() == 0 {
		p.Line("  Changed rows: none")
		return
	}
	p.Line("  Changed rows")
	rows := reportjson.RowsOf(attempt, mostRows)
	for _, change := range rows.Shown {
		var calls []string
		for _, step := range attempt.GetTrace() {
			if call := step.GetCall(); call != nil && slices.Contains(change.GetCalls(), call.GetNumber()) {
				calls = append(calls, fmt.Sprintf("call %d, %s", call.GetNumber(), call.GetTool()))
			}
		}
		p.row(change, longestValue)
		if len(calls) > 0 {
			p.Line("      %s", dim("by "+strings.Join(calls, "; ")))
		}
	}
	if rows.More > 0 {
		p.Line("    and %d more", rows.More)
	}
	if rows.Ignored > 0 {
		p.Line("    %s", dim(fmt.Sprintf("and %d that database.ignore covers", rows.Ignored)))
	}
}

func (p *Printer) call(call *gatev1.CallStep) {
	p.Lines(
		fmt.Sprintf("    %-9s", fmt.Sprintf("call %d:", call.GetNumber())),
		clip(call.GetTool(), 100)+" "+clip(call.GetArguments(), 400),
	)
	outcome := toolcall.OutcomeName(call.GetOutcome())
	if call.GetPolicy() != "" {
		outcome += " (policy " + call.GetPolicy() + ")"
	}
	p.Line("             %s", dim(outcome+": "+clip(call.GetResult(), 200)))
}

func (p *Printer) conversation(trace []*gatev1.Step) {
	for i, step := range trace {
		if step.GetConversation() > 0 {
			p.Line("  %s", reportjson.Speaker(step))
		} else if i == 0 {
			p.Line("  Conversation")
		}
		switch {
		case step.GetCall() != nil:
			p.call(step.GetCall())
		case step.GetUser() != "":
			p.Lines("    user:    ", clip(step.GetUser(), 1000))
		case step.GetModel().GetText() != "":
			p.Lines("    reply:   ", clip(step.GetModel().GetText(), 2000))
		}
	}
}
