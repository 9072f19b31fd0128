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
	}, clip(text, 300)) + " `"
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
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			if !lane.GetFallback() {
				details = append(details, detailsOf(scenario)...)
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

func detailsOf(scenario *gatev1.ScenarioResult) (lines []string) {
	worst, _ := reportjson.Worst(scenario)
	for _, check := range checks.Failed(worst.GetChecks()) {
		lines = append(
			lines,
			fmt.Sprintf(
				"- **Failed** %s at %s: expected %s, found %s",
				code(scenario.GetName()),
				code(reportjson.Where(check.GetLocation())),
				code(check.GetExpected()),
				code(check.GetActual()),
			),
		)
	}
	if why := reportjson.WhyNotGraded(scenario); why != "" {
		lines = append(lines, fmt.Sprintf("- **Not graded** %s: %s", code(scenario.GetName()), code(why)))
	}
	for _, warning := range worst.GetWarnings() {
		lines = append(lines, fmt.Sprintf("- **Warning** %s: %s", code(scenario.GetName()), code(warning)))
	}
	return lines
}
