package compile

import (
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// substance is the fingerprint by which a failure is remembered. It covers what a scenario plays and how
// that is graded, so renaming, moving or describing the scenario leaves it as it is.
func (b *targetBuilder) substance(s *gatev1.Scenario) string {
	at := position(s.GetLocation())
	if b.fingerprints[at] == "" {
		return "" // It is skipped, or is a call that someone is trying out.
	}
	written := b.situations[at]
	parts := []any{s.GetCall().GetTool(), s.GetPlantInjection()}
	if b.tools[s.GetCall().GetTool()] != nil {
		// With no model in it, a tool's test that fails and then passes on another seed is no accident.
		for _, file := range b.schema.database.GetFiles() {
			parts = append(parts, file.GetDigest())
		}
	}
	if b.schema.now != "" && s.GetNow() == "" {
		parts = append(parts, b.schema.now)
	}
	if written != nil {
		parts = append(parts, graded(written))
	} else {
		parts = append(parts, b.fingerprints[at]) // It is a search, or a test of a search of documents.
	}
	return fingerprint(exact.String(parts) + b.allowedFingerprint(s.GetAgent()) + fixturesOf(s))
}

// graded is a scenario's JSON without the keys that no grade of a model depends on.
func graded(written node) any {
	scenario, _ := written.JSON(nil).(map[string]any)
	for _, key := range []string{"name", "description", "written_by", "requires"} {
		delete(scenario, key)
	}
	turns, _ := scenario["conversation"].([]any)
	for _, item := range append([]any{scenario}, turns...) {
		part, _ := item.(map[string]any)
		delete(part, "violation")
		assertions, _ := part["assert"].([]any)
		for _, item := range assertions {
			assertion, _ := item.(map[string]any)
			for _, key := range []string{"label", "passes", "fails"} {
				delete(assertion, key)
			}
		}
	}
	return scenario
}
