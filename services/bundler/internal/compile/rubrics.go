package compile

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
)

func (b *scenarioBuilder) rubric(kind string, a project.Assertion) *gatev1.Rubric {
	r := &gatev1.Rubric{
		Text: strings.TrimSpace(a.Rubric.Value), Truthful: a.Truthful, Passes: b.replies(a.Passes), Fails: b.replies(a.Fails),
	}
	if kind == "truthful" && !a.Truthful {
		b.Add(a.Node.Pos, "truthful can only be true")
	} else if kind == "rubric" && r.GetText() == "" {
		b.Add(a.Node.Pos, "rubric needs a rule for the replies, such as: Makes no promise about a refund's date")
	}
	for _, reply := range a.Fails {
		if slices.Contains(r.GetPasses(), reply.Value) {
			b.Add(reply.Pos, "this reply is under passes too")
		}
	}
	profile := cmp.Or(a.Judge, b.project.Config.Judge)
	if models, sampling := b.profile(profile, ""); len(models) > 0 {
		r.Judge = models[0].Request(sampling)
	} else if !profile.Given() && !b.project.Incomplete {
		b.Add(a.Node.Pos, "%s needs a judge; name a profile with judge, here or in shipyard.yaml", kind)
	}
	return r
}

func (c *compiler) replies(texts []text) (replies []string) {
	for _, reply := range texts {
		if replies = append(replies, reply.Value); strings.TrimSpace(reply.Value) == "" {
			c.Add(reply.Pos, "the reply is empty")
		}
	}
	return replies
}

func isRubric(a *gatev1.Assertion) bool { return a.GetRubric() != nil }

// withoutRubrics is a copy that asks no judge.
func withoutRubrics(s *gatev1.Scenario) *gatev1.Scenario {
	s = proto.CloneOf(s)
	s.Assertions = slices.DeleteFunc(s.Assertions, isRubric)
	for _, turn := range s.GetTurns() {
		turn.Assertions = slices.DeleteFunc(turn.Assertions, isRubric)
	}
	return s
}

// A replyTrial tries a judge on one reply that a rubric lists.
type replyTrial struct {
	trial *gatev1.Trial
	// scenario has only that rubric, and plays the reference with that reply.
	scenario *gatev1.Scenario
}

func replyTrials(s *gatev1.Scenario) (trials []replyTrial) {
	add := func(a *gatev1.Assertion, turn int, ofTurn bool, kind gatev1.TrialKind, replies []string) {
		for _, reply := range replies {
			copied := withoutRubrics(s)
			for _, each := range copied.GetTurns() {
				each.Script.Violation = cmp.Or(proto.CloneOf(each.GetScript().GetReference()), &modelv1.Play{Reply: unscriptedReply})
			}
			replying := copied.GetTurns()[turn]
			if replying.Script.Violation.Reply = reply; ofTurn {
				replying.Assertions = append(replying.Assertions, a)
			} else {
				copied.Assertions = append(copied.Assertions, a)
			}
			trials = append(trials, replyTrial{&gatev1.Trial{Kind: kind, Mutation: reply}, copied})
		}
	}
	addAll := func(assertions []*gatev1.Assertion, turn int, ofTurn bool) {
		for _, a := range assertions {
			add(a, turn, ofTurn, gatev1.TrialKind_TRIAL_KIND_PASSING_REPLY, a.GetRubric().GetPasses())
			add(a, turn, ofTurn, gatev1.TrialKind_TRIAL_KIND_FAILING_REPLY, a.GetRubric().GetFails())
		}
	}
	for i, turn := range s.GetTurns() {
		if addAll(turn.GetAssertions(), i, true); i == len(s.GetTurns())-1 {
			addAll(s.GetAssertions(), i, false)
		}
	}
	return trials
}
