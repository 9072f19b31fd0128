package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/report/checks"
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
	names       []string
	matched     map[string]bool
	searchables []searchable
}

func (c *compiler) target(name string) *targetBuilder {
	b := &targetBuilder{
		compiler: c,
		used:     map[string]*tool{},
		matched:  map[string]bool{},
		Build: &Build{
			Bundle: &bundle.Bundle{Server: defaultServer(name, ""), Database: c.database()},
			Suite: &gatev1.Suite{
				Database:        c.schema.database,
				Invariants:      c.invariants(),
				Judge:           c.judge(),
				Record:          c.request.GetRecord(),
				RecordingDigest: c.request.GetRecordingDigest(),
			},
			Plan: &gatev1.Report{
				Name:     name,
				Partial:  c.request.GetCheck(),
				Replayed: c.request.GetRecordingDigest() != "",
				FailFast: c.request.GetFailFast(),
				Release:  &gatev1.Release{Project: c.project.Config.Name.Value, Sources: map[string]string{}, Checks: map[string]string{}},
			},
		},
	}
	b.Suite.Ignore, b.Suite.MayChange = c.allowances(c.project.Config.Database.Ignore), map[string]*gatev1.Allowances{}
	for _, invariant := range b.Suite.GetInvariants() {
		sql := strings.Join(strings.Fields(invariant.GetSql()), " ")
		b.Plan.Release.Checks["invariant "+checks.InvariantName(invariant)] += fingerprint(sql) // Two may have one label.
	}
	b.addOwnership()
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
	b.addRealScripts()
	for _, name := range slices.Sorted(maps.Keys(b.used)) {
		b.Bundle.Tools = append(b.Bundle.Tools, c.frozenTool(b.used[name]))
		b.Plan.Tools = append(b.Plan.Tools, &gatev1.ToolCode{Name: name, App: c.appOf(b.used[name])})
		if appName := c.appOf(b.used[name]); appName != "" {
			app := b.addApp(appName)
			app.Tools = append(app.Tools, name)
		}
		if proxy := b.used[name].Proxy; proxy != nil &&
			!slices.ContainsFunc(b.Bundle.Upstreams, func(u bundle.Upstream) bool { return u.Name == proxy.Upstream.Value }) {
			b.Bundle.Upstreams = append(b.Bundle.Upstreams, c.frozenUpstream(proxy.Upstream.Value))
		}
	}
	for _, p := range c.policies {
		if slices.ContainsFunc(p.Tools, func(name text) bool { return b.used[name.Value] != nil }) {
			b.Bundle.Policies = append(b.Bundle.Policies, c.frozenPolicy(p))
		}
	}
	b.addRowRules()
	b.addSearches()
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
