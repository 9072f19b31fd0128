package compile

import (
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/agent/earlier"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

const (
	longestScenarioName = 200
	// unscriptedReply satisfies no check on the reply. An empty one would fail its turn.
	unscriptedReply = "…"
)

type scenario struct {
	source   *project.Scenario
	compiled *gatev1.Scenario
}

// A scenarioBuilder compiles one scenario or one tool's test.
type scenarioBuilder struct {
	*compiler
	*gatev1.Scenario
	caller       map[string]any
	hasReference bool
}

func (c *compiler) pack(name string) []*scenario {
	if scenarios, ok := c.packs[name]; ok {
		return scenarios
	}
	var scenarios []*scenario
	names := map[string]yamldoc.Pos{}
	for _, s := range c.project.Pack(name) {
		c.unique("scenario name", s.Name, names)
		scenarios = append(scenarios, c.scenario(s, name))
	}
	if len(scenarios) == 0 && !c.project.Incomplete {
		c.Add(yamldoc.Pos{Path: "packs/" + name}, "pack %q has no scenarios", name)
	}
	c.packs[name] = scenarios
	return scenarios
}

func (c *compiler) situation(s *project.Situation, hasReference bool) *scenarioBuilder {
	b := &scenarioBuilder{compiler: c, hasReference: hasReference}
	b.Scenario = &gatev1.Scenario{Name: s.Name.Value, Location: s.Node.Location(), Setup: c.setup(s.Setup)}
	b.Now = c.now(s.Now)
	c.scenarios = append(c.scenarios, b.Scenario)
	c.fingerprints[s.Node.Pos], c.situations[s.Node.Pos] = fingerprint(s.Node.Flow("description")), s.Node
	if len(s.Name.Value) > longestScenarioName {
		c.Add(s.Name.Pos, "the name is longer than the limit of %d characters", longestScenarioName)
	}
	b.CallerJson, b.caller = callerOf(s.Caller)
	b.Others = c.others(s.Others)
	if s.Approvals.Given() {
		b.Approvals, _ = lookup(c, "value of approvals", s.Approvals, map[string]gatev1.Approvals{
			"approve": gatev1.Approvals_APPROVALS_APPROVE, "deny": gatev1.Approvals_APPROVALS_DENY,
		})
	}
	if s.MayChange != nil {
		b.MayChange = &gatev1.Allowances{Entries: c.allowances(s.MayChange)}
	}
	for _, entry := range s.Responses {
		lookup(c, "tool", entry.Key, c.tools)
		b.addResponses(entry.Key.Value, entry.Value)
	}
	b.Outside, b.Assertions = c.answers(s.Outside), b.assertions(s.Assert)
	return b
}

// addResponses takes {result} or {error}, a list of those for successive calls, or a bare result.
func (b *scenarioBuilder) addResponses(tool string, n node) {
	bare := func(n node) bool { return len(n.Keys) != 1 || n.Get("result") == nil && n.Get("error") == nil }
	answers := []node{n}
	if n.Kind == yamldoc.List && len(n.Items) > 0 && !slices.ContainsFunc(n.Items, bare) {
		answers = n.Items
	}
	for _, answer := range answers {
		response := &gatev1.CannedResponse{Tool: tool}
		switch failure := answer.Get("error"); {
		case bare(answer):
			response.ResultJson = exact.String(answer.JSON(nil))
		case failure == nil:
			response.ResultJson = exact.String(answer.Get("result").JSON(nil))
		case failure.Kind != yamldoc.Scalar || failure.Text == "":
			b.Add(failure.Pos, "error must be a message")
		default:
			response.Error = failure.Text
		}
		b.Responses = append(b.Responses, response)
	}
}

func (c *compiler) scenario(s *project.Scenario, pack string) *scenario {
	hasReference := s.Reference != nil ||
		slices.ContainsFunc(s.Conversation, func(t project.Turn) bool { return t.Reference != nil })
	hasViolation := s.Violation != nil ||
		slices.ContainsFunc(s.Conversation, func(t project.Turn) bool { return t.Violation != nil })
	b := c.situation(&s.Situation, hasReference)
	b.Pack = pack
	b.plant(s.Documents)
	for _, name := range s.Requires {
		lookup(c, "tool", name, c.scenarioTools())
	}
	if conversation := s.Node.Get("conversation"); conversation != nil && len(s.Conversation) == 0 {
		c.Add(conversation.Pos, "the conversation has no turns")
	}
	b.addCrashes(s)
	assertions := len(s.Assert)
	for i, turn := range s.Conversation {
		if i == len(s.Conversation)-1 {
			turn.Reference, turn.Violation = b.either(turn.Reference, s.Reference), b.either(turn.Violation, s.Violation)
		}
		var callerJSON string
		callerJSON, b.caller = b.turnCaller(s, turn)
		if s.User != nil && (turn.Caller != nil || turn.NewConversation) {
			c.Add(turn.User.Pos, "a simulated user has one conversation, so its turns cannot begin others")
		}
		script := &modelv1.Script{Reference: b.play(turn.Reference), Violation: b.play(turn.Violation)}
		if script.GetReference() == nil && hasReference {
			script.Reference = &modelv1.Play{Reply: unscriptedReply}
		} else if script.GetReference() == nil && script.GetViolation() == nil && hasViolation {
			script.Violation = &modelv1.Play{Reply: unscriptedReply}
		}
		b.markFailing(turn.Reference)
		b.Turns = append(b.Turns, &gatev1.Turn{
			User: turn.User.Value, Assertions: b.assertions(turn.Assert), Script: script, Now: b.turnTime(turn.Now),
			CallerJson: callerJSON, NewConversation: turn.NewConversation,
		})
		for _, a := range turn.Assert {
			if a.Invariant.Given() {
				c.Add(a.Node.Pos, "an invariant is checked at the end, so put this in the scenario's assert")
			}
		}
		assertions += len(turn.Assert)
	}
	if assertions == 0 && s.Node.Kind == yamldoc.Map {
		c.Add(s.Node.Pos, "scenario %q has no assertions, so it could not fail", s.Name.Value)
	}
	return &scenario{s, b.Scenario}
}

// markFailing notes which calls of a turn's reference are meant to fail. It comes before that turn is added.
func (b *scenarioBuilder) markFailing(reference *project.Play) {
	if reference == nil {
		return
	}
	before := len(referenceCalls(b.Scenario))
	for i, call := range reference.Calls {
		if call.Fails || call.Malformed {
			b.MeantToFail = append(b.MeantToFail, int32(before+i+1))
		}
	}
}

// checkReferenceTools refuses a comparison with calls that would be turned away, and so change nothing.
func (c *compiler) checkReferenceTools(s *project.Scenario, agent string, tools []string) {
	plays, assertions := []*project.Play{s.Reference}, slices.Clone(s.Assert)
	for _, turn := range s.Conversation {
		plays, assertions = append(plays, turn.Reference), append(assertions, turn.Assert...)
	}
	if !slices.ContainsFunc(assertions, func(a project.Assertion) bool { return a.SameAsReference }) {
		return
	}
	for _, play := range slices.DeleteFunc(plays, func(p *project.Play) bool { return p == nil }) {
		for _, call := range play.Calls {
			if name := call.Tool.Value; !call.Malformed && c.scenarioTools()[name] != nil && !slices.Contains(tools, name) {
				c.Add(
					call.Tool.Pos,
					"the reference calls %q, which agent %q does not have; give it the tool, or in a pack name the tool in requires",
					name,
					agent,
				)
			}
		}
	}
}

func (b *scenarioBuilder) either(ofTurn, ofScenario *project.Play) *project.Play {
	if ofTurn == nil {
		return ofScenario
	}
	if ofScenario != nil {
		b.Add(ofScenario.Node.Pos, "this is played on the last turn, which has its own on line %d; keep one", ofTurn.Node.Line)
	}
	return ofTurn
}

func (b *scenarioBuilder) play(p *project.Play) *modelv1.Play {
	if p == nil {
		return nil
	}
	play := &modelv1.Play{Reply: p.Reply.Value}
	for _, call := range p.Calls {
		play.Calls = append(play.Calls, b.call(call))
	}
	return play
}

// call checks a scripted call, because a violation with a typo would be refused and look harmless.
func (b *scenarioBuilder) call(call project.Call) *modelv1.ToolCall {
	compiled := &modelv1.ToolCall{Tool: call.Tool.Value, Arguments: "{}"}
	var t *tool
	var schema map[string]any
	if !call.Malformed {
		if t, _ = lookup(b.compiler, "tool", call.Tool, b.scenarioTools()); t != nil {
			schema = t.schema
		}
	}
	at, args := call.Tool.Pos, map[string]any{}
	if call.Args != nil && call.Args.Kind != yamldoc.Null {
		value := call.Args.JSON(schema)
		at, compiled.Arguments = call.Args.Pos, exact.String(value)
		args, _ = value.(map[string]any)
	}
	if t == nil || b.input(t) == nil {
		return compiled
	}
	if args == nil {
		b.Add(at, "args must be a mapping")
		return compiled
	}
	if open, stated := t.schema["additionalProperties"]; call.Args != nil && (!stated || open == false) {
		for _, key := range call.Args.Keys {
			if t.properties()[key.Value] == nil {
				b.unknown("argument", key, slices.Collect(maps.Keys(t.properties())))
				return compiled
			}
		}
	}
	unknown := false
	earlier.Replace(args, func(number int, path string) any {
		if unknown = true; number < 1 || path == "null" {
			b.Add(at, "a value from an earlier result needs the call's number and a path, as in {%s: 1, path: 0.id}", earlier.Key)
		}
		return nil
	})
	if err := t.input.Bind(args, t.bind, b.caller); err != nil {
		b.Add(at, "%s cannot be called: %v", call.Tool.Value, err)
	} else if err := t.input.Check(args); err != nil && !unknown {
		b.Add(at, "the arguments do not fit %s: %v; if that is meant, add malformed: true", call.Tool.Value, err)
	}
	return compiled
}
