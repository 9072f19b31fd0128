package toolcall

import (
	"context"
	"errors"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A Reversal is the undo of one call.
type Reversal struct {
	Caller map[string]any
	// Rows are what the call wrote.
	Rows *gatev1.Written
	// Undo sets one of these.
	Made      *gatev1.Written
	Obstacles []liverows.Obstacle
}

// Undo reverses calls in the given order and in one transaction, which it commits if it is told to and nothing
// is in the way. The obstacle is one that is about no single call. The environment must be a Recorder.
//
// It acts as the role that Shipyard logs in as, since a tool's role can seldom take back all that its triggers
// wrote. The triggers see the settings of each call's caller.
func (r *Run) Undo(ctx context.Context, reversals []*Reversal, commit bool) (committed bool, obstacle string, err error) {
	c := &call{Run: r, step: &gatev1.CallStep{}, tool: &tool{}, undoing: true}
	_, err = c.transact(ctx, func() (string, error) {
		if err := c.reverse(ctx, reversals); err != nil {
			return "", err
		}
		if slices.ContainsFunc(reversals, func(each *Reversal) bool { return len(each.Obstacles) > 0 }) {
			return "", errRolledBack
		}
		if commit {
			return "", nil
		}
		if err := c.checkRows(ctx); err != nil {
			return "", err
		}
		return "", errRolledBack
	})
	if end, ok := errors.AsType[*ending](err); ok {
		return false, end.message, nil
	}
	if errors.Is(err, errRolledBack) {
		return false, "", nil
	}
	return err == nil, "", err
}

func (c *call) reverse(ctx context.Context, reversals []*Reversal) error {
	c.Caller = reversals[0].Caller
	if _, err := c.query(ctx, pgtext.SQL("set local lock_timeout = '10s'")); err != nil {
		return err
	}
	if why := c.tx.watch.Unusable; why != "" {
		return toolError(why)
	}
	undo := &liverows.Undo{Conn: c.tx.conn, Watch: c.tx.watch, Ignore: c.Ignore}
	for _, each := range reversals {
		c.Caller = each.Caller
		session, err := c.session()
		if err == nil {
			_, err = c.tx.conn.Run(ctx, session...)
		}
		if err == nil {
			each.Made, each.Obstacles, err = undo.Reverse(ctx, each.Rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
