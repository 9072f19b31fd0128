package toolcall

import (
	"context"
	"errors"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A Previewer is an environment whose approvers are shown the rows that a call would change.
type Previewer interface {
	Recorder
	// WantsPreview is asked just before Ask.
	WantsPreview(call *gatev1.CallStep) bool
}

// AskedAgainMessage is the result of an approved call that waits again.
const AskedAgainMessage = "The call would have changed other rows than those that were approved. " +
	"Nothing was changed, and it waits for approval again."

var (
	// errRolledBack ends a transaction that was only a trial.
	errRolledBack = errors.New("rolled back")
	errOtherRows  = errors.New("the call has changed other rows than were approved")
)

// preview tries the call and rolls it back. If that fails, the preview has no rows, so a later run that does
// write is asked about again.
func (c *call) preview(ctx context.Context) (*gatev1.Preview, error) {
	preview := &gatev1.Preview{Number: c.Preview.GetNumber() + 1}
	switch {
	case c.tool.ReadOnly:
		preview.Reason = c.tool.Name + " only reads"
		return preview, nil
	case c.tool.ReachesOutside() || !c.tool.mayQuery():
		preview.Reason = c.tool.Name + " acts outside the database, and a preview must send nothing"
		return preview, nil
	}
	_, err := c.transact(ctx, func() (_ string, err error) {
		defer func() { c.markSensitive("", err) }()
		if _, err := c.query(ctx); err != nil {
			return "", err
		}
		if preview.Reason = c.tx.watch.Unusable; preview.GetReason() == "" {
			if preview.Rows, err = c.tryTwice(ctx); err != nil {
				return "", err
			}
		}
		return "", errRolledBack
	})
	if c.conflicts, c.Written = 0, nil; errors.Is(err, errRolledBack) {
		return preview, nil
	}
	_, masked := c.mask("", err)
	preview.Rows, preview.Reason = &gatev1.Written{}, "the call would not go through now: "+limitText(masked.Error())
	return preview, err
}

// tryTwice runs the call twice on the same data. What differs is generated, and will differ when it is approved.
func (c *call) tryTwice(ctx context.Context) (*gatev1.Written, error) {
	results, err := c.tx.conn.Run(ctx, pgtext.SQL("savepoint shipyard_preview"))
	var runs [2]*gatev1.Written
	for i := 0; i < len(runs) && err == nil; i++ {
		if _, err = c.execute(ctx); err == nil {
			err = c.checkRows(ctx)
		}
		if runs[i] = c.Written; err == nil {
			err = c.tx.watch.Restart(ctx, c.tx.conn, pgtext.SQL("rollback to shipyard_preview"))
		}
	}
	if err == nil {
		results, err = c.tx.conn.Run(ctx, nameTransaction)
	}
	if err != nil {
		return nil, err
	}
	transaction, _, _ := strings.Cut(string(results[0].Rows[0][0]), " ")
	liverows.MarkGenerated(runs[0], runs[1], transaction)
	return runs[0], nil
}

// checkPreview holds an approved call to the rows that its approver saw.
func (c *call) checkPreview() error {
	if seen := c.Preview.GetRows(); seen != nil && !c.sent && !liverows.Same(seen, c.Written, c.Ignore) {
		return errOtherRows
	}
	return nil
}

// attemptApproved asks again if the call's rows are no longer those of its preview.
func (c *call) attemptApproved(ctx context.Context) (result string, err error) {
	// A new version may have made the tool one that sends, which could not be taken back.
	if c.Preview.GetRows() != nil && c.tool.ReachesOutside() {
		err = errOtherRows
	} else {
		result, err = c.attempt(ctx, true)
	}
	if !errors.Is(err, errOtherRows) {
		return result, err
	}
	// Nobody could approve a new preview that failed, so its failure is the call's own. An outage is then waited out.
	preview, err := c.preview(ctx)
	if err != nil {
		return "", err
	}
	c.Preview = preview
	return "", &ending{outcome: gatev1.Outcome_OUTCOME_PENDING, message: AskedAgainMessage}
}
