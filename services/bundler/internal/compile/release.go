package compile

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/lazyre"
	"github.com/shipyard-dev/shipyard/pkg/outbound"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/project"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/yamldoc"
)

// definition is an item's JSON without the named keys, so that layout and comments do not count.
func definition(n node, without ...string) string {
	value := n.JSON(nil)
	if object, ok := value.(map[string]any); ok {
		maps.DeleteFunc(object, func(key string, _ any) bool { return slices.Contains(without, key) })
	}
	return exact.String(value)
}

func fingerprint(text string) string { return blobs.Digest([]byte(text))[len("sha256:"):][:16] }

// A shelf has the shared items of a project by keys such as "tool accounts.get".
type shelf struct {
	*project.Project
	items map[string]*bundlerv1.LibraryItem
	// binding lists what comes with each tool: its policies, and its upstream.
	binding map[string][]string
}

func newShelf(p *project.Project) *shelf {
	s := &shelf{p, map[string]*bundlerv1.LibraryItem{}, map[string][]string{}}
	add := func(kind, name, description, definition string) {
		s.items[kind+" "+name] = &bundlerv1.LibraryItem{Name: name, Description: strings.TrimSpace(description), Definition: definition}
	}
	for _, tool := range p.Tools {
		add("tool", tool.Name.Value, tool.Description.Value, definition(tool.Node, "tests"))
		if proxy := tool.Proxy; proxy != nil {
			name := proxy.Upstream.Value + "/" + proxy.Tool.Value
			add("upstream tool", name, "", p.Accepted(proxy.Upstream.Value)[proxy.Tool.Value])
			s.binding[tool.Name.Value] = append(s.binding[tool.Name.Value], "upstream "+proxy.Upstream.Value, "upstream tool "+name)
		}
	}
	for _, policy := range p.Policies {
		add("policy", policy.Name.Value, policy.Description.Value, definition(policy.Node, "description"))
		for _, tool := range policy.Tools {
			s.binding[tool.Value] = append(s.binding[tool.Value], "policy "+policy.Name.Value)
		}
	}
	for name, block := range p.Blocks {
		add("block", name, "", block)
	}
	for _, upstream := range p.Config.Upstreams {
		add("upstream", upstream.Key.Value, "", definition(upstream.Value.Node))
	}
	if profiles := p.Config.Node.Get("profiles"); profiles != nil {
		for i, name := range profiles.Keys {
			add("profile", name.Value, "", definition(profiles.Items[i]))
		}
	}
	return s
}

// uses adds the fingerprints of some tools and their policies, and of an agent's own shared items.
func (s *shelf) uses(sources map[string]string, tools []text, agent *project.Agent) {
	var keys []string
	if agent != nil {
		tools, keys = agent.Tools, append(keys, "profile "+agent.Profile.Value)
		s.usesKnowledge(sources, agent.Knowledge)
		for _, block := range agent.Inherit {
			keys = append(keys, "block "+block.Value)
		}
	}
	for _, tool := range tools {
		keys = append(append(keys, "tool "+tool.Value), s.binding[tool.Value]...)
	}
	for _, key := range keys {
		if item := s.items[key]; item != nil {
			sources[key] = fingerprint(item.GetDefinition())
		}
	}
}

// usesAgent counts the agent's own file too, for a server that holds it.
func (s *shelf) usesAgent(sources map[string]string, agent *project.Agent) {
	if agent != nil {
		s.uses(sources, nil, agent)
		sources["agent "+agent.Name.Value] = fingerprint(definition(agent.Node, "gate", "test_packs"))
	}
}

// Describe lists what a project holds, as far as its files can be read.
func Describe(source *bundlerv1.Source, packs PackLister) *bundlerv1.Library {
	c := open(source, nil)
	p := c.project
	s, library := newShelf(p), &bundlerv1.Library{Project: p.Config.Name.Value, HasLiveDatabase: p.Config.Database.Live.Value != ""}
	agents, packUsers := map[string]*project.Agent{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(p.Agents)) {
		target := &bundlerv1.LibraryTarget{Name: name, Sources: map[string]string{}, Port: bundle.DefaultPort}
		if agents[name] = p.Agent(name); agents[name] != nil {
			target.Team, target.Goal = agents[name].Team.Value, agents[name].Goal.Value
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
			Server: true, DockerTarget: server.Target.Value, AutoRun: server.AutoRun, Port: port, Definition: definition(server.Node), Offers: s.offers(server),
		})
	}
	for _, entry := range p.Config.Targets {
		library.DockerTargets = append(library.DockerTargets, &bundlerv1.DockerTarget{Name: entry.Key.Value, Host: entry.Value.Host.Value, Context: entry.Value.Context.Value})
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
	lists := map[string]*[]*bundlerv1.LibraryItem{"tool": &library.Tools, "policy": &library.Policies, "block": &library.Blocks, "profile": &library.Profiles}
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

var (
	variableReference = lazyre.New(`\$\{\w+(:-)?([^}]*)\}`)
	passwordSetting   = lazyre.New(`(?i)(^|[\s?&])(ssl)?password\s*=\s*[^\s&]`)
)

// liveURL refuses a password that is written out, since it would be frozen into the bundle.
func (c *compiler) liveURL() string {
	live := c.project.Config.Database.Live
	if _, err := outbound.ParseEnv(live.Value); err != nil {
		c.Add(live.Pos, "%v", err)
	}
	written := variableReference.ReplaceAllString(live.Value, "$2")
	password := ""
	if address, err := url.Parse(written); err == nil {
		password, _ = address.User.Password()
	}
	if password != "" || passwordSetting.MatchString(written) {
		c.Add(yamldoc.Pos{Path: live.Path, Line: live.Line}, "live holds a password; put the URL or the password in a variable, and write ${NAME} here")
	}
	return live.Value
}
