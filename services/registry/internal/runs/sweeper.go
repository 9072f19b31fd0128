package runs

import (
	"context"
	"errors"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Sweep expires approvals, has cut-off calls looked into, and drops secrets that are no longer needed.
func (s *Service) Sweep(ctx context.Context, stallAfter time.Duration) error {
	return errors.Join(
		s.Store.FailAbandonedRuns(ctx),
		s.Store.DropIdleSecrets(ctx),
		s.Store.DropOldHistoryHolds(ctx),
		s.Store.ForgetOldRequests(ctx),
		s.Store.Commit(ctx, func(c *store.Change) error {
			stalled, err := c.ClaimStalledCalls(ctx, stallAfter.Seconds())
			for _, id := range stalled {
				c.Emit(&gatev1.CallDue{CallId: id})
			}
			return err
		}),
		s.Store.Commit(ctx, func(c *store.Change) error {
			overdue, err := c.LockOverdueCalls(ctx)
			for _, call := range overdue {
				err = errors.Join(err, saveCall(ctx, c, &call, registryv1.CallState_CALL_STATE_EXPIRED, store.System, "approval.expired"))
			}
			return err
		}),
		s.endWaiting(ctx),
	)
}

// endWaiting is for the runs that were busy when their last call was decided.
func (s *Service) endWaiting(ctx context.Context) error {
	ids, err := s.Store.ListRunsThatWaitForNothing(ctx)
	if err != nil || len(ids) == 0 {
		return err
	}
	return s.Store.EndWaiting(ctx, ids)
}
