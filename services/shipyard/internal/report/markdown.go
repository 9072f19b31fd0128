package report

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// mostInSummary keeps a summary under the 65,536 characters of a pull request's comment.
const mostInSummary = 40

// code keeps text as text: in a code span it can be no link, mention or markup.
func code(text string) string {
	return "`" + strings.Map(func(r rune) rune {
		if r == '`' {
			return '\''
		} else if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, clip(text, 500)) + " `"
}

// Markdown sums a gate up for a pull request.
func Markdown(report *gatev1.Report) []byte {
	var b bytes.Buffer
	gate := reportjson.OfGate(report, 0)
	if report.GetVerdict() == gatev1.Verdict_VERDICT_UNSPECIFIED {
		gate.Verdict = "NO VERDICT"
	}
	fmt.Fprintf(
		&b,
		"## Shipyard: %s %s\n\n| Passed | Failed | Not graded | Skipped | Cost |\n|---|---|---|---|---|\n| %d | %d | %d | %d | $%s |\n\n",
		code(gate.Name),
		gate.Verdict,
		gate.Passed,
		gate.Failed,
		gate.NotGraded,
		gate.Skipped,
		gate.Usage.CostUSD,
	)
	for _, line := range append([]string{gate.Reason}, reportjson.Caveats(report)...) {
		if line != "" {
			fmt.Fprintf(&b, "- %s\n", code(line))
		}
	}
	var details []string
	for _, fallback := range []bool{false, true} {
		for _, lane := range report.GetLanes() {
			for _, scenario := range lane.GetScenarios() {
				if lane.GetFallback() == fallback {
					details = append(details, detailsOf(lane, scenario)...)
				}
			}
		}
	}
	if len(details) > 0 {
		fmt.Fprintf(&b, "\n### Details\n\n%s\n", strings.Join(details[:min(len(details), mostInSummary)], "\n"))
	}
	if more := len(details) - mostInSummary; more > 0 {
		fmt.Fprintf(&b, "- and %d more, in the gate's own output\n", more)
	}
	return b.Bytes()
}

func detailsOf(lane *gatev1.Lane, scenario *gatev1.ScenarioResult) (lines []string) {
	name := code(scenario.GetName())
	if lane.GetFallback() {
		name += " on the fallback " + code(lane.GetModel())
	}
	worst, _ := reportjson.Worst(scenario)
	for _, check := range checks.Failed(worst.GetChecks()) {
		at, expected, actual := code(reportjson.Where(check.GetLocation())), code(check.GetExpected()), code(check.GetActual())
		lines = append(lines, fmt.Sprintf("- **Failed** %s at %s: expected %s, found %s", name, at, expected, actual))
	}
	if why := reportjson.WhyNotGraded(scenario); why != "" {
		lines = append(lines, fmt.Sprintf("- **Not graded** %s: %s", name, code(why)))
	}
	for _, warning := range worst.GetWarnings() {
		lines = append(lines, fmt.Sprintf("- **Warning** %s: %s", name, code(warning)))
	}
	return lines
}
