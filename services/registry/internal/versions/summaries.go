package versions

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// addSummaries takes a page of versions, the newest first, and the rows that they came from.
func (s *Service) addSummaries(ctx context.Context, page []*registryv1.Version, rows []store.Version) error {
	// With one run a scenario, only another gate of the same bundle can show that it is flaky.
	type play struct{ bundle, agent, fingerprint string }
	earlier := map[play]gatev1.Status{}
	for i, v := range slices.Backward(page) {
		if v.GetGateId() == "" || v.GetBundleDigest() == "" {
			continue
		}
		report, err := s.Gates.WithSummary(ctx, v.GetGateId(), rows[i].Report)
		if err != nil {
			return err
		}
		v.Summary = proto.CloneOf(report.GetSummary())
		for _, lane := range reportjson.Measured(report) {
			for _, scenario := range lane.GetScenarios() {
				key, now := play{report.GetBundleDigest(), lane.GetAgent(), scenario.GetFingerprint()}, scenario.GetStatus()
				if v.GetSummary() == nil || key.fingerprint == "" || report.GetReplayed() ||
					now != gatev1.Status_STATUS_PASSED && now != gatev1.Status_STATUS_FAILED {
					continue
				}
				was, played := earlier[key]
				if played && was != now && !slices.Contains(v.GetSummary().GetFlaky(), scenario.GetName()) {
					v.Summary.Flaky = append(v.Summary.Flaky, scenario.GetName())
				}
				earlier[key] = now
			}
		}
	}
	return nil
}
