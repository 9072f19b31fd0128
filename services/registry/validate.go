package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Validate reports a project's problems. For a server it is the one report on shipping it.
func (r *Registry) Validate(ctx context.Context, validate *registryv1.ValidateRequest) (*registryv1.ValidateResponse, error) {
	request, err := r.completeOwn(ctx, validate.GetRequest())
	if err != nil {
		return nil, err
	}
	result, err := r.validate(ctx, request)
	if err == nil {
		err = r.hideOthersProblems(ctx, request.GetProject(), result.GetProblems())
	}
	return &registryv1.ValidateResponse{Result: result}, err
}

func (r *Registry) validate(ctx context.Context, request *gatev1.GateRequest) (*bundlerv1.CheckResponse, error) {
	request.ToShip = true
	result, err := r.Bundler.Check(ctx, &bundlerv1.CheckRequest{Request: request})
	if err != nil || result.GetShipping() == nil {
		return result, err
	}
	agents, err := r.store.FindAgents(ctx, request.GetName(), request.GetProject())
	if len(agents) == 1 && agents[0].LiveVersion > 0 && access.Sees(access.From(ctx), agents[0].Project, agents[0].Team) {
		result.Shipping.Warnings = append(
			result.Shipping.Warnings,
			fmt.Sprintf("it replaces v%d of %s, which is live", agents[0].LiveVersion, request.GetName()),
		)
	}
	if err == nil && len(result.GetProblems()) == 0 {
		result.Problems, err = r.failingTests(ctx, request)
	}
	return result, err
}

// gateUncounted plays a gate that calls no chat model, and so is not counted as a deploy.
func (r *Registry) gateUncounted(ctx context.Context, request *gatev1.GateRequest) (apiclient.Outcome, error) {
	return r.playGate(ctx, func(c *change) (string, error) { return c.createGate(ctx, request, "") })
}

func (r *Registry) playGate(
	ctx context.Context,
	start func(*change) (id string, err error),
) (outcome apiclient.Outcome, err error) {
	var id string
	if err := r.commit(ctx, func(c *change) (err error) {
		id, err = start(c)
		return err
	}); err != nil {
		return outcome, err
	}
	err = r.follow(ctx, id, func(message *registryv1.WatchGateResponse) error {
		outcome.Add(message)
		return nil
	})
	if err == nil && outcome.Report.GetBundleDigest() == "" && len(outcome.Problems) == 0 {
		err = errors.New(outcome.Report.GetReason())
	}
	return outcome, err
}

// failingTests gates a server's tools alone.
func (r *Registry) failingTests(ctx context.Context, request *gatev1.GateRequest) (problems []*gatev1.Problem, err error) {
	request.ToolsOnly = true
	outcome, err := r.gateUncounted(ctx, request)
	if err != nil {
		return nil, err
	}
	for _, lane := range outcome.Report.GetLanes() {
		for _, test := range lane.GetScenarios() {
			if test.GetStatus() != gatev1.Status_STATUS_PASSED {
				problems = append(problems, whyNotPassed(test))
			}
		}
	}
	return append(problems, outcome.Problems...), nil
}

func whyNotPassed(test *gatev1.ScenarioResult) *gatev1.Problem {
	problem := &gatev1.Problem{Message: fmt.Sprintf("test %s was not graded", test.GetName())}
	for _, attempt := range test.GetAttempts() {
		problem.Message += ": " + attempt.GetInterruption()
		for _, check := range attempt.GetChecks() {
			if !check.GetPassed() {
				return &gatev1.Problem{
					Location: check.GetLocation(),
					Message:  fmt.Sprintf("test %s fails: expected %s, and got %s", test.GetName(), check.GetExpected(), check.GetActual()),
				}
			}
		}
	}
	return problem
}
