package runner

import (
	"context"
	"fmt"
	"log/slog"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// These methods make a session the live environment of its tool calls.
var (
	_ toolcall.Live      = (*session)(nil)
	_ toolcall.Recorder  = (*session)(nil)
	_ toolcall.Rehearsal = standIns{}
)

// standIns keeps a sandbox from reaching outside.
type standIns struct{ *session }

func (standIns) Response(string) *gatev1.CannedResponse { return nil }

func (s *session) Database(ctx context.Context) (*pgtext.Conn, func(), error) {
	conn, done, err := s.version.database.Take(ctx)
	s.unreachable = err != nil
	return conn, func() {
		s.unreachable = conn.Closed()
		done()
	}, err
}

func (s *session) Variable(name string) string { return s.Grants.Lookup(s.run.GetProject(), name) }

func (s *session) CallID(step *gatev1.CallStep) string {
	if step.GetCallId() != "" {
		return step.GetCallId()
	}
	return fmt.Sprintf("%s-%d", s.run.GetId(), step.GetNumber())
}

func (s *session) Ask(ctx context.Context, step *gatev1.CallStep) (_ toolcall.Decision, err error) {
	step.CallId, err = s.save(ctx, s.record(step, registryv1.CallState_CALL_STATE_PENDING, "", ""))
	return toolcall.Pending, err
}

func (s *session) Intend(ctx context.Context, step *gatev1.CallStep, transaction, result string) (err error) {
	next := s.record(step, registryv1.CallState_CALL_STATE_EXECUTING, transaction, result)
	if s.open != nil {
		err = s.move(ctx, s.open, next, "")
	} else {
		step.CallId, err = s.save(ctx, next)
	}
	if err == nil {
		s.open = next
	}
	return err
}

// Conclude finishes the call's record. If it cannot, the record stays as it is and the sweeper has it looked into.
func (s *session) Conclude(ctx context.Context, step *gatev1.CallStep) {
	open := s.open
	if s.open = nil; open == nil {
		return
	}
	state, transaction, blockedBy := registryv1.CallState_CALL_STATE_FAILED, "", ""
	var err error
	switch outcome := step.GetOutcome(); {
	case outcome == gatev1.Outcome_OUTCOME_UNKNOWN && open.GetTransaction() != "":
		if open, err = s.recover(ctx, open, step.GetApprovalRequested()); err == nil {
			apply(step, open)
		}
		return
	case outcome == gatev1.Outcome_OUTCOME_UNKNOWN:
		state = registryv1.CallState_CALL_STATE_UNKNOWN
	case outcome == gatev1.Outcome_OUTCOME_OK:
		// The transaction finds the call's rows again.
		state, transaction = registryv1.CallState_CALL_STATE_DONE, open.GetTransaction()
	case outcome == gatev1.Outcome_OUTCOME_BLOCKED && step.GetApprovalRequested():
		blockedBy = step.GetPolicy()
	case outcome == gatev1.Outcome_OUTCOME_BROKEN && step.GetApprovalRequested() &&
		(s.unreachable || s.upstreamDown || status.Code(s.Conversation.Run.Cause) != codes.Unknown):
		// An outage does not use an approval up.
		state = registryv1.CallState_CALL_STATE_APPROVED
	}
	if err = s.move(ctx, open, s.record(step, state, transaction, step.GetResult()), blockedBy); err != nil {
		slog.Warn("a call's outcome could not be stored", "call", s.CallID(step), "error", err)
	}
}
