package compile

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/suggest"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/project"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/yamldoc"
)

const (
	defaultMaxSteps = 20
	mostSteps       = 1000
	mostRuns        = 1000
	mostAttempts    = 1_000_000
)

// A targetBuilder gathers one agent or server.
type targetBuilder struct {
	*compiler
	*Build
	used map[string]*tool
	// server is nil unless that is what is built.
	server *project.Server
	// names lists every scenario, and matched the --only globs that chose one.
	names   []string
	matched map[string]bool
}

func (c *compiler) target(name string) *targetBuilder {
	b := &targetBuilder{compiler: c, used: map[string]*tool{}, matched: map[string]bool{}, Build: &Build{
		Bundle: &bundle.Bundle{Server: defaultServer(name, ""), Database: c.database()},
		Suite:  &gatev1.Suite{Database: c.schema.database, Invariants: c.invariants(), Judge: c.judge(), Record: c.request.GetRecord(), RecordingDigest: c.request.GetRecordingDigest()},
		Plan:   &gatev1.Report{Name: name, Partial: c.request.GetCheck(), Replayed: c.request.GetRecordingDigest() != "", FailFast: c.request.GetFailFast(), Release: &gatev1.Release{Project: c.project.Config.Name.Value, Sources: map[string]string{}, Checks: map[string]string{}}},
	}}
	for _, invariant := range b.Suite.GetInvariants() {
		sql := strings.Join(strings.Fields(invariant.GetSql()), " ")
		b.Plan.Release.Checks["invariant "+cmp.Or(invariant.GetLabel(), sql)] = fingerprint(sql)
	}
	seen := map[string]yamldoc.Pos{}
	_, found := c.project.Agents[name]
	if found {
		seen[name] = yamldoc.Pos{Path: "agents/" + name + "/agent.yaml", Line: 1}
		b.addAgent(name)
	}
	for _, server := range c.project.Servers {
		if server.Name.Value == name && c.unique("name", server.Name, seen) {
			found = true
			b.addServer(server)
		}
	}
	lone := c.tools[name]
	if pipeline := c.project.Collection(name); pipeline != nil && lone == nil {
		lone = c.searchTool(project.Knowledge{Source: pipeline.Name})
	}
	if !found && lone != nil {
		b.addLoneTool(lone)
	} else if !found {
		c.Add(yamldoc.Pos{}, "no agent or server is named %q%s", name, suggest.Hint(name, c.targets()))
		return b
	}
	b.freezeSearches()
	for _, name := range slices.Sorted(maps.Keys(b.used)) {
		b.Bundle.Tools = append(b.Bundle.Tools, c.frozenTool(b.used[name]))
		if proxy := b.used[name].Proxy; proxy != nil && !slices.ContainsFunc(b.Bundle.Upstreams, func(u bundle.Upstream) bool { return u.Name == proxy.Upstream.Value }) {
			b.Bundle.Upstreams = append(b.Bundle.Upstreams, c.frozenUpstream(proxy.Upstream.Value))
		}
	}
	for _, p := range c.policies {
		if slices.ContainsFunc(p.Tools, func(name text) bool { return b.used[name.Value] != nil }) {
			b.Bundle.Policies = append(b.Bundle.Policies, c.frozenPolicy(p))
		}
	}
	b.checkSelection()
	return b
}

func (b *targetBuilder) useTools(names []text) []*tool {
	var tools []*tool
	seen := map[string]yamldoc.Pos{}
	for _, name := range names {
		if t, ok := lookup(b.compiler, "tool", name, b.tools); ok && b.unique("tool", name, seen) {
			if t.Draft {
				b.Add(name.Pos, "tool %q is a draft", name.Value)
			}
			if t.search != nil {
				b.Add(name.Pos, "%q searches documents; name its pipeline under knowledge, not under tools", name.Value)
			}
			b.used[name.Value], tools = t, append(tools, t)
		}
	}
	return tools
}

func (b *targetBuilder) addAgent(name string) {
	spec, own := b.project.Agent(name), b.project.Scenarios(name)
	if spec == nil {
		return
	}
	b.Bundle.Server.Agents = append(b.Bundle.Server.Agents, name)
	if b.server == nil {
		b.shelf.uses(b.Plan.GetRelease().GetSources(), nil, spec)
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
	lane.Runs = int32(b.bounded(spec.Node.Get("gate").Get("runs_per_scenario"), "runs_per_scenario", spec.Gate.RunsPerScenario, 1, mostRuns))
	if runs := int64(b.request.GetRuns()); runs != 0 {
		lane.Runs = int32(b.bounded(nil, "--runs", &runs, 1, mostRuns))
	}
	scenarios := b.agentScenarios(spec, own, agent.Tools)
	if slices.ContainsFunc(spec.TestPacks, b.isInjectionPack) {
		scenarios = append(scenarios, b.injections(name, scenarios, agent.Tools)...)
	}
	if b.request.GetCheck() {
		b.addTrials(agent, scenarios)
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
		b.Add(spec.Node.Pos, "agent %q has no scenarios; add one under agents/%[1]s/scenarios/, or name a pack in test_packs", spec.Name.Value)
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
			case slices.Contains(tools, required.Value) || b.tools[required.Value] == nil:
			case compiled.GetPack() == "":
				b.Add(required.Pos, "the agent's own scenario requires %q, which the agent does not have", required.Value)
			default:
				compiled = &gatev1.Scenario{Name: compiled.GetName(), Pack: compiled.GetPack(), Skipped: cmp.Or(compiled.GetSkipped(), "the agent has no "+required.Value)}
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
	return scenarios
}

// addLanes puts the chosen scenarios in the suite, and in a lane for each model.
func (b *targetBuilder) addLanes(scenarios []*gatev1.Scenario, lane *gatev1.Lane, models []bundle.Model) {
	if b.request.GetCheck() {
		return
	}
	for _, s := range b.inOrder(scenarios) {
		if key := "scenario " + s.GetName(); s.GetSkipped() == "" {
			if s.GetAgent() != b.Plan.GetName() && s.GetAgent() != "" {
				key += " of " + s.GetAgent()
			}
			b.Plan.Release.Checks[key] = b.fingerprints[position(s.GetLocation())]
		}
		if b.names = append(b.names, s.GetName()); !b.chosen(s) {
			b.Plan.Partial = true
			continue
		}
		lane.Scenarios = append(lane.Scenarios, &gatev1.ScenarioResult{Name: s.GetName(), Pack: s.GetPack(), Skipped: s.GetSkipped(), Index: int32(len(b.Suite.GetScenarios()))})
		b.Suite.Scenarios = append(b.Suite.Scenarios, s)
	}
	for i, model := range models {
		if len(lane.GetScenarios()) > 0 {
			each := proto.CloneOf(lane)
			each.Model, each.Fallback = model.Name, i > 0
			b.Plan.Lanes = append(b.Plan.Lanes, each)
		}
	}
}

// inOrder brings forward those that the request wants first.
func (b *targetBuilder) inOrder(scenarios []*gatev1.Scenario) []*gatev1.Scenario {
	rank := map[string]int{}
	for _, name := range b.request.GetFirst() {
		rank[name] = -1
	}
	return slices.SortedStableFunc(slices.Values(scenarios), func(x, y *gatev1.Scenario) int { return rank[x.GetName()] - rank[y.GetName()] })
}

func (b *targetBuilder) chosen(s *gatev1.Scenario) bool {
	if files := b.request.GetOnlyFiles(); len(files) > 0 && !slices.Contains(files, s.GetLocation().GetPath()) {
		for _, glob := range b.request.GetOnly() {
			b.matched[glob] = true
		}
		return false
	}
	chosen := len(b.request.GetOnly()) == 0 && (!b.request.GetToolsOnly() || s.GetCall() != nil)
	// To a glob, a slash in a name is a character like any other.
	flat := strings.NewReplacer("/", "\x00").Replace
	for _, glob := range b.request.GetOnly() {
		for _, name := range []string{s.GetName(), s.GetPack() + "/" + s.GetName()} {
			if ok, _ := path.Match(flat(glob), flat(name)); (ok || glob == name) && (name == s.GetName() || strings.Contains(glob, "/")) {
				chosen, b.matched[glob] = true, true
			}
		}
	}
	return chosen
}

func (b *targetBuilder) checkSelection() {
	for _, glob := range b.request.GetOnly() {
		if !b.matched[glob] && !b.project.Incomplete {
			b.Add(yamldoc.Pos{}, "--only %q matches no scenario%s", glob, suggest.Hint(glob, b.names))
		}
	}
	attempts := 0
	for _, lane := range b.Plan.GetLanes() {
		attempts += len(lane.GetScenarios()) * int(lane.GetRuns())
	}
	if attempts > mostAttempts {
		b.Add(yamldoc.Pos{}, "the gate would make %d attempts, more than the limit of %d", attempts, mostAttempts)
	}
}
