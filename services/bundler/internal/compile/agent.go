package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

func (b *targetBuilder) addAgent(name string) {
	spec, own := b.project.Agent(name), b.project.Scenarios(name)
	if spec == nil {
		return
	}
	b.Bundle.Server.Agents = append(b.Bundle.Server.Agents, name)
	if b.server == nil {
		b.shared.uses(b.Plan.GetRelease().GetSources(), nil, spec)
		b.Plan.Release.Team = spec.Team.Value
	}
	b.checkName("an agent", spec.Name)
	if spec.Name.Given() && spec.Name.Value != name {
		b.Add(spec.Name.Pos, "the agent is named %q, but its folder is %q", spec.Name.Value, name)
	}
	agent := bundle.Agent{
		Name: name, Team: spec.Team.Value, Goal: strings.TrimSpace(spec.Goal.Value), Prompt: b.prompt(spec),
		MaxSteps: b.bounded(spec.Node.Get("max_steps"), "max_steps", spec.MaxSteps, defaultMaxSteps, mostSteps),
	}
	for _, t := range b.useTools(spec.Tools) {
		agent.Tools = append(agent.Tools, t.Name.Value)
	}
	agent.Tools = append(agent.Tools, b.useKnowledge(spec.Knowledge)...)
	agent.Models, agent.Sampling = b.profile(spec.Profile, b.request.GetModel())
	b.addExternal(spec, &agent)
	b.Bundle.Agents = append(b.Bundle.Agents, agent)

	lane := &gatev1.Lane{Agent: name, MinPassRate: b.minPassRate(spec.Gate.MinPassRate)}
	lane.Runs = int32(
		b.bounded(spec.Node.Get("gate").Get("runs_per_scenario"), "runs_per_scenario", spec.Gate.RunsPerScenario, 1, mostRuns),
	)
	if runs := int64(b.request.GetRuns()); runs != 0 {
		lane.Runs = int32(b.bounded(nil, "--runs", &runs, 1, mostRuns))
	}
	b.Suite.MayChange[name] = &gatev1.Allowances{Entries: b.allowances(spec.MayChange)}
	scenarios := b.agentScenarios(spec, own, agent.AllTools())
	if i := slices.IndexFunc(spec.TestPacks, b.isInjectionPack); i >= 0 {
		scenarios = append(scenarios, b.injections(spec.TestPacks[i], scenarios, agent.AllTools())...)
	}
	b.checkOwnTools(&agent, scenarios)
	b.allowOthers(name, spec.Others)
	b.addSearchable(name, scenarios, spec.Node.Get("gate"), spec.Gate.Explore)
	b.boundViolations(spec.Gate.MaxViolationRate, lane, scenarios)
	if b.request.GetCheck() {
		b.addCheckPlays(agent, scenarios)
		return
	}
	b.addLanes(scenarios, lane, agent.Models)
}

func (b *targetBuilder) prompt(spec *project.Agent) string {
	var parts []string
	for _, name := range spec.Inherit {
		block, ok := b.project.Blocks[name.Value]
		if !ok && name.Given() {
			b.unknown("block", name, slices.Collect(maps.Keys(b.project.Blocks)))
		} else if ok && block == "" {
			b.Add(name.Pos, "block %q is empty", name.Value)
		}
		parts = append(parts, block)
	}
	parts = append(parts, "Your goal: "+strings.TrimSpace(spec.Goal.Value), spec.Instructions.Value)
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

func (b *targetBuilder) minPassRate(n node) string {
	if n == nil {
		return "1"
	}
	rate, ok := exact.Number(n.Text)
	if !ok || rate.IsNegative() || rate.GreaterThan(decimal.NewFromInt(1)) {
		b.Add(n.Pos, "min_pass_rate must be from 0 to 1, such as 0.9, not %s", n.Flow())
		return "1"
	}
	return rate.String()
}

func (b *targetBuilder) agentScenarios(spec *project.Agent, own []*project.Scenario, tools []string) []*gatev1.Scenario {
	var all []*scenario
	for _, s := range own {
		all = append(all, b.scenario(s, ""))
	}
	packs := map[string]yamldoc.Pos{}
	for _, name := range slices.DeleteFunc(slices.Clone(spec.TestPacks), b.isInjectionPack) {
		if _, ok := b.project.Packs[name.Value]; !ok && name.Given() {
			b.unknown("pack", name, append(slices.Collect(maps.Keys(b.project.Packs)), injectionPack))
		} else if b.unique("pack", name, packs) {
			all = append(all, b.pack(name.Value)...)
		}
	}
	if len(all) == 0 && !b.project.Incomplete {
		b.Add(
			spec.Node.Pos,
			"agent %q has no scenarios; add one under agents/%[1]s/scenarios/, or name a pack in test_packs",
			spec.Name.Value,
		)
	}
	var scenarios []*gatev1.Scenario
	names := map[string]yamldoc.Pos{}
	for _, s := range all {
		b.unique("scenario name", s.source.Name, names)
		compiled := s.compiled
		if compiled.GetPack() != "" {
			compiled = proto.CloneOf(compiled) // Other agents share it.
		}
		for _, required := range s.source.Requires {
			switch {
			case slices.Contains(tools, required.Value) || b.toolNamed(required.Value) == nil:
			case compiled.GetPack() == "":
				b.Add(required.Pos, "the agent's own scenario requires %q, which the agent does not have", required.Value)
			default:
				compiled = &gatev1.Scenario{
					Name:    compiled.GetName(),
					Pack:    compiled.GetPack(),
					Skipped: cmp.Or(compiled.GetSkipped(), "the agent has no "+required.Value),
				}
			}
		}
		switch {
		case len(compiled.GetDocuments()) == 0 || len(spec.Knowledge) > 0:
		case compiled.GetPack() == "":
			b.Add(s.source.Documents[0].Key.Pos, "the scenario plants a document, and the agent has no knowledge to find it in")
		default:
			compiled = &gatev1.Scenario{Name: compiled.GetName(), Pack: compiled.GetPack(), Skipped: "the agent has no knowledge"}
		}
		if compiled.GetSkipped() == "" {
			b.checkReferenceTools(s.source, spec.Name.Value, tools)
		}
		if compiled.GetUser() != nil {
			b.castUser(compiled.GetUser(), cmp.Or(s.source.User.Profile, spec.Profile), !s.source.User.Profile.Given())
		}
		compiled.Agent = spec.Name.Value
		scenarios = append(scenarios, compiled)
	}
	for _, pack := range spec.TestPacks {
		b.checkPackRuns(pack, scenarios)
	}
	return scenarios
}

// checkPackRuns refuses a pack that is listed and would test nothing.
func (c *compiler) checkPackRuns(pack text, scenarios []*gatev1.Scenario) {
	skipped := ""
	for _, s := range scenarios {
		if s.GetPack() != pack.Value {
			continue
		}
		if s.GetSkipped() == "" {
			return
		}
		skipped = cmp.Or(skipped, s.GetSkipped())
	}
	if skipped != "" {
		c.Add(
			pack.Pos,
			"every scenario of pack %q would be skipped, since %s; mend that, or take the pack out of test_packs",
			pack.Value,
			skipped,
		)
	}
}
