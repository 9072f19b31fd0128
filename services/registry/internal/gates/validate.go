package gates

import (
	"context"
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// Validate reports a project's problems. For a server it is the one report on shipping it.
func (s *Service) Validate(ctx context.Context, validate *registryv1.ValidateRequest) (*registryv1.ValidateResponse, error) {
	request, err := s.Projects.CompleteOwn(ctx, validate.GetRequest())
	if err != nil {
		return nil, err
	}
	result, err := s.CheckToShip(ctx, request)
	if err == nil {
		err = s.Projects.HideOthersProblems(ctx, request.GetProject(), result.GetProblems())
	}
	return &registryv1.ValidateResponse{Result: result}, err
}

// CheckToShip finds the problems of a request's files, and for a server runs its tools' tests.
func (s *Service) CheckToShip(ctx context.Context, request *gatev1.GateRequest) (*bundlerv1.CheckResponse, error) {
	request.ToShip = true
	result, err := s.Bundler.Check(ctx, &bundlerv1.CheckRequest{Request: request})
	if err != nil || result.GetShipping() == nil {
		return result, err
	}
	agents, err := s.Store.FindAgents(ctx, request.GetName(), request.GetProject())
	if len(agents) == 1 && agents[0].LiveVersion > 0 && access.Sees(access.From(ctx), agents[0].Project, agents[0].Team) {
		result.Shipping.Warnings = append(
			result.Shipping.Warnings,
			fmt.Sprintf("it replaces v%d of %s, which is live", agents[0].LiveVersion, request.GetName()),
		)
	}
	if err == nil && len(result.GetProblems()) == 0 {
		result.Problems, err = s.FailingTests(ctx, request)
	}
	return result, err
}

// GateUncounted plays a gate that calls no chat model, and so is not counted as a deploy.
func (s *Service) GateUncounted(ctx context.Context, request *gatev1.GateRequest) (apiclient.Outcome, error) {
	return s.PlayGate(ctx, func(c *store.Change) (string, error) { return CreateGate(ctx, c, request, "") })
}

// PlayGate starts a gate and waits for its outcome.
func (s *Service) PlayGate(
	ctx context.Context,
	start func(*store.Change) (id string, err error),
) (outcome apiclient.Outcome, err error) {
	var id string
	if err := s.Store.Commit(ctx, func(c *store.Change) (err error) {
		id, err = start(c)
		return err
	}); err != nil {
		return outcome, err
	}
	err = s.follow(ctx, id, func(message *registryv1.WatchGateResponse) error {
		outcome.Add(message)
		return nil
	})
	if err == nil && outcome.Report.GetBundleDigest() == "" && len(outcome.Problems) == 0 {
		err = errors.New(outcome.Report.GetReason())
	}
	return outcome, err
}

// FailingTests gates a server's tools alone.
func (s *Service) FailingTests(ctx context.Context, request *gatev1.GateRequest) (problems []*gatev1.Problem, err error) {
	request.ToolsOnly = true
	outcome, err := s.GateUncounted(ctx, request)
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
