package source

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// TwinDatabase is what the project's twins are made from, once it is uploaded.
func (p *Project) TwinDatabase() *twinv1.Database {
	return p.config().TwinDatabase(p.GetDatabaseFiles())
}

// Apps returns an app after its companions.
func (p *Project) Apps(name string) (apps []bundle.App) {
	config := p.config()
	for _, name := range config.WithCompanions(name) {
		apps = append(apps, config.Runnable(name))
	}
	return apps
}

// UsesApps reports whether the gate of an agent or a server runs a tool in an app.
func (p *Project) UsesApps(name string) bool {
	config := p.config()
	if len(config.Apps) == 0 {
		return false
	}
	agents, tools := []string{name}, []string{}
	for _, server := range readAll[project.Server](p, "servers/") {
		if server.Name.Value == name {
			agents, tools = yamldoc.Values(server.Agents), yamldoc.Values(server.Tools)
		}
	}
	for _, name := range agents {
		for _, agent := range readAll[project.Agent](p, "agents/"+name+"/agent.") {
			tools = append(tools, yamldoc.Values(agent.Tools)...)
		}
	}
	return slices.ContainsFunc(readAll[project.Tool](p, "tools/"), func(tool *project.Tool) bool {
		return slices.Contains(tools, tool.Name.Value) && config.AppOf(tool) != ""
	})
}

// readAll reads the items of the files whose paths begin with a prefix.
func readAll[T any](p *Project, prefix string) (items []*T) {
	for _, file := range p.GetFiles() {
		if strings.HasPrefix(strings.ToLower(file.GetPath()), strings.ToLower(prefix)) {
			items = append(items, project.Read[T](file.GetContent())...)
		}
	}
	return items
}
