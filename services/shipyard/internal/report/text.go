package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// mostNamed keeps a long suite's list of names from hiding its failures.
const mostNamed = 60

// Text writes a report for a person. The verdict comes last, where the eye lands.
func (p *Printer) Text(report *gatev1.Report, took time.Duration) {
	for _, lane := range report.GetLanes() {
		switch {
		case lane.GetSearches():
			p.Exploration(reportjson.OfExploration(report))
			p.notGraded(lane)
			p.Line("")
			continue
		case lane.GetAgent() == "":
			p.Line("%s: its tools' tests", bold(report.GetName()))
		case lane.GetFallback():
			p.Line("%s on its fallback %s", bold(lane.GetAgent()), ModelLabel(reportjson.ModelOf(report, lane)))
		default:
			p.Line("%s on %s", bold(lane.GetAgent()), ModelLabel(reportjson.ModelOf(report, lane)))
		}
		p.overview(lane)
		for _, scenario := range lane.GetScenarios() {
			if scenario.GetStatus() == gatev1.Status_STATUS_FAILED {
				p.Line("")
				p.failure(scenario)
			}
		}
		p.notGraded(lane)
		p.Line("")
	}
	p.verdict(report, took)
}

func (p *Printer) overview(lane *gatev1.Lane) {
	for _, scenario := range lane.GetScenarios() {
		notes := remarks(scenario)
		switch status := scenario.GetStatus(); {
		case status == gatev1.Status_STATUS_SKIPPED:
			p.Line("  %s %s: %s", yellow("skipped"), scenario.GetName(), reportjson.WhySkipped(scenario))
		case status == gatev1.Status_STATUS_PASSED && (notes != "" || len(lane.GetScenarios()) <= mostNamed):
			p.Line("  %s  %s%s", green("passed"), scenario.GetName(), dim(notes))
		}
	}
}

// remarks says what a reader should know about a scenario that passed.
func remarks(scenario *gatev1.ScenarioResult) string {
	var notes []string
	add := func(note string) {
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	if _, passed := reportjson.Worst(scenario); passed < len(scenario.GetAttempts()) {
		add(fmt.Sprintf("in %d of %d runs", passed, len(scenario.GetAttempts())))
	}
	for _, attempt := range scenario.GetAttempts() {
		for _, warning := range attempt.GetWarnings() {
			add(warning)
		}
		for _, step := range attempt.GetTrace() {
			if call := step.GetCall(); call.GetOutcome() == gatev1.Outcome_OUTCOME_BLOCKED {
				add("policy " + call.GetPolicy() + " blocked " + call.GetTool())
			} else if call.GetOutcome() == gatev1.Outcome_OUTCOME_ERROR &&
				scenario.GetPack()+attempt.GetTrace()[0].GetUser() != "" {
				add(call.GetTool() + " failed: " + clip(call.GetResult(), 80))
			}
		}
		if judge := attempt.GetJudgement(); judge.GetStatus() == gatev1.Status_STATUS_FAILED {
			add("the reply judge would fail it")
		} else if judge.GetStatus() == gatev1.Status_STATUS_NOT_GRADED {
			add("the reply judge gave no grade: " + clip(judge.GetReason(), 80))
		}
	}
	if len(notes) == 0 {
		return ""
	}
	return "  (" + strings.Join(notes, "; ") + ")"
}

// notGraded groups scenarios by cause, since one outage usually takes them all.
func (p *Printer) notGraded(lane *gatev1.Lane) {
	var causes []string
	names, logs := map[string][]string{}, map[string][]string{}
	for _, scenario := range lane.GetScenarios() {
		if cause := reportjson.WhyNotGraded(scenario); cause != "" {
			if names[cause] = append(names[cause], scenario.GetName()); len(names[cause]) == 1 {
				causes = append(causes, cause)
				for _, attempt := range scenario.GetAttempts() {
					if attempt.GetInterruption() == cause {
						logs[cause] = attempt.GetLogs()
					}
				}
			}
		}
	}
	for _, cause := range causes {
		p.Line("\n%s %s", yellow("NOT GRADED"), bold(words.Some(names[cause])))
		for _, text := range append([]string{cause}, logs[cause]...) {
			p.Lines("  ", text)
		}
	}
}

func verdictStyle(verdict gatev1.Verdict) style {
	switch name := reportjson.VerdictName(verdict); verdict {
	case gatev1.Verdict_VERDICT_PASSED:
		return green(name)
	case gatev1.Verdict_VERDICT_BLOCKED:
		return red(name)
	default:
		return yellow(name)
	}
}

func (p *Printer) verdict(report *gatev1.Report, took time.Duration) {
	t := reportjson.Count(report)
	counts := []string{fmt.Sprintf("%d passed", t.Statuses[gatev1.Status_STATUS_PASSED])}
	for _, status := range []gatev1.Status{gatev1.Status_STATUS_FAILED, gatev1.Status_STATUS_NOT_GRADED, gatev1.Status_STATUS_SKIPPED} {
		if n := t.Statuses[status]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, strings.ReplaceAll(reportjson.StatusName(status), "_", " ")))
		}
	}
	p.Line("%s: %s", verdictStyle(report.GetVerdict()), strings.Join(counts, ", "))
	if report.GetReason() != "" {
		p.Lines("  Why: ", report.GetReason())
	}
	for _, line := range reportjson.Caveats(report) {
		p.Line("  %s", line)
	}
	facts := []string{took.Round(10 * time.Millisecond).String(), Count(t.ToolCalls, "tool call", "tool calls")}
	if tokens := t.Usage.GetInputTokens() + t.Usage.GetOutputTokens(); t.Usage.GetUnpriced() {
		facts = append(
			facts,
			Count(tokens, "token", "tokens"),
			"at most about $"+reportjson.Dollars(t.Usage)+" (the model is not in prices, or a call was cut off)",
		)
	} else if tokens > 0 {
		facts = append(facts, Count(tokens, "token", "tokens"), "$"+reportjson.Dollars(t.Usage))
	}
	if report.GetBundleDigest() != "" {
		facts = append(facts, "bundle "+report.GetBundleDigest()[:19])
	}
	p.Line("  %s", dim(strings.Join(facts, ", ")))
}

// ModelLabel marks a dummy as one.
func ModelLabel(model string) string {
	if modelname.IsDummy(model) {
		return model + " (a scripted dummy, not a real model)"
	}
	return model
}
