package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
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

// sharedItems has those of a project by keys such as "tool accounts.get".
type sharedItems struct {
	*project.Project
	items map[string]*bundlerv1.LibraryItem
	// binding lists what comes with each tool: its policies, its upstream and its apps.
	binding map[string][]string
}

func newSharedItems(p *project.Project, files []*bundlerv1.SourceFile) *sharedItems {
	s := &sharedItems{p, map[string]*bundlerv1.LibraryItem{}, map[string][]string{}}
	add := func(kind, name, description, definition string) {
		s.items[kind+" "+name] = &bundlerv1.LibraryItem{
			Name:        name,
			Description: strings.TrimSpace(description),
			Definition:  definition,
		}
	}
	for _, tool := range p.Tools {
		add("tool", tool.Name.Value, tool.Description.Value, definition(tool.Node, "tests"))
		for _, app := range p.Config.WithCompanions(p.Config.AppOf(tool)) {
			s.binding[tool.Name.Value] = append(s.binding[tool.Name.Value], "app "+app)
		}
		if proxy := tool.Proxy; proxy != nil {
			name := proxy.Upstream.Value + "/" + proxy.Tool.Value
			accepted := p.Accepted(proxy.Upstream.Value)
			text := accepted[proxy.Tool.Value]
			if instructions := upstream.InstructionsIn(accepted); instructions != nil {
				text += *instructions
			}
			add("upstream tool", name, "", text)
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
	for _, app := range p.Config.Apps {
		name := app.Key.Value
		add("app", name, "", definition(app.Value.Node, "outside")+contentOf(files, codedigest.AppFile(name)))
	}
	if profiles := p.Config.Node.Get("profiles"); profiles != nil {
		for i, name := range profiles.Keys {
			add("profile", name.Value, "", definition(profiles.Items[i]))
		}
	}
	return s
}

// uses adds the fingerprints of some tools and their policies, and of an agent's own shared items.
func (s *sharedItems) uses(sources map[string]string, tools []text, agent *project.Agent) {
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
func (s *sharedItems) usesAgent(sources map[string]string, agent *project.Agent) {
	if agent != nil {
		s.uses(sources, nil, agent)
		sources["agent "+agent.Name.Value] = fingerprint(definition(agent.Node, "gate", "test_packs"))
	}
}
