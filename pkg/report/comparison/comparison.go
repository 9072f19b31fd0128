// Package comparison sets the reports of several gates side by side, for every interface. It decides nothing:
// each candidate keeps the verdict of its own gate.
package comparison

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// MostCandidates bounds a comparison, which has a test for each pair.
const MostCandidates = 8

// An Entry is one gate to compare.
type Entry struct {
	Label    string `json:"label"`
	Version  int32  `json:"version,omitempty"`
	Revision string `json:"revision,omitempty"`
	GateID   string `json:"gate_id,omitempty"`
	// Report has its attempts.
	Report *gatev1.Report `json:"-"`
}

// A Comparison is the public shape of compare --json.
type Comparison struct {
	Name        string       `json:"name"`
	Candidates  []Candidate  `json:"candidates"`
	Differences []Difference `json:"differences"`
	Tests       []Test       `json:"tests"`
	// Cheapest is the label of the cheapest candidate that passed, or null.
	Cheapest *string  `json:"cheapest_passed"`
	Notes    []string `json:"notes"`
}

// A Candidate is one row of the table.
type Candidate struct {
	Entry
	Model            string      `json:"model"`
	Dummy            bool        `json:"dummy"`
	Verdict          string      `json:"verdict"`
	Reason           string      `json:"reason,omitempty"`
	PassRate         *float64    `json:"pass_rate"`
	K                int32       `json:"k"`
	PassK            *float64    `json:"pass_k"`
	GradedAttempts   int32       `json:"graded_attempts"`
	CriticalFailures int32       `json:"critical_failures"`
	CostUSD          json.Number `json:"cost_usd"`
	Unpriced         bool        `json:"unpriced"`
	LatencyMS        float64     `json:"latency_ms"`
	Flaky            []string    `json:"flaky"`
	BundleDigest     string      `json:"bundle_digest"`
	Partial          bool        `json:"partial"`
	// RuledOut says why a pass does not count when the cheapest is chosen.
	RuledOut string `json:"ruled_out,omitempty"`

	summary *gatev1.Summary
}

// Of compares gates that have their verdicts.
func Of(entries []Entry) Comparison {
	c := Comparison{Name: entries[0].Report.GetName(), Differences: []Difference{}, Tests: []Test{}, Notes: []string{}}
	for _, entry := range entries {
		c.Candidates = append(c.Candidates, candidateOf(entry))
	}
	rows := c.pairScenarios()
	c.ruleOut(rows)
	c.findDifferences(rows)
	c.testPairs(rows)
	c.chooseCheapest()
	c.addNotes(rows)
	return c
}

func candidateOf(entry Entry) Candidate {
	report := entry.Report
	summary, numbers, tally := reportjson.SummaryOf(report), reportjson.NumbersOf(report), reportjson.Count(report)
	candidate := Candidate{
		Entry: entry, summary: summary, Model: strings.Join(tally.Models, ", "), Dummy: tally.Dummy(),
		Verdict: reportjson.VerdictName(report.GetVerdict()), Reason: report.GetReason(),
		K: numbers.K, GradedAttempts: summary.GetGradedAttempts(), CriticalFailures: summary.GetCriticalFailures(),
		CostUSD:  json.Number(reportjson.Dollars(&modelv1.Usage{CostNanoUsd: summary.GetCostNanoUsd()})),
		Unpriced: summary.GetUnpriced(), LatencyMS: float64(summary.GetLatencyMicros()) / 1000,
		Flaky: numbers.Flaky, BundleDigest: report.GetBundleDigest(), Partial: report.GetPartial(),
	}
	if graded := summary.GetGradedAttempts(); graded > 0 {
		candidate.PassRate = new(math.Floor(1e4*float64(summary.GetPassedAttempts())/float64(graded)) / 1e4)
	}
	if numbers.K > 0 && numbers.Attempts > 0 {
		candidate.PassK = numbers.PassK
	}
	return candidate
}

// Passed reports whether the candidate's own gate passed.
func (c Candidate) Passed() bool { return c.Report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED }

// ruleOut keeps a lucky pass from being chosen when the same bundle did harm elsewhere.
func (c *Comparison) ruleOut(rows []row) {
	for i := range c.Candidates {
		own := &c.Candidates[i]
		if !own.Passed() {
			continue
		}
		if own.Report.GetReplayed() {
			own.RuledOut = "a recording answered in place of its model"
		}
		if own.Partial && slices.ContainsFunc(rows, func(r row) bool { return r.sides[i].scenario == nil }) {
			own.RuledOut = "it left out scenarios that another candidate played"
		}
		for _, failure := range slices.Backward(own.Report.GetEarlierFailures()) {
			if !failure.GetFallback() {
				own.RuledOut = reportjson.Happened(failure)
			}
		}
		for j, other := range c.Candidates {
			// A gate on a server comes with all that stands against it, and with nothing that was set aside.
			if own.GateID != "" || other.BundleDigest != own.BundleDigest {
				continue
			}
			for _, r := range rows {
				if r.sides[j].Critical && (r.sides[i].scenario == nil || r.alike(i, j)) {
					own.RuledOut = fmt.Sprintf(
						"%s is the same bundle, and failed a critical check in scenario %q", other.Label, r.name)
				}
			}
		}
	}
}

func (c *Comparison) chooseCheapest() {
	passed := slices.DeleteFunc(slices.Clone(c.Candidates), func(each Candidate) bool {
		return !each.Passed() || each.RuledOut != ""
	})
	if len(passed) == 0 {
		return
	}
	cheapest := slices.MinFunc(passed, func(a, b Candidate) int {
		costA, _ := reportjson.CostPerAttempt.Of(a.summary)
		costB, _ := reportjson.CostPerAttempt.Of(b.summary)
		return cmp.Compare(costA, costB)
	})
	c.Cheapest = &cheapest.Label
}

// Conclusion names the cheapest candidate that passed.
func (c *Comparison) Conclusion() string {
	for _, each := range c.Candidates {
		if c.Cheapest != nil && each.Label == *c.Cheapest {
			return fmt.Sprintf("The cheapest candidate that passed is %s, at %s an attempt.",
				each.Label, reportjson.CostPerAttempt.Spell(each.summary))
		}
	}
	if slices.ContainsFunc(c.Candidates, Candidate.Passed) {
		return "No candidate has a pass that counts."
	}
	return "No candidate passed."
}

// Columns are the table's headings.
var Columns = []string{"Candidate", "Verdict", "Pass rate", "pass^k", "Critical", "Cost", "Latency"}

// Cells spells a candidate's row.
func (c Candidate) Cells() []string {
	label, passK, cost := c.Label, "-", words.Dollars(c.summary.GetCostNanoUsd())
	if c.Model != "" && !strings.Contains(label, c.Model) {
		label += " (" + c.Model + ")"
	}
	if c.PassK != nil {
		passK = fmt.Sprintf("%g (k=%d)", *c.PassK, c.K)
	}
	if c.Unpriced {
		cost = "≤ " + cost
	}
	return []string{
		label, c.Verdict, fmt.Sprintf("%s of %d", reportjson.PassRate.Spell(c.summary), c.GradedAttempts), passK,
		fmt.Sprint(c.CriticalFailures), cost, reportjson.Latency.Spell(c.summary),
	}
}

func (c *Comparison) addNotes(rows []row) {
	say := func(applies bool, format string, args ...any) {
		if applies {
			c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
		}
	}
	for _, each := range c.Candidates {
		say(each.Reason != "", "%s is %s: %s.", each.Label, each.Verdict, each.Reason)
		for _, lane := range reportjson.Measured(each.Report) {
			if i := slices.IndexFunc(lane.GetScenarios(), wasCutOff); i >= 0 {
				why := reportjson.WhyNotGraded(lane.GetScenarios()[i])
				say(true, "%s was not graded on %s: %s", each.Label, lane.GetScenarios()[i].GetName(), words.Clip(why, 300))
			}
		}
		say(each.RuledOut != "", "The pass of %s does not count: %s.", each.Label, each.RuledOut)
		say(each.Partial, "%s played part of the suite.", each.Label)
		say(each.Dummy, "%s was played by a scripted dummy, which says nothing about a real model.", each.Label)
		say(each.Unpriced, "The cost of %s is a cautious estimate; state its model's price in prices.", each.Label)
	}
	var unlike []string
	for _, r := range rows {
		if r.edited() || slices.ContainsFunc(r.sides, func(s Side) bool { return s.scenario == nil }) {
			unlike = append(unlike, r.name)
		}
	}
	say(len(unlike) > 0, "Not every candidate had the same %s. A test pairs only scenarios that are the same.",
		words.Some(unlike))
	say(slices.ContainsFunc(c.Candidates, func(each Candidate) bool {
		return invariants(each.Report) != invariants(c.Candidates[0].Report)
	}), "The candidates were not held to the same invariants.")
}

func wasCutOff(scenario *gatev1.ScenarioResult) bool {
	return slices.ContainsFunc(scenario.GetAttempts(), func(attempt *gatev1.Attempt) bool {
		return attempt.GetStatus() == gatev1.Status_STATUS_NOT_GRADED
	})
}

func invariants(report *gatev1.Report) string {
	var fingerprints []string
	for name, fingerprint := range report.GetRelease().GetChecks() {
		if strings.HasPrefix(name, "invariant ") {
			fingerprints = append(fingerprints, fingerprint)
		}
	}
	slices.Sort(fingerprints)
	return strings.Join(fingerprints, "")
}
