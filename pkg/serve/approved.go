package serve

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Resume carries out an approved call, or looks into one that was cut off. It holds the call's run first, so
// a call that is still being worked on is left alone. The step is nil if no call was made.
func (e *Engine) Resume(ctx context.Context, id string, client Client) (result Result, err error) {
	response, err := e.Store.GetCalls(ctx, &registryv1.GetCallsRequest{CallIds: []string{id}})
	if err != nil || len(response.GetCalls()) == 0 {
		return result, err
	}
	call := response.GetCalls()[0].GetCall()
	if call.GetState() != Approved && call.GetState() != Executing {
		return result, nil
	}
	opened, err := e.Store.OpenRun(ctx, &registryv1.OpenRunRequest{RunId: call.GetRunId(), Wait: call.GetState() == Approved})
	if err != nil {
		return result, err
	}
	err = e.hold(opened, client, func(ctx context.Context, s *session) (_ string, err error) {
		result.Step, err = s.carryOut(ctx, id)
		result.Passed = s.passed
		return "", err
	})
	return result, err
}

// carryOut runs an approved call under the policies of the version that is live now.
func (s *session) carryOut(ctx context.Context, id string) (*gatev1.CallStep, error) {
	records, err := s.calls(ctx, []string{id})
	stored := records[id]
	if err != nil || stored.GetCall().GetState() != Approved {
		return nil, err
	}
	call, run := stored.GetCall(), s.talk.Run
	step := &gatev1.CallStep{
		CallId: id, Tool: call.GetTool(), Arguments: stored.GetArgumentsJson(), Policy: call.GetPolicy(),
		ApprovalRequested: true,
	}
	s.open, s.approved, s.history = stored, true, stored.GetHistory()
	run.Preview = stored.GetPreview()
	began := time.Now()
	if refusal := s.whyStale(ctx, stored); refusal != "" {
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_ERROR, refusal
		s.Conclude(ctx, step)
	} else {
		run.Calls = slices.DeleteFunc(run.Calls, func(earlier *gatev1.CallStep) bool { return earlier.GetCallId() == id })
		if err := s.takeTurn(ctx, step); err != nil {
			return nil, err
		}
		run.CallApproved(ctx, step)
	}
	if s.client.Observe != nil {
		made := &gatev1.Step{LatencyMicros: time.Since(began).Microseconds(), Kind: &gatev1.Step_Call{Call: step}}
		s.client.Observe(made, s.mask)
	}
	return step, nil
}

// whyStale says why an approval no longer holds, or returns "".
func (s *session) whyStale(ctx context.Context, stored *registryv1.StoredCall) string {
	call := stored.GetCall()
	switch _, err := s.engine.Open(ctx, stored.GetServing()); {
	case errors.Is(err, ErrElsewhere):
		return "It was not carried out, because " + err.Error() + "."
	case s.run.GetSandbox() != s.version.Sandbox:
		return "The agent has moved between a sandbox and a live database since this was asked for."
	case time.Since(call.GetExpiresAt().AsTime()) > time.Hour:
		return "It could not be carried out before its approval expired."
	case stored.GetCallerApproves() && !s.version.Toolbox.CallerApproves(call.GetPolicy()):
		return "The policy has changed since this was asked for, and now needs someone else's approval."
	}
	return ""
}
