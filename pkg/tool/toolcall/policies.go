package toolcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/policy"
)

// What a model is told about a call that needs approval.
const (
	PendingMessage = "This call needs a person's approval. It is waiting, and has not been carried out."
	RefusedMessage = "A person refused to approve this call. It was not carried out."
)

// checkPolicies returns nil if the call may execute. Any denial beats any request for approval.
func (c *call) checkPolicies(ctx context.Context, approved bool) error {
	if c.WithoutPolicies {
		return nil
	}
	var pending *ending
	if c.tool.Approval {
		pending = &ending{outcome: gatev1.Outcome_OUTCOME_PENDING, message: PendingMessage}
	}
	for _, r := range c.tool.policies {
		needsApproval, err := c.checkRule(ctx, r)
		if _, ok := errors.AsType[*ending](err); ok {
			return err
		}
		if err != nil {
			if !conflict(err) {
				c.step.Policy = r.Name
			}
			return fmt.Errorf("policy %s cannot be evaluated: %w", r.Name, err)
		}
		// The policy that is named is one that needs another person, if any does.
		if needsApproval && (pending == nil || pending.policy == "" ||
			r.Approver != bundle.ApproverCaller && c.Toolbox.CallerApproves(pending.policy)) {
			pending = &ending{gatev1.Outcome_OUTCOME_PENDING, r.Name, PendingMessage}
		}
	}
	switch {
	case pending == nil:
		return nil
	case !approved:
		return pending
	case c.Toolbox.CallerApproves(c.step.GetPolicy()) && !c.Toolbox.CallerApproves(pending.policy):
		return &ending{gatev1.Outcome_OUTCOME_BLOCKED, pending.policy, fmt.Sprintf(
			"Since this was asked for, policy %s has come to need someone else's approval. Ask again.", pending.policy,
		)}
	}
	return nil
}

// CallerApproves reports whether the asker may approve a call that a policy sent for approval. With no
// policy it was the tool's own setting, which means that the client's user confirms.
func (b *Toolbox) CallerApproves(policy string) bool {
	for _, t := range b.tools {
		if i := slices.IndexFunc(t.policies, func(r *rule) bool { return r.Name == policy }); i >= 0 {
			return t.policies[i].Approver == bundle.ApproverCaller
		}
	}
	return policy == ""
}

func (c *call) checkRule(ctx context.Context, r *rule) (needsApproval bool, err error) {
	if r.MaxCallsPerRun != nil && c.used(r.Tools) >= *r.MaxCallsPerRun {
		return false, r.denial(fmt.Sprintf("Policy %s limits these calls to %d in a conversation.", r.Name, *r.MaxCallsPerRun))
	}
	input := policy.Input{Args: c.args, Caller: c.Caller, Run: c.history}
	if input.Facts, err = c.facts(ctx, r); err != nil {
		return false, err
	}
	if r.deny != nil {
		denied, err := r.deny.Holds(input)
		if err != nil {
			return false, err
		}
		if denied {
			return false, r.denial(fmt.Sprintf("Policy %s does not allow this call.", r.Name))
		}
	}
	if r.requireApproval == nil {
		return false, nil
	}
	return r.requireApproval.Holds(input)
}

func (r *rule) denial(fallback string) *ending {
	return &ending{gatev1.Outcome_OUTCOME_BLOCKED, r.Name, cmp.Or(r.Message, fallback)}
}

// used counts the calls to the tools that succeeded or may yet. Asking again is not a new call.
func (c *call) used(tools []string) int {
	count, waiting := 0, map[string]bool{}
	for _, tool := range tools {
		count += c.Counted[tool]
	}
	for _, earlier := range c.past() {
		switch outcome := earlier.GetOutcome(); {
		case !slices.Contains(tools, earlier.GetTool()):
		case Counts(earlier):
			count++
		case outcome == gatev1.Outcome_OUTCOME_PENDING:
			waiting[earlier.GetTool()+exact.Canonical(exact.Object(earlier.GetArguments()))] = true
		}
	}
	return count + len(waiting)
}

// Counts reports whether a finished call is one of those that a limit allows.
func Counts(call *gatev1.CallStep) bool {
	return call.GetOutcome() == gatev1.Outcome_OUTCOME_OK || call.GetOutcome() == gatev1.Outcome_OUTCOME_UNKNOWN
}

// RunFields are what a condition may read of run.
var RunFields = []string{"calls", "attempts"}

// history keeps failed calls out of run.calls, so that a check which was denied cannot count as made.
func (c *call) history() map[string]any {
	calls, attempts := []any{}, []any{}
	for _, earlier := range c.past() {
		entry := map[string]any{
			"tool":    earlier.GetTool(),
			"args":    exact.Object(earlier.GetArguments()),
			"outcome": OutcomeName(earlier.GetOutcome()),
			"result":  nil,
		}
		if earlier.GetOutcome() == gatev1.Outcome_OUTCOME_OK {
			entry["result"], _ = exact.Parse(earlier.GetResult())
			calls = append(calls, entry)
		}
		attempts = append(attempts, entry)
	}
	return map[string]any{"calls": calls, "attempts": attempts}
}

// OutcomeName spells an outcome for users.
func OutcomeName(outcome gatev1.Outcome) string {
	return strings.ToLower(strings.TrimPrefix(outcome.String(), "OUTCOME_"))
}

func (c *call) facts(ctx context.Context, r *rule) (map[string]any, error) {
	if len(r.Facts) == 0 {
		return nil, nil
	}
	names := slices.Sorted(maps.Keys(r.Facts))
	statements := make([]pgtext.Statement, len(names))
	for i, name := range names {
		var err error
		if statements[i], err = c.bind(r.Facts[name]); err != nil {
			return nil, err
		}
	}
	results, err := c.read(ctx, statements...)
	// An argument that is no value of its type is the model's mistake, not the policy's.
	if fault := pgtext.QueryFault(err); fault != nil && strings.HasPrefix(fault.Code, "22") && fault.Where != "" &&
		strings.Contains(fault.Where, "$") {
		return nil, invalid("The arguments are not valid: %s.", fault.Message)
	}
	if err != nil {
		return nil, err
	}
	facts := map[string]any{}
	for i, name := range names {
		switch result := results[i]; {
		case result.Count == 0:
			facts[name] = nil
		case result.Count > 1:
			return nil, fmt.Errorf("fact %s returned %d rows, and must return one value", name, result.Count)
		default:
			text, err := pgjson.Encoder{Conn: c.tx.conn}.Value(ctx, result.Fields[0].DataTypeOID, result.Rows[0][0])
			if err != nil {
				return nil, err
			}
			if facts[name], err = exact.Parse(text); err != nil {
				return nil, fmt.Errorf("fact %s: %w", name, err)
			}
		}
	}
	return facts, nil
}

// Denied reports whether a policy stopped a call at once, by its rule or by failing.
func Denied(call *gatev1.CallStep) bool {
	return call.GetPolicy() != "" && !call.GetApprovalRequested() &&
		(call.GetOutcome() == gatev1.Outcome_OUTCOME_BLOCKED || call.GetOutcome() == gatev1.Outcome_OUTCOME_BROKEN)
}
