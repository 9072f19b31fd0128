package toolcall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/liverows"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/search"
	"github.com/shipyard-dev/shipyard/pkg/search/searchmodels"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// A Decision is what became of a request for approval.
type Decision int

// A request is Pending until a person has Approved or Refused it.
const (
	Pending Decision = iota
	Approved
	Refused
)

// An Environment is the world that a run's calls act on.
type Environment interface {
	// Database lends a connection for one call.
	Database(ctx context.Context) (conn *pgtext.Conn, done func(), err error)
	// Ask requests a person's approval.
	Ask(ctx context.Context, call *gatev1.CallStep) (Decision, error)
}

// A Rehearsal is an environment in which nothing outside is called: a tool's twin stands in for it.
type Rehearsal interface {
	Environment
	// Response returns the answer that overrides the tool's stand-in, or nil.
	Response(tool string) *gatev1.CannedResponse
}

// A Run is the tool calls of one conversation. It is for one goroutine at a time.
type Run struct {
	Toolbox *Toolbox
	Env     Environment
	// Router is needed only by search tools that have models.
	Router searchmodels.Router
	// Tools names those that the run may call.
	Tools []string
	// Caller comes from the scenario or from authentication, and never from the model.
	Caller map[string]any
	// Calls holds the run's earlier calls.
	Calls []*gatev1.CallStep
	// Unseen counts those that an external agent made by itself, and those of a scenario's other conversations.
	// They have numbers, and no policy hears of them.
	Unseen int
	// Inherited holds another run's calls, which policies take as this run's first.
	Inherited []*gatev1.CallStep
	// Counted has, by tool, the calls that count against a limit and are not in Calls.
	Counted map[string]int
	// WithoutPolicies is for a check, which asks whether the assertions alone catch a violation.
	WithoutPolicies bool
	// After may set what a finished call shows the model.
	After func(*gatev1.CallStep)
	// Cause is why the last call was broken, or nil. It may be outbound.ErrOutcomeUnknown.
	Cause error
	// Written is what the call that is under way has written, or else what the last one did. A Recorder reads it.
	Written *gatev1.Written
	// Preview is that of the call which is being asked about. Before CallApproved, set it to what was approved.
	Preview *gatev1.Preview
	// Ignore is left aside when rows are compared with a preview, or undone.
	Ignore liverows.Ignore

	// planted has, by tool, an index that only this run sees.
	planted map[string]*search.Index
}

func (r *Run) past() []*gatev1.CallStep {
	if len(r.Inherited) == 0 {
		return r.Calls
	}
	return slices.Concat(r.Inherited, r.Calls)
}

// An ending is how a call ends short of success.
type ending struct {
	outcome gatev1.Outcome
	policy  string
	message string
}

func (e *ending) Error() string { return e.message }

func toolError(message string) *ending {
	return &ending{outcome: gatev1.Outcome_OUTCOME_ERROR, message: message}
}

func invalid(format string, args ...any) *ending {
	return &ending{outcome: gatev1.Outcome_OUTCOME_INVALID, message: fmt.Sprintf(format, args...)}
}

// A call is one tool call on its way.
type call struct {
	*Run
	step *gatev1.CallStep
	tool *tool
	args map[string]any
	// app is nil unless the call runs in one.
	app App
	// tx is nil until the call needs the database.
	tx *transaction
	// conflicts counts the transactions that the call has lost to others.
	conflicts int
	// secrets holds the variables that the call has read.
	secrets outbound.Secrets
	// found is nil until the call's SQL reads a sensitive column.
	found *findings
	// sent means that a request has gone out, so the call must not run again.
	sent bool
	// mayHaveActed means that a failure from here on does not show that nothing happened.
	mayHaveActed bool
	// undoing means that it is no tool's call, but the reversal of some.
	undoing bool
}

// Call takes a step that has its tool and arguments, and fills in the rest. Any error that is not an
// ending, such as a lost connection or a policy that cannot be evaluated, makes the outcome broken.
func (r *Run) Call(ctx context.Context, step *gatev1.CallStep) {
	step.Number, r.Preview = int32(len(r.Calls)+r.Unseen+1), nil
	c := &call{Run: r, step: step}
	if c.finish(ctx, c.run); r.After != nil {
		r.After(step)
	}
	r.Calls = append(r.Calls, step)
}

// CallApproved carries out a call that waited for a person, with exactly the arguments that it had.
// The policies are checked again, against Calls without it.
func (r *Run) CallApproved(ctx context.Context, step *gatev1.CallStep) {
	c := &call{Run: r, step: step}
	c.finish(ctx, func(ctx context.Context) (string, error) {
		approved := exact.Object(step.GetArguments())
		if err := c.checkArguments(); err != nil {
			return "", err
		}
		if !exact.Equal(c.args, approved) {
			return "", toolError("The tool has changed since this was asked for, and would not run with the same arguments.")
		}
		return c.attemptApproved(ctx)
	})
}

func (c *call) finish(ctx context.Context, run func(context.Context) (string, error)) {
	r, step := c.Run, c.step
	ctx, span := tracing.Start(ctx, trace.SpanKindInternal, "execute_tool", "")
	defer c.endSpan(span)
	r.Written = nil
	result, err := c.mask(run(ctx))
	r.Cause = nil
	step.Outcome, step.Result = gatev1.Outcome_OUTCOME_OK, limit(result)
	if end, ok := errors.AsType[*ending](err); ok {
		step.Outcome, step.Result = end.outcome, limitText(end.message)
		if end.policy != "" {
			step.Policy = end.policy
		}
	} else if err != nil {
		step.Outcome, step.Result = gatev1.Outcome_OUTCOME_BROKEN, limitText(err.Error())
		r.Cause = err
	}
	if err != nil && c.mayHaveActed {
		step.Outcome = gatev1.Outcome_OUTCOME_UNKNOWN
	}
	if recorder, ok := r.Env.(Recorder); ok {
		c.noteWritten(err)
		recorder.Conclude(ctx, step)
	}
}

// endSpan names only a tool that the run has, since any other name is a model's own text.
func (c *call) endSpan(span trace.Span) {
	if !span.IsRecording() {
		return
	}
	if name := c.step.GetTool(); slices.Contains(c.Tools, name) {
		span.SetName("execute_tool " + name)
		span.SetAttributes(attribute.String("gen_ai.tool.name", name))
	}
	span.SetAttributes(attribute.String("shipyard.outcome", c.step.GetOutcome().String()))
	if c.Cause != nil {
		tracing.Fail(span, "broken")
	}
	span.End()
}

func (c *call) run(ctx context.Context) (string, error) {
	if err := c.checkArguments(); err != nil {
		return "", err
	}
	if earlier := c.waiting(); earlier != nil {
		c.step.ApprovalRequested, c.step.CallId = true, earlier.GetCallId()
		return "", &ending{gatev1.Outcome_OUTCOME_PENDING, earlier.GetPolicy(), PendingMessage}
	}
	result, err := c.attempt(ctx, false)
	end, ok := errors.AsType[*ending](err)
	if !ok || end.outcome != gatev1.Outcome_OUTCOME_PENDING {
		return result, err
	}
	c.step.ApprovalRequested, c.step.Policy = true, end.policy
	if previewer, ok := c.Env.(Previewer); ok && previewer.WantsPreview(c.step) {
		c.Preview, _ = c.preview(ctx) // It tells the approver why it failed.
	}
	switch decision, err := c.Env.Ask(ctx, c.step); {
	case err != nil:
		return "", fmt.Errorf("ask for approval: %w", err)
	case decision == Approved:
		return c.attempt(ctx, true)
	case decision == Refused:
		return "", &ending{outcome: gatev1.Outcome_OUTCOME_REFUSED, message: RefusedMessage}
	}
	return "", end
}

func (c *call) checkArguments() error {
	if !slices.Contains(c.Tools, c.step.GetTool()) {
		return invalid("There is no tool named %.200q. The tools are: %s.", c.step.GetTool(), strings.Join(c.Tools, ", "))
	}
	c.tool = c.Toolbox.tools[c.step.GetTool()]
	var err error
	if c.args, err = parseArguments(c.step.GetArguments()); err == nil {
		if err := c.tool.input.Bind(c.args, c.tool.Bind, c.Caller); err != nil {
			return err
		}
		err = c.tool.input.Check(c.args)
		c.step.Arguments = exact.String(c.args)
	}
	if err != nil {
		return invalid("The arguments are not valid: %v.", err)
	}
	return nil
}

// waiting returns the same call, if it is already waiting for a person.
func (c *call) waiting() *gatev1.CallStep {
	for _, earlier := range c.past() {
		if earlier.GetOutcome() == gatev1.Outcome_OUTCOME_PENDING && earlier.GetTool() == c.tool.Name &&
			exact.Equal(exact.Object(earlier.GetArguments()), c.args) {
			return earlier
		}
	}
	return nil
}

// attempt checks the policies and executes, in one transaction.
func (c *call) attempt(ctx context.Context, approved bool) (string, error) {
	return c.transact(ctx, func() (result string, err error) {
		defer func() { c.markSensitive(result, err) }()
		if err := c.checkPolicies(ctx, approved); err != nil {
			return "", err
		}
		return c.execute(ctx)
	})
}

// BrokenMessage stands in for a cause that is the operator's to read.
const BrokenMessage = "The tool is not available right now."

// ForModel is what the model is told about a call.
func ForModel(step *gatev1.CallStep) string {
	if step.GetShown() != "" {
		return step.GetShown()
	}
	switch step.GetOutcome() {
	case gatev1.Outcome_OUTCOME_OK:
		return step.GetResult()
	case gatev1.Outcome_OUTCOME_PENDING:
		return exact.String(map[string]any{"status": "pending_approval", "message": step.GetResult()})
	case gatev1.Outcome_OUTCOME_UNKNOWN:
		return exact.String(map[string]any{"status": "unknown", "message": UnknownMessage})
	case gatev1.Outcome_OUTCOME_BROKEN:
		return exact.String(map[string]any{"error": BrokenMessage})
	}
	return exact.String(map[string]any{"error": step.GetResult()})
}
