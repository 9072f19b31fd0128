package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// windowKeys names a caller's runs in this window of the clock and in the last. The lock lasts until the
// transaction ends, so once one call is in a new window, none gets into the last.
func windowKeys(ctx context.Context, q *store.Queries, caller string, lengthMillis int64) (key, lastKey string, err error) {
	if err := q.LockName(ctx, "windows of "+caller); err != nil {
		return "", "", err
	}
	now, err := q.GetTime(ctx)
	number := now.UnixMilli() / lengthMillis
	return fmt.Sprint("window ", lengthMillis, number), fmt.Sprint("window ", lengthMillis, number-1), err
}

// callsOf returns what the last window's run hands on, so that a limit does not start afresh with the next.
func (s *Service) callsOf(ctx context.Context, q *store.Queries, runID string) ([]*gatev1.Step, error) {
	run, err := q.GetRun(ctx, runID)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	case isHeld(run):
		return nil, errHeld
	}
	state := &registryv1.RunState{}
	err = s.Sealer.Open(run.ID, run.State, state)
	return slices.DeleteFunc(state.GetTrace(), func(step *gatev1.Step) bool { return step.GetCall() == nil }), err
}
