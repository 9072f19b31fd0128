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
func (s *Service) addSummaries(ctx context.Context, page []*registryv1.Version, rows []store.Version) (err error) {
	// With one run a scenario, only another gate of the same bundle can show that it is flaky.
	type play struct{ bundle, agent, fingerprint string }
	earlier := map[play]gatev1.Status{}
	for i, v := range slices.Backward(page) {
		report := &gatev1.Report{}
		if err := proto.Unmarshal(rows[i].Report, report); err != nil {
			return err
		}
		if v.GetGateId() == "" || report.GetBundleDigest() == "" {
			continue
		}
		if v.Summary = report.GetSummary(); v.GetSummary() == nil {
			if v.Summary, err = s.Gates.SummaryOf(ctx, v.GetGateId()); err != nil {
				return err
			}
		}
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
