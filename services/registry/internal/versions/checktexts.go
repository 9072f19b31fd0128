package versions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// checkTexts spells the scenarios and invariants that a version was gated with, by their keys among its checks.
// It has none for a version that was gated elsewhere, or whose suite retention has removed.
func (s *Service) checkTexts(ctx context.Context, report *gatev1.Report, wanted map[string]bool) (map[string]string, error) {
	texts, suite := map[string]string{}, &gatev1.Suite{}
	if len(wanted) == 0 || report.GetSuiteDigest() == "" {
		return texts, nil
	}
	if stored, err := s.Store.TouchBlobs(ctx, []string{report.GetSuiteDigest()}); err != nil || len(stored) == 0 {
		return texts, err
	}
	err := s.Blobs.GetMessage(ctx, report.GetSuiteDigest(), suite)
	for _, invariant := range suite.GetInvariants() {
		key := "invariant " + cmp.Or(invariant.GetLabel(), strings.Join(strings.Fields(invariant.GetSql()), " "))
		texts[key] += strings.TrimSpace(invariant.GetSql()) + "\n"
	}
	for _, scenario := range suite.GetScenarios() {
		if key := reportjson.CheckKey(report.GetName(), scenario.GetAgent(), scenario.GetName()); wanted[key] {
			text, spellErr := spellScenario(scenario, suite)
			texts[key], err = text, errors.Join(err, spellErr)
		}
	}
	return texts, err
}

// spellScenario gives a scenario as it is played, with all that it is allowed to change.
func spellScenario(scenario *gatev1.Scenario, suite *gatev1.Suite) (string, error) {
	scenario = proto.CloneOf(scenario)
	allowed := &gatev1.Allowances{Entries: scenario.GetMayChange().GetEntries()}
	allowed.Entries = append(
		append(allowed.Entries, suite.GetMayChange()[scenario.GetAgent()].GetEntries()...),
		suite.GetIgnore()...)
	if len(allowed.GetEntries()) > 0 {
		scenario.MayChange = allowed
	}
	var value any
	encoded, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(scenario)
	if err := cmp.Or(err, json.Unmarshal(encoded, &value)); err != nil {
		return "", err
	}
	text, err := yaml.Marshal(asWritten(value))
	return string(text), err
}

// asWritten puts the source of an assertion or an allowance in place of its compiled form, and drops
// locations, which move with every edit above them.
func asWritten(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = asWritten(item)
		}
	case map[string]any:
		if source, ok := value["source"].(string); ok {
			if label, _ := value["label"].(string); label != "" {
				source += ", labelled " + label
			}
			if _, isAssertion := value["location"]; isAssertion && value["critical"] == nil {
				source += ", not critical"
			}
			return source
		}
		delete(value, "location")
		for key, item := range value {
			value[key] = asWritten(item)
		}
	}
	return value
}
