package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const (
	fateTries = 50
	fatePause = 100 * time.Millisecond
	notMade   = "The conversation was cut off, and this call was not carried out."
)

func unfinished(step *gatev1.CallStep) bool {
	outcome := step.GetOutcome()
	return outcome == gatev1.Outcome_OUTCOME_UNSPECIFIED || outcome == gatev1.Outcome_OUTCOME_PENDING ||
		outcome == gatev1.Outcome_OUTCOME_UNKNOWN
}

// catchUp brings a run up to date with what became of its calls, and mends a turn that was cut off,
// so that the model is told the truth and does not do anything again.
func (s *session) catchUp(ctx context.Context) error {
	var steps []*gatev1.CallStep
	var ids []string
	for _, step := range slices.Concat(s.earlier, s.Trace) {
		if call := step.GetCall(); call != nil {
			if steps = append(steps, call); unfinished(call) && call.GetCallId() != "" {
				ids = append(ids, call.GetCallId())
			}
		}
	}
	records, err := s.calls(ctx, ids)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, step := range steps {
		if unfinished(step) {
			apply(step, records[step.GetCallId()])
			if seen[step.GetCallId()] && step.GetOutcome() == gatev1.Outcome_OUTCOME_OK {
				step.Outcome, step.Result = gatev1.Outcome_OUTCOME_REFUSED,
					"This repeated an earlier request, which has been carried out once."
			}
		}
		seen[step.GetCallId()] = true
	}
	s.Conversation.Run.Inherited, s.Conversation.Run.Calls = steps[:len(s.earlier)], s.answerCalls(steps[len(s.earlier):])
	return nil
}

// calls reads records. One of this run's that is still executing was cut off, since the run is held.
func (s *session) calls(ctx context.Context, ids []string) (map[string]*registryv1.StoredCall, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	response, err := s.Records.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: ids})
	records := map[string]*registryv1.StoredCall{}
	for _, stored := range response.GetCalls() {
		call := stored.GetCall()
		if records[call.GetId()] = stored; call.GetState() == registryv1.CallState_CALL_STATE_EXECUTING &&
			call.GetRunId() == s.run.GetId() {
			if recovered, err := s.recover(ctx, stored, call.GetExpiresAt() != nil); err == nil {
				records[call.GetId()] = recovered
			}
		}
	}
	return records, err
}

// apply makes a step say what its record does. A step that has none was never carried out.
func apply(step *gatev1.CallStep, stored *registryv1.StoredCall) {
	call := stored.GetCall()
	step.ApprovalRequested = step.GetApprovalRequested() || call.GetExpiresAt() != nil
	step.Sensitive = cmp.Or(stored.GetSensitive(), step.GetSensitive())
	switch state := call.GetState(); state {
	case registryv1.CallState_CALL_STATE_PENDING, registryv1.CallState_CALL_STATE_APPROVED:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_PENDING, toolcall.PendingMessage
	case registryv1.CallState_CALL_STATE_EXECUTING, registryv1.CallState_CALL_STATE_UNKNOWN:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_UNKNOWN, toolcall.UnknownMessage
	case registryv1.CallState_CALL_STATE_DONE:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_OK, stored.GetResult()
	case registryv1.CallState_CALL_STATE_FAILED:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_ERROR, stored.GetResult()
	case registryv1.CallState_CALL_STATE_DENIED:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_REFUSED, toolcall.RefusedMessage
	case registryv1.CallState_CALL_STATE_EXPIRED:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_REFUSED,
			"Nobody approved this call in time. It was not carried out."
	default:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_ERROR, notMade
	}
}

// answerCalls gives each call that the model made its present outcome, and returns a step for each.
// Calls are made in order, so the nth answer belongs to the nth step.
func (s *session) answerCalls(steps []*gatev1.CallStep) []*gatev1.CallStep {
	var messages []*modelv1.Message
	n := 0
	for _, message := range s.Messages {
		if message.GetRole() == modelv1.Role_ROLE_TOOL {
			continue
		}
		messages = append(messages, message)
		for _, call := range message.GetCalls() {
			if n == len(steps) {
				step := &gatev1.CallStep{
					Number:    int32(n + 1),
					Tool:      call.GetTool(),
					Arguments: call.GetArguments(),
					Outcome:   gatev1.Outcome_OUTCOME_ERROR,
					Result:    notMade,
				}
				steps, s.Trace = append(steps, step),
					append(s.Trace, &gatev1.Step{Turn: s.Turn, Kind: &gatev1.Step_Call{Call: step}})
			}
			messages, n = append(messages, agent.Answer(call, steps[n])), n+1
		}
	}
	s.Messages = messages
	return steps
}

// recover finds out what became of a call that was cut off, and stores it. An approved call that
// did not commit is due again; nothing else is ever repeated.
func (s *session) recover(ctx context.Context, stored *registryv1.StoredCall, approved bool) (*registryv1.StoredCall, error) {
	fate := toolcall.Unknowable
	if stored.GetTransaction() != "" {
		var err error
		if fate, err = s.fate(ctx, stored); err != nil || fate == toolcall.InProgress {
			return stored, err
		}
	}
	next := proto.CloneOf(stored)
	switch {
	case fate == toolcall.Committed:
		next.Call.State = registryv1.CallState_CALL_STATE_DONE
	case fate == toolcall.Aborted && approved:
		next.Call.State, next.Result = registryv1.CallState_CALL_STATE_APPROVED, ""
	case fate == toolcall.Aborted:
		next.Call.State, next.Result = registryv1.CallState_CALL_STATE_FAILED,
			"The call was cut off before it took effect. Nothing was changed."
	default:
		next.Call.State, next.Result = registryv1.CallState_CALL_STATE_UNKNOWN,
			"The call was cut off, and whether it took effect cannot be told."
	}
	if next.Transaction = ""; fate != toolcall.Committed {
		next.Call.Result = next.GetResult()
	}
	return next, s.move(ctx, stored, next, "")
}

// fate asks the database that the call ran on, and waits a little for a transaction that is still ending.
func (s *session) fate(ctx context.Context, stored *registryv1.StoredCall) (toolcall.Fate, error) {
	v, err := s.Runner.open(ctx, stored.GetServing())
	if err != nil {
		return toolcall.Unknowable, err
	}
	fate := toolcall.InProgress
	for try := 0; try < fateTries && (fate == toolcall.InProgress || err != nil) && ctx.Err() == nil; try++ {
		time.Sleep(time.Duration(min(try, 1)) * fatePause)
		conn, done, connectErr := v.database.Take(ctx)
		if err = connectErr; err == nil {
			fate, err = toolcall.FateOf(ctx, conn, stored.GetTransaction())
			done()
		}
	}
	return fate, err
}
