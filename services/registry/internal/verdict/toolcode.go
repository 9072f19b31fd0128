package verdict

import "github.com/shipyard-dev/shipyard/pkg/pb/gatev1"

// NoteWhatRan fills in how near each tool came to its real code. A fallback's attempts vouch for nothing.
func NoteWhatRan(plan *gatev1.Report, attempts map[int32]*gatev1.Attempt) {
	nearest := map[string]gatev1.Ran{}
	for number, place := range Attempts(plan) {
		plan.Unisolated = plan.GetUnisolated() || attempts[number].GetUnisolated()
		if plan.GetLanes()[place.Lane].GetFallback() {
			continue
		}
		for tool, ran := range attempts[number].GetRan() {
			nearest[tool] = max(nearest[tool], ran)
		}
	}
	for _, tool := range plan.GetTools() {
		tool.Ran = max(nearest[tool.GetName()], gatev1.Ran_RAN_NOTHING)
	}
}
