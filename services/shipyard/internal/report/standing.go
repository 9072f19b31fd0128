package report

import (
	"cmp"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// Failures lists the critical failures that are remembered against bundles.
func (p *Printer) Failures(failures []*gatev1.Failure) {
	table(
		p,
		"No bundle has failed a critical check.",
		"ID NAME BUNDLE MODEL SCENARIO FIRST GATE STATE",
		failures,
		func(f *gatev1.Failure) []string {
			state := "stands"
			if decisions := f.GetDecisions(); f.GetSetAside() && len(decisions) > 0 {
				last := decisions[len(decisions)-1]
				state = fmt.Sprintf("set aside by %s: %s", last.GetBy(), last.GetReason())
			} else if f.GetRulesChanged() {
				state = "its rules have changed"
			}
			return []string{
				f.GetId(),
				f.GetName(),
				fmt.Sprintf("%.19s", f.GetBundleDigest()),
				cmp.Or(f.GetModel(), "-"),
				f.GetScenario(),
				when(f.GetFailedAt()),
				f.GetGateId(),
				state,
			}
		},
	)
}
