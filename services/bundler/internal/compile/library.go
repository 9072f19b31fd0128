package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
)

// Describe lists what a project holds, as far as its files can be read.
func Describe(source *bundlerv1.Source, packs PackLister) *bundlerv1.Library {
	c := open(source, nil)
	p := c.project
	s, library := newSharedItems(p, source.GetFiles()),
		&bundlerv1.Library{Project: p.Config.Name.Value, HasLiveDatabase: p.Config.Database.Live.Value != ""}
	agents, packUsers := map[string]*project.Agent{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.Agents)) {
		target := &bundlerv1.LibraryTarget{Name: name, Sources: map[string]string{}, Port: bundle.DefaultPort}
		if agents[name] = p.Agent(name); agents[name] != nil {
			target.Team, target.Goal = agents[name].Team.Value, agents[name].Goal.Value
			target.External = agents[name].External != nil
			s.uses(target.GetSources(), nil, agents[name])
			for _, pack := range agents[name].TestPacks {
				packUsers[pack.Value] = append(packUsers[pack.Value], name)
			}
		}
		library.Targets = append(library.Targets, target)
	}
	for _, server := range p.Servers {
		port := int32(portOf(server))
		if server.Transport.Value == "stdio" {
			port = 0
		}
		library.Targets = append(library.Targets, &bundlerv1.LibraryTarget{
			Name: server.Name.Value, Team: server.Team.Value, Goal: server.Description.Value, Sources: s.usedBy(server),
			Server: true, DockerTarget: server.Target.Value, AutoRun: server.AutoRun, Port: port,
			Definition: definition(server.Node), Offers: s.offers(server),
		})
	}
	for _, entry := range p.Config.Targets {
		library.DockerTargets = append(
			library.DockerTargets,
			&bundlerv1.DockerTarget{Name: entry.Key.Value, Host: entry.Value.Host.Value, Context: entry.Value.Context.Value},
		)
	}
	for _, target := range library.GetTargets() {
		for key := range target.GetSources() {
			if item := s.items[key]; item != nil {
				item.UsedBy = append(item.UsedBy, target.GetName())
			}
		}
	}
	describeKnowledge(p, library)
	c.rateTools(s)
	lists := map[string]*[]*bundlerv1.LibraryItem{
		"tool":    &library.Tools,
		"policy":  &library.Policies,
		"block":   &library.Blocks,
		"profile": &library.Profiles,
	}
	for _, key := range slices.Sorted(maps.Keys(s.items)) {
		if kind, _, _ := strings.Cut(key, " "); lists[kind] != nil {
			*lists[kind] = append(*lists[kind], s.items[key])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Packs)) {
		pack := packs.list(p, name)
		pack.UsedBy = packUsers[name]
		library.Packs = append(library.Packs, pack)
	}
	return library
}
