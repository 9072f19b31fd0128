package reportjson

import "github.com/shipyard-dev/shipyard/pkg/pb/gatev1"

// Resumable reports whether gate --resume plays an attempt again.
func Resumable(attempt *gatev1.Attempt) bool {
	return attempt.GetResumable() && attempt.GetStatus() == gatev1.Status_STATUS_NOT_GRADED && !attempt.GetCritical()
}

// Unfinished counts the attempts without a grade: those that gate --resume would play, and those that it would not.
func Unfinished(report *gatev1.Report) (left, stuck int) {
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			left += neverPlayed(lane, scenario)
			for _, attempt := range scenario.GetAttempts() {
				if Resumable(attempt) {
					left++
				} else if attempt.GetStatus() == gatev1.Status_STATUS_NOT_GRADED {
					stuck++
				}
			}
		}
	}
	return left, stuck
}

// neverPlayed counts the runs that have no result. A board has nil for those.
func neverPlayed(lane *gatev1.Lane, scenario *gatev1.ScenarioResult) int {
	if scenario.GetSkipped() != "" {
		return 0
	}
	missing := int(lane.GetRuns())
	for _, attempt := range scenario.GetAttempts() {
		if attempt != nil {
			missing--
		}
	}
	return missing
}

// CheckKey is a scenario's key among the checks of a release of the agent or server with that name.
func CheckKey(name, agent, scenario string) string {
	if agent != name && agent != "" {
		return "scenario " + scenario + " of " + agent
	}
	return "scenario " + scenario
}
