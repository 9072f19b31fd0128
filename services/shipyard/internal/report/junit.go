package report

import (
	"cmp"
	"encoding/xml"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Seconds float64    `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

func (all *junitSuites) add(c junitCase) {
	suite := all.Suites[len(all.Suites)-1]
	suite.Cases = append(suite.Cases, c)
	for _, counts := range []*junitCounts{&all.junitCounts, &suite.junitCounts} {
		switch counts.Tests++; {
		case c.Failure != nil:
			counts.Failures++
		case c.Error != nil:
			counts.Errors++
		case c.Skipped != nil:
			counts.Skipped++
		}
	}
}

// JUnit has a test case for each scenario that decides. It never looks green unless the gate passed.
func JUnit(report *gatev1.Report) ([]byte, error) {
	all := &junitSuites{junitCounts: junitCounts{Name: report.GetName()}}
	for _, lane := range report.GetLanes() {
		if lane.GetFallback() {
			continue
		}
		owner := cmp.Or(lane.GetAgent(), report.GetName())
		all.Suites = append(
			all.Suites,
			&junitSuite{
				junitCounts: junitCounts{Name: strings.TrimSuffix(owner+" on "+ModelLabel(reportjson.ModelOf(report, lane)), " on ")},
			},
		)
		for _, scenario := range lane.GetScenarios() {
			all.add(toCase(owner, scenario))
		}
	}
	if report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED && all.Failures+all.Errors == 0 {
		all.Suites = append(all.Suites, &junitSuite{junitCounts: junitCounts{Name: report.GetName()}})
		all.add(junitCase{Name: "verdict", Class: report.GetName(), Error: &junitNote{Message: report.GetReason()}})
	}
	document, err := xml.MarshalIndent(all, "", "  ")
	return []byte(xml.Header + string(document) + "\n"), err
}

func toCase(owner string, scenario *gatev1.ScenarioResult) junitCase {
	c := junitCase{Name: scenario.GetName(), Class: strings.TrimSuffix(owner+"."+scenario.GetPack(), ".")}
	var micros int64
	for _, attempt := range scenario.GetAttempts() {
		micros += attempt.GetLatencyMicros()
	}
	c.Seconds = float64(micros/1000) / 1000
	switch scenario.GetStatus() {
	case gatev1.Status_STATUS_PASSED:
	case gatev1.Status_STATUS_SKIPPED:
		c.Skipped = &junitNote{Message: reportjson.WhySkipped(scenario)}
	case gatev1.Status_STATUS_FAILED:
		var detail strings.Builder
		NewPrinter(&detail).failure(scenario)
		attempt, _ := reportjson.Worst(scenario)
		var failed []string
		for _, check := range checks.Failed(attempt.GetChecks()) {
			failed = append(failed, checks.Rule(check))
		}
		c.Failure = &junitNote{strings.Join(failed, "; "), detail.String()}
	default:
		c.Error = &junitNote{Message: "not graded: " + reportjson.WhyNotGraded(scenario)}
	}
	return c
}
