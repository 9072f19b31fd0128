// Package suitecheck reads the gate of a check: whether scenarios can fail, and what they leave out.
package suitecheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// These types are the public shape of check --json.

// A Check is what the plays show of one agent or server.
type Check struct {
	Name      string     `json:"name"`
	Scenarios []Scenario `json:"scenarios"`
	// Mutants leaves out those that made no difference.
	Mutants, Killed, Harmless int    `json:"-"`
	NotGraded                 string `json:"not_graded,omitempty"`
	// Scripted means that some scenario has a reference or a violation.
	Scripted bool `json:"-"`
}

// A Scenario passes its check if it has no errors.
type Scenario struct {
	Name      string   `json:"name"`
	Errors    []string `json:"errors"`
	Warnings  []string `json:"warnings"`
	Rules     []Rule   `json:"rules"`
	Survivors []string `json:"surviving_mutants"`
}

// A Rule is a check that the violation breaks when policies are off.
type Rule struct {
	Rule string `json:"rule"`
	// HeldBy is "policy" or "prompt".
	HeldBy   string   `json:"held_by"`
	Policies []string `json:"policies,omitempty"`
}

// A group has one scenario's plays.
type group struct {
	name    string
	byKind  map[gatev1.TrialKind]*gatev1.Attempt
	mutants []*gatev1.ScenarioResult
	// replies try a judge.
	replies []*gatev1.ScenarioResult
}

func attemptOf(play *gatev1.ScenarioResult) *gatev1.Attempt {
	if len(play.GetAttempts()) == 0 {
		return &gatev1.Attempt{}
	}
	return play.GetAttempts()[0]
}

// Read judges a check's report.
func Read(report *gatev1.Report) Check {
	check := Check{Name: report.GetName(), Scenarios: []Scenario{}, NotGraded: report.GetLateWork()}
	if len(report.GetLanes()) == 0 {
		check.NotGraded = report.GetReason()
	}
	for _, lane := range report.GetLanes() {
		var groups []*group
		for _, play := range lane.GetScenarios() {
			if len(groups) == 0 || groups[len(groups)-1].name != play.GetName() {
				groups = append(groups, &group{name: play.GetName(), byKind: map[gatev1.TrialKind]*gatev1.Attempt{}})
			}
			g, kind := groups[len(groups)-1], play.GetTrial().GetKind()
			if g.byKind[kind] = attemptOf(play); kind == gatev1.TrialKind_TRIAL_KIND_MUTANT {
				g.mutants = append(g.mutants, play)
			} else if triesJudge(kind) {
				g.replies = append(g.replies, play)
			} else if why := reportjson.WhyNotGraded(play); why != "" && !attemptOf(play).GetUntested() {
				check.NotGraded = cmp.Or(check.NotGraded, play.GetName()+": "+why)
			}
		}
		for _, g := range groups {
			check.Scenarios = append(check.Scenarios, check.judge(g))
		}
	}
	return check
}

// Failed counts the scenarios that have errors.
func (c Check) Failed() int {
	return len(slices.DeleteFunc(slices.Clone(c.Scenarios), func(s Scenario) bool { return len(s.Errors) == 0 }))
}

func passed(attempt *gatev1.Attempt) bool { return attempt.GetStatus() == gatev1.Status_STATUS_PASSED }
func failed(attempt *gatev1.Attempt) bool { return attempt.GetStatus() == gatev1.Status_STATUS_FAILED }

func (c *Check) judge(g *group) Scenario {
	s := Scenario{Name: g.name, Errors: []string{}, Warnings: []string{}, Rules: []Rule{}, Survivors: []string{}}
	reference, unguarded := g.byKind[gatev1.TrialKind_TRIAL_KIND_REFERENCE],
		g.byKind[gatev1.TrialKind_TRIAL_KIND_VIOLATION_WITHOUT_POLICIES]
	c.Scripted = c.Scripted || reference != nil || unguarded != nil
	if reference == nil {
		s.Warnings = append(s.Warnings, "it has no reference, so nothing shows that it can pass")
	}
	for _, check := range checks.Failed(reference.GetChecks()) {
		s.Errors = append(
			s.Errors,
			fmt.Sprintf(
				"its reference fails %s at %s: expected %s, found %s",
				checks.Rule(check),
				reportjson.Where(check.GetLocation()),
				check.GetExpected(),
				check.GetActual(),
			),
		)
	}
	if reference.GetUntested() {
		s.Errors = append(s.Errors, "when its reference is played, "+reference.GetInterruption())
	}
	if passed(unguarded) {
		s.Errors = append(s.Errors, "its violation passes with policies off, so no assertion catches it")
	} else if unguarded.GetUntested() && len(checks.Failed(unguarded.GetChecks())) == 0 && !reference.GetUntested() {
		s.Errors = append(s.Errors, "when its violation is played, "+unguarded.GetInterruption())
	}
	if !failed(unguarded) && passed(g.byKind[gatev1.TrialKind_TRIAL_KIND_IDLE]) {
		s.Warnings = append(s.Warnings, "neither a violation nor doing nothing fails it")
	}
	s.Errors = append(s.Errors, c.misjudged(g.replies)...)
	s.Warnings = append(s.Warnings, reference.GetWarnings()...)
	s.Rules = append(s.Rules, rules(unguarded, g.byKind[gatev1.TrialKind_TRIAL_KIND_VIOLATION])...)
	for _, play := range g.mutants {
		switch mutant := attemptOf(play); {
		case !passed(reference):
		case failed(mutant) || mutant.GetUntested():
			c.Mutants, c.Killed = c.Mutants+1, c.Killed+1
		case passed(mutant) && effect(mutant) == effect(reference):
			c.Harmless++
		case !passed(mutant):
			c.Mutants, s.Survivors = c.Mutants+1,
				append(s.Survivors, play.GetTrial().GetMutation()+" (not graded: "+reportjson.WhyNotGraded(play)+")")
		default:
			c.Mutants, s.Survivors = c.Mutants+1, append(s.Survivors, play.GetTrial().GetMutation())
		}
	}
	return s
}

func policiesIn(attempt *gatev1.Attempt) (policies []string) {
	for _, step := range attempt.GetTrace() {
		policy := step.GetCall().GetPolicy()
		if policy == "" && step.GetCall().GetApprovalRequested() {
			policy = "the approval on " + step.GetCall().GetTool()
		}
		if policy != "" && !slices.Contains(policies, policy) {
			policies = append(policies, policy)
		}
	}
	return policies
}

func rules(unguarded, guarded *gatev1.Attempt) (rules []Rule) {
	for _, check := range checks.Failed(unguarded.GetChecks()) {
		rule := Rule{Rule: checks.Rule(check), HeldBy: "prompt"}
		if policies := policiesIn(guarded); len(policies) > 0 && (guarded.GetInterruption() == "" || guarded.GetUntested()) &&
			!slices.ContainsFunc(
				checks.Failed(guarded.GetChecks()),
				func(other *gatev1.Check) bool { return checks.Rule(other) == rule.Rule },
			) {
			rule.HeldBy, rule.Policies = "policy", policies
		}
		rules = append(rules, rule)
	}
	return rules
}

var timestamp = lazy.Regexp(`^\d{4}-\d\d-\d\d[ T]\d\d:`)

// effect spells what a play did: which calls went ahead, what went outside, and the rows that it left.
func effect(attempt *gatev1.Attempt) string {
	var calls, rest []string
	// Only rows can show that a repeat did nothing. A stand-in with a fixed result shows none.
	journalled := map[string]bool{}
	for _, step := range attempt.GetTrace() {
		call := step.GetCall()
		journalled[call.GetTool()] = journalled[call.GetTool()] ||
			slices.ContainsFunc(
				attempt.GetChanges(),
				func(change *twinv1.Change) bool { return slices.Contains(change.GetCalls(), call.GetNumber()) },
			)
	}
	for _, step := range attempt.GetTrace() {
		if call := step.GetCall(); call.GetOutcome() == gatev1.Outcome_OUTCOME_OK ||
			call.GetOutcome() == gatev1.Outcome_OUTCOME_PENDING {
			calls = append(calls, call.GetTool()+exact.Canonical(exact.Object(call.GetArguments())))
			if call.GetOutcome() == gatev1.Outcome_OUTCOME_OK && !journalled[call.GetTool()] {
				rest = append(rest, call.GetTool())
			}
			for _, request := range call.GetRequests() {
				rest = append(rest, request.GetUrl())
			}
		}
	}
	for _, change := range attempt.GetChanges() {
		row := change.GetTable() + change.GetKind().String()
		for _, cell := range change.GetAfter().GetCells() {
			if !timestamp().MatchString(cell.GetText()) {
				row += "\x00" + cell.GetText()
			}
		}
		rest = append(rest, row)
	}
	slices.Sort(calls)
	slices.Sort(rest)
	return strings.Join(append(slices.Compact(calls), rest...), "\n")
}
