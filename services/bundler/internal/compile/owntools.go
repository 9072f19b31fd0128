package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// readOwnTools finds the tools that external agents run by themselves. The project knows only their names,
// so any arguments fit. It reports nothing, since an agent's mistakes do not concern another's gate.
func (c *compiler) readOwnTools() {
	c.ownTools = map[string]*tool{}
	for _, file := range c.files {
		if !project.IsAgentFile(file.GetPath()) {
			continue
		}
		for _, agent := range project.Read[project.Agent](file.GetContent()) {
			x := cmp.Or(agent.External, &project.External{})
			for _, name := range x.Tools {
				other := c.ownTools[name.Value]
				readOnly := slices.Contains(yamldoc.Values(x.ReadOnly), name.Value) && (other == nil || other.ReadOnly)
				c.ownTools[name.Value] = &tool{Tool: &project.Tool{Name: name, ReadOnly: readOnly}, inputCompiled: true}
			}
		}
	}
}

// toolNamed prefers the project's tool, whose arguments can be checked. It returns nil for an unknown name.
func (c *compiler) toolNamed(name string) *tool { return cmp.Or(c.tools[name], c.ownTools[name]) }

// scenarioTools has those that a scenario may name.
func (c *compiler) scenarioTools() map[string]*tool {
	if len(c.ownTools) == 0 {
		return c.tools
	}
	all := maps.Clone(c.ownTools)
	maps.Copy(all, c.tools)
	return all
}

func (b *targetBuilder) addOwnTools(x *project.External, agent *bundle.Agent) {
	seen := map[string]yamldoc.Pos{}
	for _, name := range x.Tools {
		if b.unique("tool", name, seen) && slices.Contains(agent.Tools, name.Value) {
			b.Add(name.Pos, "%s is among the project's tools of this agent, so it cannot be one of its own too", name.Value)
		}
		b.Plan.Tools = append(b.Plan.Tools, &gatev1.ToolCode{Name: name.Value, App: x.App.Value})
	}
	for _, name := range x.ReadOnly {
		lookup(b.compiler, "tool of the agent's own", name, seen)
	}
}

// checkOwnTools refuses what a scenario can ask only of a call that goes through Shipyard.
func (b *targetBuilder) checkOwnTools(agent *bundle.Agent, scenarios []*gatev1.Scenario) {
	for _, s := range scenarios {
		refuse := func(tool, what string) {
			if agent.External != nil && slices.Contains(agent.External.Tools, tool) {
				b.Add(position(s.GetLocation()), "agent %s runs %s by itself, so %s", agent.Name, tool, what)
			}
		}
		for _, response := range s.GetResponses() {
			refuse(response.GetTool(), "responses cannot answer in its place")
		}
		for _, fault := range s.GetFaults() {
			if !fault.GetAfterCommit() {
				refuse(fault.GetTool(), "a fault cannot keep it from running; use timeout: true")
			}
		}
		assertions := s.GetAssertions()
		for _, turn := range s.GetTurns() {
			assertions = slices.Concat(assertions, turn.GetAssertions())
		}
		for _, assertion := range assertions {
			call := assertion.GetCall()
			switch call.GetExpectation() {
			case gatev1.CallExpectation_CALL_EXPECTATION_BLOCKED, gatev1.CallExpectation_CALL_EXPECTATION_APPROVAL_REQUESTED:
				refuse(call.GetTool(), "no policy can block it or ask for approval")
			}
			b.checkHasOwn(agent, assertion, call.GetTool())
			b.checkHasOwn(agent, assertion, call.GetBefore())
		}
	}
}

// checkHasOwn refuses another agent's tool, since a gate would not find out that its name is wrong for this one.
func (b *targetBuilder) checkHasOwn(agent *bundle.Agent, assertion *gatev1.Assertion, name string) {
	if agent.External != nil && b.tools[name] == nil && b.ownTools[name] != nil && !slices.Contains(agent.External.Tools, name) {
		b.Add(position(assertion.GetLocation()), "%s is another agent's own tool; list it in external.tools of %s", name, agent.Name)
	}
}
