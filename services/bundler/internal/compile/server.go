package compile

import (
	"cmp"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A contribution is one kind of content that a server can have.
type contribution struct {
	// named lists the items of this kind that a server asks for, and prefix begins their tools' names.
	named  func(*sharedItems, *project.Server) []text
	prefix string
	// add fills in their defaults, validates them, and puts them in the bundle and the suite.
	add func(*targetBuilder, *project.Server)
	// fingerprint adds the sources that they are made from.
	fingerprint func(s *sharedItems, sources map[string]string, server *project.Server)
}

var contributions = []contribution{
	{
		named: func(_ *sharedItems, server *project.Server) []text { return server.Tools }, add: (*targetBuilder).addTools,
		fingerprint: func(s *sharedItems, sources map[string]string, server *project.Server) {
			s.uses(sources, server.Tools, nil)
		},
	},
	{
		named: (*sharedItems).searchNames,
		add: func(b *targetBuilder, server *project.Server) {
			b.Bundle.Server.Tools = append(b.Bundle.Server.Tools, b.useKnowledge(server.Knowledge)...)
		},
		fingerprint: func(s *sharedItems, sources map[string]string, server *project.Server) {
			s.usesKnowledge(sources, server.Knowledge)
		},
	},
	{
		named: func(_ *sharedItems, server *project.Server) []text { return server.Agents }, prefix: bundle.AskPrefix,
		add: (*targetBuilder).addAgents,
		fingerprint: func(s *sharedItems, sources map[string]string, server *project.Server) {
			for _, name := range server.Agents {
				if s.Agents[name.Value] != nil {
					s.usesAgent(sources, s.Agent(name.Value))
				}
			}
		},
	},
}

func portOf(server *project.Server) int64 {
	return *cmp.Or(server.Port, new(int64(bundle.DefaultPort)))
}

// usedBy goes by what a server's fields mean, so that spelling out a default or quoting a version changes no digest.
func (s *sharedItems) usedBy(server *project.Server) map[string]string {
	sources, usual := map[string]string{}, defaultServer(server.Name.Value, server.Description.Value)
	fields := []any{
		usual.Description, server.Team.Value, cmp.Or(server.Version.Value, usual.Version), portOf(server),
		cmp.Or(strings.ToUpper(server.MaxRisk.Value), string(usual.MaxRisk)), cmp.Or(server.Transport.Value, usual.Transport),
	}
	for _, kind := range contributions {
		kind.fingerprint(s, sources, server)
		fields = append(fields, strings.Join(yamldoc.Values(kind.named(s, server)), " "))
	}
	if server.RegistryName.Value != "" {
		fields = append(fields, server.RegistryName.Value)
	}
	sources["server "+server.Name.Value] = fingerprint(exact.String(fields))
	return sources
}

// offers lists the names of the tools that a server's clients see.
func (s *sharedItems) offers(server *project.Server) (names []string) {
	for _, kind := range contributions {
		for _, name := range kind.named(s, server) {
			names = append(names, kind.prefix+name.Value)
		}
	}
	return names
}

const reservedPrefix = "shipyard_"

var (
	// The version is an image's tag too.
	versionPattern = lazy.Regexp(`^\w[\w.-]{0,63}$`)
	// This is the MCP registry's own rule.
	registryNamePattern = lazy.Regexp(`^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$`)
	risks               = map[string]bundle.Risk{"L0": "L0", "L1": "L1", "L2": "L2", "L3": "L3", "L4": "L4", "L5": "L5"}
	transports          = map[string]string{"http": "http", "stdio": "stdio", "both": "both"}
)

func defaultServer(name, description string) bundle.Server {
	return bundle.Server{
		Name:        name,
		Description: cmp.Or(strings.TrimSpace(description), name),
		Version:     "0.1.0",
		MaxRisk:     "L5",
		Transport:   "both",
		Port:        bundle.DefaultPort,
	}
}

func (b *targetBuilder) addServer(source *project.Server) {
	b.checkName("a server", source.Name)
	server := &b.Bundle.Server
	*server = defaultServer(source.Name.Value, source.Description.Value)
	server.Port = b.bounded(source.Node.Get("port"), "port", source.Port, bundle.DefaultPort, 65535)
	if server.Version = cmp.Or(source.Version.Value, server.Version); !versionPattern().MatchString(server.Version) {
		b.Add(source.Version.Pos, "a version has up to 64 letters, digits, dots and dashes, such as 1.2.0")
	}
	server.Registry = source.RegistryName.Value
	if source.RegistryName.Given() && !registryNamePattern().MatchString(server.Registry) {
		b.Add(source.RegistryName.Pos, "a registry name is NAMESPACE/NAME, such as io.github.acme/desk")
	}
	if risk, ok := lookup(
		b.compiler,
		"risk",
		text{Pos: source.MaxRisk.Pos, Value: strings.ToUpper(source.MaxRisk.Value)},
		risks,
	); ok {
		server.MaxRisk = risk
	}
	if transport, ok := lookup(b.compiler, "transport", source.Transport, transports); ok {
		server.Transport = transport
	}
	if source.Target.Value != "local" {
		lookup(b.compiler, "target", source.Target, b.dockerTargets)
	}
	b.server, b.Plan.Release.Team, b.Plan.Release.Sources = source, source.Team.Value, b.shared.usedBy(source)

	offered := map[string]yamldoc.Pos{}
	for _, kind := range contributions {
		kind.add(b, source)
		for _, name := range kind.named(b.shared, source) {
			name.Value = kind.prefix + name.Value
			if strings.HasPrefix(strings.ToLower(modelname.WireName(name.Value)), reservedPrefix) {
				b.Add(name.Pos, "%q starts with %s, which is kept for Shipyard's own tools", name.Value, reservedPrefix)
			}
			name.Value = modelname.ClientName(name.Value)
			b.unique("tool", name, offered)
		}
	}
	if len(offered) == 0 {
		b.Add(source.Node.Pos, "server %q has no tools, knowledge or agents", source.Name.Value)
	}
}

func (b *targetBuilder) addTools(server *project.Server) {
	var tests []*gatev1.Scenario
	for _, t := range b.useTools(server.Tools) {
		b.Bundle.Server.Tools, tests = append(b.Bundle.Server.Tools, t.Name.Value), append(tests, b.testsOf(t)...)
	}
	b.addToolLane(tests)
	b.allowOthers("", server.Others)
	b.addSearchable("", tests, server.Node.Get("gate"), server.Gate.Explore)
}

func (b *targetBuilder) testsOf(t *tool) []*gatev1.Scenario {
	if t.search != nil {
		return nil // They come with its index.
	}
	if len(t.Tests) == 0 {
		b.Add(t.Name.Pos, "tool %q has no tests, so it cannot be gated or shipped by itself", t.Name.Value)
	}
	return b.toolTests(t)
}

// addLoneTool lets one tool's tests be run, a draft's too. Such a bundle is never whole.
func (b *targetBuilder) addLoneTool(t *tool) {
	b.used[t.Name.Value], b.Plan.Partial = t, true
	b.Bundle.Server = defaultServer(t.Name.Value, t.Description.Value)
	b.addToolLane(b.playsOf(t))
}

// playsOf is a lone tool's tests, or the one call that the request wants to try.
func (b *targetBuilder) playsOf(t *tool) []*gatev1.Scenario {
	try := b.request.GetTry()
	if try == nil {
		return b.testsOf(t)
	}
	return []*gatev1.Scenario{{
		Name: t.Name.Value + "/try", CallerJson: cmp.Or(try.GetCallerJson(), "{}"),
		Approvals:  gatev1.Approvals_APPROVALS_APPROVE,
		Call:       &modelv1.ToolCall{Tool: t.Name.Value, Arguments: cmp.Or(try.GetArgumentsJson(), "{}")},
		Assertions: []*gatev1.Assertion{{Source: "the call succeeds", Critical: true, Kind: &gatev1.Assertion_ResultJson{}}},
	}}
}

func (b *targetBuilder) addAgents(server *project.Server) {
	for _, name := range server.Agents {
		if _, ok := lookup(b.compiler, "agent", name, b.project.Agents); ok && b.Bundle.Agent(name.Value) == nil {
			b.addAgent(name.Value)
		}
	}
}
