package mcpgateway

import (
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

const (
	mostScenarios = 100
	mostFailures  = 10
	mostRows      = 10
)

// results is the report of deploy --json, with what explains each failure in place of every attempt.
func (c *call) results(report *gatev1.Report, now *registryv1.GetVersionResponse) object {
	deployment := reportjson.OfDeployment(report, now, 0)
	scenarios, fallbacks := deployment.Scenarios, []object{}
	for _, f := range deployment.Fallbacks {
		fallbacks = append(fallbacks, object{"model": f.Model, "dummy": f.Dummy, "verdict": f.Verdict, "reason": f.Reason})
	}
	deployment.Scenarios, deployment.Fallbacks = nil, nil
	result := exact.Object(exact.String(deployment))
	delete(result, "duration_ms") // A stored report does not have it.

	order := []string{"failed", "not_graded", "skipped", "passed"}
	slices.SortStableFunc(scenarios, func(a, b reportjson.Scenario) int {
		return slices.Index(order, a.Status) - slices.Index(order, b.Status)
	})
	listed := []object{}
	for _, s := range scenarios[:min(len(scenarios), mostScenarios)] {
		entry := object{"name": s.Name, "status": s.Status}
		if s.Reason != "" {
			entry["reason"] = s.Reason
		}
		listed = append(listed, entry)
	}
	failures := []object{}
	for _, s := range deciding(report) {
		if s.GetStatus() == gatev1.Status_STATUS_FAILED && len(failures) < mostFailures {
			failures = append(failures, explain(s))
		}
	}
	if len(listed) < len(scenarios) || len(failures) < deployment.Failed {
		result["note"] = fmt.Sprintf(
			"At most %d scenarios are listed and %d failures explained. Call get_results with a scenario's name for any other.",
			mostScenarios,
			mostFailures,
		)
	}
	result["scenarios"], result["failures"], result["fallbacks"] = listed, failures, fallbacks
	result["project"], result["link"] = now.GetVersion().GetProject(), c.link("gates", now.GetVersion().GetGateId())
	return result
}

// deciding leaves out the scenarios that fallback models played.
func deciding(report *gatev1.Report) (scenarios []*gatev1.ScenarioResult) {
	for _, lane := range report.GetLanes() {
		if !lane.GetFallback() {
			scenarios = append(scenarios, lane.GetScenarios()...)
		}
	}
	return scenarios
}

// explain says what was asked for, what happened to the data, which calls did it, and what was said.
func explain(scenario *gatev1.ScenarioResult) object {
	worst, _ := reportjson.Worst(scenario)
	attempt, reply, calls := reportjson.OfAttempt(worst), "", []object{}
	for _, step := range attempt.Trace {
		switch {
		case step.Type == "tool":
			calls = append(calls, object{"call": step.Call, "tool": step.Tool, "args": step.Args, "outcome": step.Outcome})
		case step.Type == "model" && step.Text != "":
			reply = step.Text
		}
	}
	explained := object{
		"scenario": scenario.GetName(),
		"checks":   slices.DeleteFunc(attempt.Checks, func(c reportjson.Check) bool { return c.Passed }),
		"changes":  reportjson.RowsOf(worst, mostRows).Changes(), "total_changes": attempt.TotalChanges,
		"calls": calls, "reply": reply,
	}
	if len(attempt.Logs) > 0 {
		explained["logs"] = attempt.Logs
	}
	return explained
}

// scenario shows the attempt that best explains a scenario's status.
func (c *call) scenario(report *gatev1.Report, v *registryv1.Version, name string) (object, error) {
	var names []string
	for _, s := range deciding(report) {
		if names = append(names, s.GetName()); s.GetName() != name {
			continue
		}
		result := object{
			"name": v.GetName(), "version": v.GetNumber(), "scenario": name, "status": reportjson.StatusName(s.GetStatus()),
			"reason": reportjson.WhySkipped(s) + reportjson.WhyNotGraded(s), "attempts": len(s.GetAttempts()),
			"link": c.link("gates", v.GetGateId()),
		}
		if worst, _ := reportjson.Worst(s); worst != nil {
			result["attempt"] = reportjson.OfAttempt(worst)
		}
		return result, nil
	}
	return nil, fmt.Errorf("v%d has no scenario %.100q%s", v.GetNumber(), name, suggest.Hint(name, names))
}
