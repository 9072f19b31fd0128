package verdict

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// NoteObserved adds up what was seen of the team's programs. It takes back a pass that rests on a model
// which was never asked, or on a tool that the agent does not have.
func NoteObserved(plan *gatev1.Report, attempts map[int32]*gatev1.Attempt) {
	all := func(list func(*gatev1.Observed) []string) (names []string) {
		for _, attempt := range attempts {
			names = append(names, list(attempt.GetObserved())...)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	seen := &gatev1.Observed{
		Models: all((*gatev1.Observed).GetModels), Tables: all((*gatev1.Observed).GetTables),
		Columns: all((*gatev1.Observed).GetColumns),
	}
	if len(seen.GetModels())+len(seen.GetTables()) > 0 {
		plan.Observed = seen
	}
	if plan.GetRowRules() != nil {
		plan.RowRules.Writes = all((*gatev1.Observed).GetWrites)
	}
	plan.ModelUnknown = plan.GetCodeDigest() != "" && len(seen.GetModels()) == 0
	offered := all((*gatev1.Observed).GetOffered)
	absent := slices.DeleteFunc(
		all((*gatev1.Observed).GetForbidden),
		func(name string) bool { return slices.Contains(offered, name) },
	)
	switch options := plan.GetModelOptions(); {
	case plan.GetVerdict() != gatev1.Verdict_VERDICT_PASSED:
	case plan.GetModelUnknown() && len(options) > 0:
		withhold(plan, strings.Join(options, " and ")+" had no effect, since the agent sent no request to Shipyard's model endpoint")
	case len(absent) > 0:
		withhold(plan, "an assertion names "+words.Some(absent)+", which the agent never offered its model, so it could not fail")
	}
}

func withhold(plan *gatev1.Report, reason string) {
	plan.Verdict, plan.Reason = gatev1.Verdict_VERDICT_INCONCLUSIVE, reason
	for _, lane := range plan.GetLanes() {
		lane.Verdict, lane.Reason = plan.GetVerdict(), reason
	}
}
