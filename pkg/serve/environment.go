package serve

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// These methods make a session the live environment of its tool calls.
var (
	_ toolcall.Proxying  = (*session)(nil)
	_ toolcall.Previewer = (*session)(nil)
	_ toolcall.Rehearsal = standIns{}
)

// ErrDeclined is how Confirm says that the person answered no.
var ErrDeclined = errors.New("the person declined")

// standIns keeps a sandbox from reaching outside.
type standIns struct{ *session }

func (standIns) Response(string) *gatev1.CannedResponse { return nil }

// forClient also ends when a client gives up a call that it made itself.
func (s *session) forClient(ctx context.Context) (context.Context, func()) {
	if s.agentName != "" {
		return ctx, func() {}
	}
	joint, cancel := context.WithCancel(s.client.Context)
	stop := context.AfterFunc(ctx, cancel)
	return joint, func() { stop(); cancel() }
}

func (s *session) Database(ctx context.Context) (*pgtext.Conn, func(), error) {
	if s.version.Pool == nil {
		return nil, nil, errors.New("the bundle has no database")
	}
	// A call that is given up while it waits for a session is not made.
	ctx, cancel := s.forClient(ctx)
	defer cancel()
	conn, done, err := s.version.Pool.Take(ctx)
	if s.outage = err != nil; err != nil {
		return nil, nil, err
	}
	s.abandon = func() {
		conn.Close()
		done()
	}
	return conn, func() {
		s.outage, s.abandon = s.outage || conn.Closed(), nil
		done()
	}, nil
}

func (s *session) Variable(name string) string { return s.version.Variable(name) }

func (s *session) CallID(step *gatev1.CallStep) string {
	if step.GetCallId() != "" {
		return step.GetCallId()
	}
	return fmt.Sprintf("%s-%d", s.run.GetId(), step.GetNumber())
}

func (s *session) Proxy(ctx context.Context, tool *bundle.Tool, arguments string) (*mcp.CallToolResult, error) {
	proxied, err := s.version.Upstream(tool)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", outbound.ErrNotSent, err)
	}
	ctx, cancel := s.forClient(ctx)
	defer cancel()
	s.passed, err = proxied.Call(ctx, arguments, s.client.Progress)
	s.outage = errors.Is(err, outbound.ErrNotSent) && proxied.Down()
	return s.passed, err
}

// WantsPreview is false for a client's own user, who may have no right to see the rows that triggers write.
func (s *session) WantsPreview(step *gatev1.CallStep) bool {
	if s.version.Toolbox.CallerApproves(step.GetPolicy()) {
		return s.client.Confirm == nil
	}
	return s.client.NoApprover == ""
}

// Ask stores the call for someone to approve, unless the client's user may and can be asked now.
func (s *session) Ask(ctx context.Context, step *gatev1.CallStep) (_ toolcall.Decision, err error) {
	switch callerMay := s.version.Toolbox.CallerApproves(step.GetPolicy()); {
	case callerMay && s.client.Confirm != nil:
		return s.confirm(ctx, step)
	case !callerMay && s.client.NoApprover != "":
		return toolcall.Refused, toolcall.Unapproved(s.client.NoApprover)
	}
	step.CallId, err = s.save(ctx, s.fill(&registryv1.SaveRunRequest{Call: s.record(step, Pending, "", "")}))
	return toolcall.Pending, err
}

// confirm lets the client's other calls go on while the person thinks. After a yes, the policies see those too.
func (s *session) confirm(ctx context.Context, step *gatev1.CallStep) (toolcall.Decision, error) {
	if s.holdsHistory.Load() {
		if _, err := s.save(ctx, &registryv1.SaveRunRequest{ReleaseHistory: true}); err != nil {
			return toolcall.Refused, err
		}
	}
	switch err := s.client.Confirm(step, s.mask()); {
	case errors.Is(err, ErrDeclined):
		return toolcall.Refused, nil
	case err != nil:
		return toolcall.Refused, toolcall.Unapproved(err.Error())
	}
	if err := s.takeTurn(ctx, step); err != nil {
		return toolcall.Refused, toolcall.Refusal(status.Convert(err).Message())
	}
	return toolcall.Approved, nil
}

// Intend is called again when a transaction is repeated after a conflict.
func (s *session) Intend(ctx context.Context, step *gatev1.CallStep, transaction, result string) (err error) {
	next := s.record(step, Executing, transaction, result)
	if s.open != nil {
		_, err = s.save(ctx, &registryv1.SaveRunRequest{Move: moveOf(s.open, next)})
	} else {
		step.CallId, err = s.save(ctx, s.fill(&registryv1.SaveRunRequest{Call: next}))
	}
	if err == nil {
		s.open = next
	}
	return err
}

// Conclude says how the call's record ends. If that is never stored, the record is looked into.
func (s *session) Conclude(ctx context.Context, step *gatev1.CallStep) {
	open := s.open
	if s.open = nil; open == nil {
		return
	}
	state, transaction, blockedBy := Failed, "", ""
	switch outcome := step.GetOutcome(); {
	case outcome == gatev1.Outcome_OUTCOME_UNKNOWN && open.GetTransaction() != "":
		if next := s.engine.lookInto(ctx, open, s.approved); next != nil {
			s.ending = moveOf(open, next)
			apply(step, next)
		}
		return
	case outcome == gatev1.Outcome_OUTCOME_UNKNOWN:
		state = Unknown
	case outcome == gatev1.Outcome_OUTCOME_OK:
		state, transaction = Done, open.GetTransaction()
	case outcome == gatev1.Outcome_OUTCOME_PENDING && s.approved:
		state = Pending // Its rows are no longer those that were approved.
	case outcome == gatev1.Outcome_OUTCOME_BLOCKED && s.approved:
		blockedBy = step.GetPolicy()
	case outcome == gatev1.Outcome_OUTCOME_BROKEN && s.approved &&
		(s.outage || pgtext.DiskFault(s.talk.Run.Cause) || status.Code(s.talk.Run.Cause) != codes.Unknown):
		// An outage does not use an approval up.
		state = Approved
	}
	s.ending = moveOf(open, s.record(step, state, transaction, step.GetResult()))
	if s.ending.BlockedBy = blockedBy; s.approved && s.passed != nil && (state == Done || s.passed.IsError) {
		s.ending.To.PassedJson = exact.String(s.passed)
	}
	if state == Done && s.client.Wrote != nil {
		s.client.Wrote(s.ending.GetTo().GetCall().GetRows())
	}
}

// record describes a call for the store, with and without its sensitive values.
func (s *session) record(
	step *gatev1.CallStep,
	state registryv1.CallState,
	transaction, result string,
) *registryv1.StoredCall {
	m := s.mask()
	m.LearnCall(step)
	m.Learn(result)
	var rows *gatev1.Written
	var preview, shownPreview *gatev1.Preview
	if state == Done || state == Unknown || transaction != "" {
		rows = s.talk.Run.Written
		m.LearnChanges(rows.GetChanges()...)
	}
	if state != Done && s.talk.Run.Preview != nil {
		preview = s.talk.Run.Preview
		m.LearnChanges(preview.GetRows().GetChanges()...)
		shownPreview = &gatev1.Preview{
			Rows: s.shownOf(step.GetTool(), preview.GetRows(), m), Reason: m.Text(preview.GetReason()),
			Number: preview.GetNumber(),
		}
	}
	return &registryv1.StoredCall{
		Call: &registryv1.Call{
			Id: s.CallID(step), Tool: step.GetTool(), Policy: step.GetPolicy(), State: state,
			ArgumentsJson: m.Text(step.GetArguments()), Result: m.Text(result),
			Rows: s.shownOf(step.GetTool(), rows, m), Preview: shownPreview,
		},
		Rows: rows, Preview: preview, Hidden: m.ValuesIn(rows.GetChanges()),
		ArgumentsJson: step.GetArguments(), Result: result, Transaction: transaction, Serving: s.version.Serving,
		Sensitive: step.GetSensitive(), History: s.history,
		CallerApproves: step.GetApprovalRequested() && s.version.Toolbox.CallerApproves(step.GetPolicy()),
	}
}

func moveOf(from, to *registryv1.StoredCall) *registryv1.CallMove {
	return &registryv1.CallMove{From: from.GetCall().GetState(), FromTransaction: from.GetTransaction(), To: to}
}
