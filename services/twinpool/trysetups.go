package twinpool

import (
	"context"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// setupsAtOnce bounds a round trip, so that neither side's socket fills.
const setupsAtOnce = 32

// trySetups runs each setup and rolls it back, which costs far less than a lease and a reset for each.
func (s *slot) trySetups(ctx context.Context, setups []*twinv1.Setup) (*twinv1.LeaseResponse, error) {
	response, prelude := &twinv1.LeaseResponse{}, s.beforeSetup()
	// No rollback moves a sequence back, or clears all of a session.
	cleanUp := slices.Concat([]pgtext.Statement{pgtext.SQL("rollback")}, afterSetup[1:], journal.RestoreSequences())
	for next := 0; next < len(setups); {
		var batch []pgtext.Statement
		var starts []int
		for _, setup := range setups[next:min(len(setups), next+setupsAtOnce)] {
			batch = append(batch, prelude...)
			starts = append(starts, len(batch))
			batch = slices.Concat(batch, s.queries(setup.GetStatements()), []pgtext.Statement{checkDeferred}, cleanUp)
		}
		results, err := s.keeper.Run(ctx, batch...)
		if err == nil {
			next += len(starts)
			continue
		}
		failed := len(starts) - 1
		for failed > 0 && starts[failed] > len(results) {
			failed--
		}
		fault, at := pgtext.QueryFault(err), len(results)-starts[failed]
		if next += failed; fault == nil || at < 0 || at > len(setups[next].GetStatements()) {
			return nil, err
		}
		response.FailedSetups = append(response.FailedSetups, &twinv1.SetupFailure{
			Setup: int32(next), Statement: int32(at), Message: describe(fault),
		})
		if _, err := s.keeper.Run(ctx, cleanUp...); err != nil {
			return nil, err
		}
		next++
	}
	if len(setups) < vacuumEvery/8 {
		return response, nil
	}
	return response, s.keeper.Script(ctx, "vacuum") // The rows that were rolled back would slow later leases.
}

var checkDeferred = pgtext.SQL("set constraints all immediate")
