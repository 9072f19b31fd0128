package compile

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

func (c *compiler) toolTests(t *tool) []*gatev1.Scenario {
	if t.tests != nil {
		return t.tests
	}
	names := map[string]yamldoc.Pos{}
	for _, test := range t.Tests {
		c.unique("test name", test.Name, names)
		b := c.situation(&test.Situation, false)
		b.Name, b.Fetch = t.Name.Value+"/"+test.Name.Value, c.fetchAnswers(t, test)
		b.Call = b.call(
			project.Call{
				Tool:      text{Pos: test.Node.Pos, Value: t.Name.Value},
				Args:      test.Args,
				Malformed: test.Malformed || test.Error.Given(),
			},
		)
		if test.Error.Given() && test.Args != nil && !test.Malformed {
			b.Call.Arguments = exact.String(test.Args.JSON(t.schema))
		}
		expects := func(key string) bool {
			return slices.ContainsFunc(test.Assert, func(a project.Assertion) bool { return a.Node.Get(key) != nil })
		}
		if expects("rubric") || expects("truthful") {
			c.Add(test.Node.Pos, "a tool's test has no replies for a judge to read")
		}
		if !test.Approvals.Given() && !expects("approval_requested") {
			b.Approvals = gatev1.Approvals_APPROVALS_APPROVE
		}
		outcome := &gatev1.Assertion{Critical: true, Location: test.Node.Location()}
		switch {
		case test.Result != nil && test.Error.Given():
			c.Add(test.Node.Pos, "a test cannot have both result and error")
		case test.Result != nil:
			outcome.Source, outcome.Kind = "{result: "+test.Result.Flow()+"}",
				&gatev1.Assertion_ResultJson{ResultJson: exact.String(test.Result.JSON(nil))}
		case test.Error.Given():
			outcome.Source, outcome.Kind = "{error: "+test.Error.Value+"}",
				&gatev1.Assertion_ErrorContains{ErrorContains: test.Error.Value}
		case len(test.Assert) == 0:
			c.Add(test.Node.Pos, "test %q needs a result, an error or assertions, or it could not fail", test.Name.Value)
		case !expects("blocked") && !expects("approval_requested"):
			outcome.Source, outcome.Kind = "the call succeeds", &gatev1.Assertion_ResultJson{}
		}
		if outcome.GetKind() != nil {
			b.Assertions = append(b.Assertions, outcome)
		}
		t.tests = append(t.tests, b.Scenario)
	}
	return t.tests
}
