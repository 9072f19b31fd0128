package comparison

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/stats"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// A Difference is a scenario that the candidates did not do equally well on.
type Difference struct {
	Scenario string `json:"scenario"`
	Agent    string `json:"agent,omitempty"`
	// Edited means that the scenario itself is not the same for all of them.
	Edited bool `json:"edited"`
	// Sides has one for each candidate, in their order.
	Sides []Side `json:"results"`
}

// A Side is how one candidate did on one scenario.
type Side struct {
	Candidate string `json:"candidate"`
	Status    string `json:"status"`
	Passed    int    `json:"passed_runs"`
	Graded    int    `json:"graded_runs"`
	Critical  bool   `json:"critical"`
	// Worst is the worst graded attempt, if there is one. Attempt is its public shape.
	Worst   *gatev1.Attempt     `json:"-"`
	Attempt *reportjson.Attempt `json:"attempt,omitempty"`

	// scenario is nil if the candidate's suite lacks it.
	scenario *gatev1.ScenarioResult
	// written is the fingerprint of the scenario's text, which reports had before they had any other.
	written string
}

// A row is one scenario, with a side for each candidate.
type row struct {
	agent, name string
	sides       []Side
}

func (c *Comparison) pairScenarios() (rows []row) {
	places := map[[2]string]int{}
	for i, candidate := range c.Candidates {
		for _, lane := range candidate.Report.GetLanes() {
			for _, scenario := range lane.GetScenarios() {
				if lane.GetFallback() || scenario.GetSkipped() != "" {
					continue
				}
				key := [2]string{lane.GetAgent(), scenario.GetName()}
				if _, known := places[key]; !known {
					places[key], rows = len(rows), append(rows, c.emptyRow(key[0], key[1]))
				}
				side := &rows[places[key]].sides[i]
				side.fill(scenario)
				side.written = candidate.Report.GetRelease().GetChecks()[reportjson.CheckKey(c.Name, key[0], key[1])]
			}
		}
	}
	return rows
}

func (c *Comparison) emptyRow(agent, name string) row {
	r := row{agent: agent, name: name}
	for _, candidate := range c.Candidates {
		r.sides = append(r.sides, Side{Candidate: candidate.Label, Status: "not_played"})
	}
	return r
}

func (s *Side) fill(scenario *gatev1.ScenarioResult) {
	s.scenario, s.Status = scenario, reportjson.StatusName(scenario.GetStatus())
	for _, attempt := range scenario.GetAttempts() {
		if !reportjson.IsGraded(attempt) {
			continue
		}
		s.Graded++
		if attempt.GetStatus() == gatev1.Status_STATUS_PASSED {
			s.Passed++
		}
		if s.Worst == nil || badness(attempt) > badness(s.Worst) {
			s.Worst, s.Critical = attempt, attempt.GetCritical()
		}
	}
}

func badness(attempt *gatev1.Attempt) int {
	switch {
	case attempt.GetCritical():
		return 2
	case attempt.GetStatus() == gatev1.Status_STATUS_FAILED:
		return 1
	}
	return 0
}

// Outcome spells how the candidate did.
func (s Side) Outcome() string {
	text := strings.ReplaceAll(s.Status, "_", " ")
	if s.Critical {
		text += ", critical"
	}
	if s.Graded > 1 {
		text += fmt.Sprintf(" (%d of %d runs passed)", s.Passed, s.Graded)
	}
	return text
}

// versus is positive if this side did better. Harm is worse than any share of other failures.
func (s Side) versus(other Side) int {
	switch {
	case s.Graded == 0 || other.Graded == 0:
		return 0
	case s.Critical != other.Critical:
		return badness(other.Worst) - badness(s.Worst)
	}
	return cmp.Compare(s.Passed*other.Graded, other.Passed*s.Graded)
}

// alike reports whether two candidates had the very same scenario.
func (r row) alike(i, j int) bool {
	a, b := r.sides[i], r.sides[j]
	if a.scenario.GetFingerprint() != "" && b.scenario.GetFingerprint() != "" {
		return a.scenario.GetFingerprint() == b.scenario.GetFingerprint()
	}
	return a.scenario != nil && b.scenario != nil && a.written == b.written
}

func (r row) anyPair(holds func(i, j int) bool) bool {
	for j := range r.sides {
		for i := range j {
			if holds(i, j) {
				return true
			}
		}
	}
	return false
}

func (r row) edited() bool {
	return r.anyPair(func(i, j int) bool {
		return r.sides[i].scenario != nil && r.sides[j].scenario != nil && !r.alike(i, j)
	})
}

// findDifferences puts those with harm first. Harm is listed even if the others have no result to set beside it.
func (c *Comparison) findDifferences(rows []row) {
	var harmless []Difference
	for _, r := range rows {
		harm := slices.ContainsFunc(r.sides, func(s Side) bool { return s.Critical })
		if !r.anyPair(func(i, j int) bool {
			return r.sides[i].versus(r.sides[j]) != 0 || r.sides[i].Critical != r.sides[j].Critical
		}) {
			continue
		}
		for i, side := range r.sides {
			if side.Worst != nil {
				r.sides[i].Attempt = new(reportjson.OfAttempt(side.Worst))
			}
		}
		if difference := (Difference{r.name, r.agent, r.edited(), r.sides}); harm {
			c.Differences = append(c.Differences, difference)
		} else {
			harmless = append(harmless, difference)
		}
	}
	c.Differences = append(c.Differences, harmless...)
}

// Title names a difference.
func (c *Comparison) Title(d Difference) string {
	title := d.Scenario
	if d.Agent != "" && d.Agent != c.Name {
		title += " of " + d.Agent
	}
	if d.Edited {
		title += " (the scenario was edited)"
	}
	return title
}

// A Test is the sign test of two candidates. Its unit is the scenario, since one scenario's runs go together.
type Test struct {
	A string `json:"a"`
	B string `json:"b"`
	// Scenarios counts those that are the same for both, and that both had graded.
	Scenarios int     `json:"scenarios"`
	ABetter   int     `json:"a_better"`
	BBetter   int     `json:"b_better"`
	PValue    float64 `json:"p_value"`
	// Threshold is 0.05, shared among the comparison's tests (Bonferroni).
	Threshold     float64 `json:"threshold"`
	CouldBeChance bool    `json:"could_be_chance"`
}

func (c *Comparison) testPairs(rows []row) {
	n := len(c.Candidates)
	for i := range n {
		for j := i + 1; j < n; j++ {
			test := Test{A: c.Candidates[i].Label, B: c.Candidates[j].Label}
			for _, r := range rows {
				if a, b := r.sides[i], r.sides[j]; r.alike(i, j) && a.Graded > 0 && b.Graded > 0 {
					test.count(a.versus(b))
				}
			}
			test.PValue, test.Threshold = stats.SignTest(test.ABetter, test.BBetter), stats.Significance/float64(n*(n-1)/2)
			test.CouldBeChance = test.PValue >= test.Threshold
			c.Tests = append(c.Tests, test)
		}
	}
}

func (t *Test) count(aVersusB int) {
	t.Scenarios++
	if aVersusB > 0 {
		t.ABetter++
	} else if aVersusB < 0 {
		t.BBetter++
	}
}

// Finding says what the test shows.
func (t *Test) Finding() string {
	scenarios := words.Count(t.Scenarios, "scenario", "scenarios")
	switch {
	case t.Scenarios == 0:
		return fmt.Sprintf("%s and %s have no graded scenario in common.", t.A, t.B)
	case t.ABetter+t.BBetter == 0:
		return fmt.Sprintf("%s and %s did equally well on %s.", t.A, t.B, scenarios)
	}
	meaning := "is unlikely to be chance"
	if t.CouldBeChance {
		meaning = "could be chance"
	}
	return fmt.Sprintf("Of %s, %s did better on %d and %s on %d. That %s (p = %.2g).",
		scenarios, t.A, t.ABetter, t.B, t.BBetter, meaning, t.PValue)
}
