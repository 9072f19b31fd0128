package gates

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// resultsToKeep numbers the results that a gate takes over from an unfinished one, or says why it cannot.
func (s *Service) resultsToKeep(
	ctx context.Context,
	request *gatev1.GateRequest,
	plan *gatev1.Report,
) (kept map[int32]*gatev1.Attempt, refusal string, _ error) {
	if request.GetResumeDigest() == "" || plan.GetBundleDigest() == "" {
		return nil, "", nil
	}
	unfinished := &gatev1.UnfinishedGate{}
	if err := s.Blobs.GetMessage(ctx, request.GetResumeDigest(), unfinished); err != nil {
		return nil, "", err
	}
	earlier := unfinished.GetReport()
	switch {
	case earlier.GetBundleDigest() != plan.GetBundleDigest():
		return nil, "the bundle has changed since the unfinished gate; gate it without --resume", nil
	case earlier.GetSuiteDigest() != plan.GetSuiteDigest() || !slices.EqualFunc(earlier.GetLanes(), plan.GetLanes(), sameRule):
		return nil, "the suite has changed since the unfinished gate; gate it without --resume", nil
	}
	kept = map[int32]*gatev1.Attempt{}
	for number, place := range verdict.Attempts(plan) {
		scenario := earlier.GetLanes()[place.Lane].GetScenarios()[place.Scenario]
		if scenario.Attempts = slices.DeleteFunc(scenario.Attempts, reportjson.Resumable); len(scenario.GetAttempts()) > 0 {
			kept[number], scenario.Attempts = scenario.GetAttempts()[0], scenario.GetAttempts()[1:]
		}
	}
	return kept, "", nil
}

func sameRule(a, b *gatev1.Lane) bool {
	return a.GetAgent() == b.GetAgent() && a.GetModel() == b.GetModel() && a.GetRuns() == b.GetRuns() &&
		a.GetMinPassRate() == b.GetMinPassRate() && len(a.GetScenarios()) == len(b.GetScenarios())
}

// takeOver stores results for a gate that has just begun to run.
func takeOver(ctx context.Context, c *store.Change, gate *store.Gate, kept map[int32]*gatev1.Attempt) error {
	if len(kept) == 0 {
		return nil
	}
	if err := saveGate(ctx, c, gate); err != nil {
		return err
	}
	rows := store.RecordAttemptsParams{GateID: gate.ID}
	for number, attempt := range kept {
		result, err := proto.Marshal(attempt)
		if err != nil {
			return err
		}
		addResult(&rows, number, attempt, result)
	}
	_, err := c.RecordAttempts(ctx, rows)
	return err
}
