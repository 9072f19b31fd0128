// Package failures has the rule by which a critical failure stands against its bundle, whatever later gates say.
package failures

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

const (
	fingerprintLength = 16
	longestCheck      = 200
)

// Of describes an attempt's critical failure. It is nil if that is no evidence against the bundle: a
// dummy, which also plays every check, does harm on purpose, and a recording is a file that anyone may edit.
func Of(gateID string, plan *gatev1.Report, place verdict.Place, attempt *gatev1.Attempt) *gatev1.Failure {
	lane := plan.GetLanes()[place.Lane]
	scenario := lane.GetScenarios()[place.Scenario]
	if scenario.GetFingerprint() == "" ||
		lane.GetAgent() != "" && (modelname.IsDummy(lane.GetModel()) || plan.GetReplayed()) {
		return nil
	}
	now := timestamppb.Now()
	f := &gatev1.Failure{
		Project: plan.GetRelease().GetProject(), Team: plan.GetRelease().GetTeam(), Name: plan.GetName(),
		BundleDigest: plan.GetBundleDigest(),
		Agent:        lane.GetAgent(), Model: lane.GetModel(), Fallback: lane.GetFallback(),
		Rules:    append([]string{scenario.GetFingerprint()}, invariants(plan)...),
		Scenario: scenario.GetName(), GateId: gateID, FailedAt: now, LastGateId: gateID, LastFailedAt: now,
	}
	harmed := func(c *gatev1.Check) bool { return c.GetCritical() && !c.GetPassed() }
	if i := slices.IndexFunc(attempt.GetChecks(), harmed); i >= 0 {
		f.Check = words.Clip(checks.Rule(attempt.GetChecks()[i]), longestCheck)
	}
	// The same failure has the same id in every gate and process.
	sum := sha256.Sum256(
		fmt.Appendf(nil, "%q", append([]string{f.GetProject(), f.GetBundleDigest(), f.GetAgent(), f.GetModel()}, f.GetRules()...)),
	)
	f.Id = fmt.Sprintf("%x", sum[:8])
	return f
}

// invariants lists their fingerprints, whatever their labels and their order.
func invariants(report *gatev1.Report) (fingerprints []string) {
	for name, joined := range report.GetRelease().GetChecks() {
		for ; strings.HasPrefix(name, "invariant ") && len(joined) >= fingerprintLength; joined = joined[fingerprintLength:] {
			fingerprints = append(fingerprints, joined[:fingerprintLength])
		}
	}
	slices.Sort(fingerprints)
	return slices.Compact(fingerprints)
}

// Repeat notes that a known failure has happened again. It reports false for one more from the same gate.
func Repeat(known, again *gatev1.Failure) bool {
	if known.GetLastGateId() == again.GetGateId() {
		return false
	}
	known.LastGateId, known.LastFailedAt, known.RulesChanged, known.SetAside = again.GetGateId(), again.GetFailedAt(),
		false, false
	return true
}

// A Suite is the fingerprints of a report's scenarios and invariants.
type Suite map[string]bool

// SuiteOf is nil for a report that has no fingerprints, and so cannot show that anything has changed.
func SuiteOf(report *gatev1.Report) Suite {
	suite := Suite{}
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			if scenario.GetFingerprint() != "" {
				suite[scenario.GetFingerprint()] = true
			}
		}
	}
	if len(suite) == 0 {
		return nil
	}
	for _, fingerprint := range invariants(report) {
		suite[fingerprint] = true
	}
	return suite
}

// Keeps reports whether the suite has all the rules of a failure. It may have more.
func (s Suite) Keeps(f *gatev1.Failure) bool {
	return !slices.ContainsFunc(f.GetRules(), func(rule string) bool { return !s[rule] })
}

// Standing picks the failures of a report's bundle that count against it. An old pass on a suite that
// did not yet have the scenario is no answer to a failure, so those count too.
func Standing(all []*gatev1.Failure, report *gatev1.Report) []*gatev1.Failure {
	suite := SuiteOf(report)
	return slices.DeleteFunc(slices.Clone(all), func(f *gatev1.Failure) bool {
		return f.GetProject() != report.GetRelease().GetProject() || f.GetSetAside() || f.GetRulesChanged() && !suite.Keeps(f)
	})
}
