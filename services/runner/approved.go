package runner

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	holdTries = 100
	holdPause = 50 * time.Millisecond
)

// onCallDue carries out an approved call, or looks into one that was cut off. The run is held first, so
// a call whose own runner is alive is left to it. What cannot be done now, the sweeper brings back.
func (r *Runner) onCallDue(ctx context.Context, event *gatev1.CallDue, _ bus.Delivery) error {
	for range holdTries {
		response, err := r.Records.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: []string{event.GetCallId()}})
		if err != nil || len(response.GetCalls()) == 0 {
			return err
		}
		call := response.GetCalls()[0].GetCall()
		if call.GetState() != registryv1.CallState_CALL_STATE_APPROVED &&
			call.GetState() != registryv1.CallState_CALL_STATE_EXECUTING {
			return nil
		}
		opened, err := r.Records.OpenRun(ctx, &registryv1.OpenRunRequest{RunId: call.GetRunId()})
		if status.Code(err) == codes.Aborted {
			time.Sleep(holdPause)
			continue
		}
		if err != nil {
			return err
		}
		return r.hold(opened, func(ctx context.Context, s *session) (string, error) { return "", s.carryOut(ctx, call.GetId()) })
	}
	return nil
}

// carryOut runs an approved call under the policies of the version that is live now.
func (s *session) carryOut(ctx context.Context, id string) error {
	records, err := s.calls(ctx, []string{id})
	stored := records[id]
	if err != nil || stored.GetCall().GetState() != registryv1.CallState_CALL_STATE_APPROVED {
		return err
	}
	call, run := stored.GetCall(), s.Conversation.Run
	step := &gatev1.CallStep{
		CallId:            id,
		Tool:              call.GetTool(),
		Arguments:         stored.GetArgumentsJson(),
		Policy:            call.GetPolicy(),
		ApprovalRequested: true,
	}
	refusal := ""
	switch {
	case s.run.GetSandbox() != s.version.database.sandbox:
		refusal = "The agent has moved between a sandbox and a live database since this was asked for."
	case time.Since(call.GetExpiresAt().AsTime()) > time.Hour:
		refusal = "It could not be carried out before its approval expired."
	}
	if refusal != "" {
		return s.move(ctx, stored, s.record(step, registryv1.CallState_CALL_STATE_FAILED, "", refusal), "")
	}
	run.Calls = slices.DeleteFunc(run.Calls, func(earlier *gatev1.CallStep) bool { return earlier.GetCallId() == id })
	s.open = stored
	run.CallApproved(ctx, step)
	return nil
}
