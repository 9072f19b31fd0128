package serve

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// A Store has what the engine must remember. Its methods are those of the registry's RecordService, and
// mean the same. What one has returned from is durable. Package servetest checks an implementation.
type Store interface {
	OpenRun(context.Context, *registryv1.OpenRunRequest, ...grpc.CallOption) (*registryv1.OpenRunResponse, error)
	SaveRun(context.Context, *registryv1.SaveRunRequest, ...grpc.CallOption) (*registryv1.SaveRunResponse, error)
	GetCalls(context.Context, *registryv1.GetCallsRequest, ...grpc.CallOption) (*registryv1.GetCallsResponse, error)
	SaveUndos(context.Context, *registryv1.SaveUndosRequest, ...grpc.CallOption) (*registryv1.SaveUndosResponse, error)
	HoldHistory(
		context.Context, *registryv1.HoldHistoryRequest, ...grpc.CallOption,
	) (*registryv1.HoldHistoryResponse, error)
}

// The states of a call's record.
const (
	Pending   = registryv1.CallState_CALL_STATE_PENDING
	Approved  = registryv1.CallState_CALL_STATE_APPROVED
	Executing = registryv1.CallState_CALL_STATE_EXECUTING
	Done      = registryv1.CallState_CALL_STATE_DONE
	Failed    = registryv1.CallState_CALL_STATE_FAILED
	Denied    = registryv1.CallState_CALL_STATE_DENIED
	Expired   = registryv1.CallState_CALL_STATE_EXPIRED
	Unknown   = registryv1.CallState_CALL_STATE_UNKNOWN
)

// What follows are the rules that every store applies within its own transactions.

const (
	// HoldTime is how long a run or a history stays with a holder that has gone quiet.
	HoldTime = 15 * time.Second
	// LargestRun limits a conversation, and a history that a policy reads, in bytes.
	LargestRun = 4 << 20
	// CallOverhead is what a call adds to a history besides its arguments and result.
	CallOverhead = 256
)

// The errors about holds.
var (
	ErrHeld     = status.Error(codes.Aborted, "the conversation is busy with another message")
	ErrHoldLost = status.Error(codes.Aborted, "the run has passed to another holder")
)

// Settled has the result of a call whose outcome a person has found out.
var Settled = map[registryv1.CallState]string{
	Done:   `{"status":"A person has confirmed that the call took effect."}`,
	Failed: "A person has confirmed that the call did not take effect.",
}

// CheckMove returns an error unless a record is as a move expects it.
func CheckMove(move *registryv1.CallMove, state registryv1.CallState, transaction string) error {
	if state != move.GetFrom() || transaction != move.GetFromTransaction() {
		return status.Errorf(codes.FailedPrecondition, "call %s has moved on", move.GetTo().GetCall().GetId())
	}
	return nil
}

// CheckPreview refuses an approval of other rows than the call now has. Seen is 0 if the approver does not say.
func CheckPreview(call *registryv1.Call, seen int32) error {
	if seen != 0 && seen != call.GetPreview().GetNumber() {
		return status.Errorf(codes.FailedPrecondition,
			"call %s would now change other rows than those that you saw; look at it again", call.GetId())
	}
	return nil
}

// RefuseRepeat keeps a call from going ahead while an equal one may or may not have taken effect. Equal
// calls have the same project, caller, tool and arguments, and are not finished.
func RefuseRepeat(equal []*registryv1.StoredCall, id string) error {
	for _, other := range equal {
		switch call := other.GetCall(); {
		case call.GetId() == id:
		case call.GetState() == Unknown:
			return status.Errorf(codes.AlreadyExists, "The same call was made before, and whether it took effect is "+
				"unknown. It is refused until a person settles call %s.", call.GetId())
		case call.GetState() == Executing && other.GetTransaction() == "":
			return status.Errorf(codes.AlreadyExists, "The same call is already under way, as call %s.", call.GetId())
		}
	}
	return nil
}

// Join finds the equal request that a run's request repeats, or returns "". It must be the same person's:
// from the same token, and for the same caller or in the same run.
func Join(equal []*registryv1.StoredCall, run *registryv1.Run) string {
	for _, other := range equal {
		call := other.GetCall()
		asked := call.GetExpiresAt() != nil && call.GetState() != Expired
		samePerson := slices.Contains(call.GetRequestedBy(), run.GetStartedBy()) &&
			(hasCaller(run.GetCallerJson()) || call.GetRunId() == run.GetId())
		if asked && samePerson && call.GetAgent() == run.GetAgent() {
			return call.GetId()
		}
	}
	return ""
}

// NameCall gives a record's id to the step that is under way, which is the one that made the call.
func NameCall(request *registryv1.SaveRunRequest, id string) {
	for _, trace := range [][]*gatev1.Step{request.GetState().GetTrace(), request.GetMaskedTrace()} {
		if last := len(trace) - 1; last >= 0 && trace[last].GetCall() != nil {
			trace[last].GetCall().CallId = id
		}
	}
}

// CallsIn returns the steps of a run that are calls.
func CallsIn(state *registryv1.RunState) []*gatev1.Step {
	return slices.DeleteFunc(slices.Clone(state.GetTrace()), func(step *gatev1.Step) bool { return step.GetCall() == nil })
}

// SizeOf is what a trace's calls add to a history.
func SizeOf(trace []*gatev1.Step) (size int) {
	for _, step := range trace {
		if call := step.GetCall(); call != nil {
			size += CallOverhead + len(call.GetArguments()) + len(call.GetResult())
		}
	}
	return size
}

// StateName spells a state for users.
func StateName(state registryv1.CallState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "CALL_STATE_"))
}
