package suitecheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

func triesJudge(kind gatev1.TrialKind) bool {
	return kind == gatev1.TrialKind_TRIAL_KIND_PASSING_REPLY || kind == gatev1.TrialKind_TRIAL_KIND_FAILING_REPLY
}

// misjudged lists the replies that a judge graded otherwise than their rubric says. Each play has one rubric.
func (c *Check) misjudged(plays []*gatev1.ScenarioResult) (errors []string) {
	for _, play := range plays {
		c.Scripted = true
		attempt := attemptOf(play)
		i := slices.IndexFunc(attempt.GetChecks(), func(check *gatev1.Check) bool { return check.GetJudge() != "" })
		if i < 0 {
			why := cmp.Or(reportjson.WhyNotGraded(play), attempt.GetInterruption(), strings.Join(attempt.GetWarnings(), "; "))
			c.NotGraded = cmp.Or(c.NotGraded, play.GetName()+": "+cmp.Or(why, "the judge was not asked"))
			continue
		}
		check, did := attempt.GetChecks()[i], "fails a reply that should pass"
		if check.GetPassed() {
			did = "passes a reply that should fail"
		}
		if check.GetPassed() != (play.GetTrial().GetKind() == gatev1.TrialKind_TRIAL_KIND_PASSING_REPLY) {
			errors = append(errors, fmt.Sprintf("the judge %s %s at %s: %q; %s", did,
				checks.Rule(check), reportjson.Where(check.GetLocation()), play.GetTrial().GetMutation(), check.GetActual()))
		}
	}
	return errors
}
