package reportjson

import (
	"fmt"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// Happened points to the first time that a failure happened.
func Happened(f *gatev1.Failure) string {
	who := "this bundle"
	if f.GetFallback() {
		who += "'s fallback " + f.GetModel()
	}
	return fmt.Sprintf("%s failed a critical check in scenario %q on %s UTC, in gate %s (%s)",
		who, f.GetScenario(), f.GetFailedAt().AsTime().Format(time.DateTime), f.GetGateId(), f.GetCheck())
}

// earlierFailures mentions the first that keeps the bundle from shipping, and the first of a fallback.
func earlierFailures(report *gatev1.Report) (lines []string) {
	said := map[bool]bool{}
	for _, f := range report.GetEarlierFailures() {
		consequence := "It cannot go live or be exported"
		if f.GetFallback() {
			consequence = "That model will not serve"
		}
		if !said[f.GetFallback()] {
			lines = append(
				lines,
				fmt.Sprintf("EARLIER FAILURE: %s. %s while failure %s stands; see shipyard failures.", Happened(f), consequence, f.GetId()),
			)
		}
		said[f.GetFallback()] = true
	}
	return lines
}

func toFailure(f *gatev1.Failure) map[string]any { return plainjson.Of(f) }
