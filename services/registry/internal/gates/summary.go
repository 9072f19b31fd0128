package gates

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// mostSummed is a few pages of versions.
const mostSummed = 64

// WithSummary decodes the report of a decided gate. If it has no summary, one is added up from its attempts,
// unless retention has removed them. The report is shared, and not to be changed.
func (s *Service) WithSummary(ctx context.Context, id string, encoded []byte) (*gatev1.Report, error) {
	report, cached := s.summed.Get(id)
	if cached {
		return report, nil
	}
	report = &gatev1.Report{}
	if err := proto.Unmarshal(encoded, report); err != nil {
		return nil, err
	}
	if report.GetSummary() == nil {
		gate, err := s.Store.GetGate(ctx, id)
		if err == nil {
			var again *gatev1.Report
			again, err = decided(ctx, s.Store.Queries, &gate)
			report.Summary = again.GetSummary()
		}
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return nil, err
		}
	}
	s.summed.Add(id, report)
	return report, nil
}
