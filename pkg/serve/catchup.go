package serve

import (
	"cmp"
	"context"
	"errors"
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

// ErrElsewhere is how Open says that a call was made on a live system other than the present one.
var ErrElsewhere = errors.New("it was asked for on a server with another database or other variables")

func unfinished(step *gatev1.CallStep) bool {
	outcome := step.GetOutcome()
	return outcome == gatev1.Outcome_OUTCOME_UNSPECIFIED || outcome == gatev1.Outcome_OUTCOME_PENDING ||
		outcome == gatev1.Outcome_OUTCOME_UNKNOWN
}

// catchUp brings a run up to date with what became of its calls, and mends a turn that was cut off,
// so that the model is told the truth and does not do anything again.
func (s *session) catchUp(ctx context.Context) error {
	steps, err := s.upToDate(ctx, s.talk.Trace)
	if err == nil {
		s.talk.Run.Calls = s.answerCalls(steps)
	}
	return err
}

// upToDate returns the calls of a trace, each with its present outcome.
func (s *session) upToDate(ctx context.Context, trace []*gatev1.Step) ([]*gatev1.CallStep, error) {
	var steps []*gatev1.CallStep
	var ids []string
	for _, step := range trace {
		if call := step.GetCall(); call != nil {
			if steps = append(steps, call); unfinished(call) && call.GetCallId() != "" {
				ids = append(ids, call.GetCallId())
			}
		}
	}
	records, err := s.calls(ctx, ids)
	if err != nil {
		return nil, err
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
	return steps, nil
}

// calls reads records. One of this run's that is still executing was cut off, since the run is held.
func (s *session) calls(ctx context.Context, ids []string) (map[string]*registryv1.StoredCall, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	response, err := s.engine.Store.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: ids})
	records := map[string]*registryv1.StoredCall{}
	for _, stored := range response.GetCalls() {
		call := stored.GetCall()
		records[call.GetId()] = stored
		if call.GetState() != Executing || call.GetRunId() != s.run.GetId() {
			continue
		}
		if next := s.engine.lookInto(ctx, stored, call.GetExpiresAt() != nil); next != nil {
			if _, err := s.save(ctx, &registryv1.SaveRunRequest{Move: moveOf(stored, next)}); err == nil {
				records[call.GetId()] = next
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
	case Pending, Approved:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_PENDING, toolcall.PendingMessage
	case Executing, Unknown:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_UNKNOWN, toolcall.UnknownMessage
	case Done:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_OK, stored.GetResult()
	case Failed:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_ERROR, stored.GetResult()
	case Denied:
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_REFUSED, toolcall.RefusedMessage
	case Expired:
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
	for _, message := range s.talk.Messages {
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
				steps, s.talk.Trace = append(steps, step),
					append(s.talk.Trace, &gatev1.Step{Turn: s.talk.Turn, Kind: &gatev1.Step_Call{Call: step}})
			}
			messages, n = append(messages, agent.Answer(call, steps[n])), n+1
		}
	}
	s.talk.Messages = messages
	return steps
}

// lookInto finds out what became of a call that was cut off, or returns nil if that must wait. An approved
// call that did not commit is due again; nothing else is ever repeated.
func (e *Engine) lookInto(ctx context.Context, stored *registryv1.StoredCall, approved bool) *registryv1.StoredCall {
	fate := toolcall.Unknowable
	if stored.GetTransaction() != "" {
		var err error
		if fate, err = e.fate(ctx, stored); err != nil || fate == toolcall.InProgress {
			return nil
		}
	}
	return afterFate(stored, fate, approved)
}

func afterFate(stored *registryv1.StoredCall, fate toolcall.Fate, approved bool) *registryv1.StoredCall {
	next := proto.CloneOf(stored)
	if fate == toolcall.Aborted {
		next.Rows, next.Call.Rows = nil, nil
	}
	switch {
	case fate == toolcall.Committed:
		next.Call.State, next.Preview, next.Call.Preview = Done, nil, nil
	case fate == toolcall.Aborted && approved:
		next.Call.State, next.Result = Approved, ""
	case fate == toolcall.Aborted:
		next.Call.State, next.Result = Failed,
			"The call was cut off before it took effect. Nothing was changed."
	default:
		next.Call.State, next.Result = Unknown,
			"The call was cut off, and whether it took effect cannot be told."
	}
	if next.Transaction = ""; fate != toolcall.Committed {
		next.Call.Result = next.GetResult()
	}
	return next
}

// fate asks the database that the call ran on, and waits a little for a transaction that is still ending.
func (e *Engine) fate(ctx context.Context, stored *registryv1.StoredCall) (toolcall.Fate, error) {
	v, err := e.Open(ctx, stored.GetServing())
	if errors.Is(err, ErrElsewhere) || err == nil && v.Pool == nil {
		return toolcall.Unknowable, nil
	}
	if err != nil {
		return toolcall.Unknowable, err
	}
	fate := toolcall.InProgress
	for try := 0; try < fateTries && (fate == toolcall.InProgress || err != nil) && ctx.Err() == nil; try++ {
		time.Sleep(time.Duration(min(try, 1)) * fatePause)
		conn, done, connectErr := v.Pool.TakeApart(ctx)
		if err = connectErr; err == nil {
			fate, err = toolcall.FateOf(ctx, conn, stored.GetTransaction())
			done()
		}
	}
	return fate, err
}
