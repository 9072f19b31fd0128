package project

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// An App is one entry under apps in shipyard.yaml.
type App struct {
	Node    node          `yaml:",self"`
	Command []text        `yaml:"command,required"`
	Code    []text        `yaml:"code"`
	Env     []text        `yaml:"env"`
	With    []text        `yaml:"with"`
	Ready   text          `yaml:"ready"`
	Settled text          `yaml:"settled"`
	Reset   []text        `yaml:"reset"`
	Restart bool          `yaml:"restart"`
	Outside []FetchAnswer `yaml:"outside"`
}

// App returns an entry under apps. Its Node is nil if there is none.
func (c *Config) App(name string) App {
	if i := slices.IndexFunc(c.Apps, func(entry yamldoc.Entry[App]) bool { return entry.Key.Value == name }); i >= 0 {
		return c.Apps[i].Value
	}
	return App{}
}

// Runnable returns an app as it is started, without its code's digest.
func (c *Config) Runnable(name string) bundle.App {
	source := c.App(name)
	return bundle.App{
		Name: name, Command: yamldoc.Values(source.Command), Env: yamldoc.Values(source.Env), Code: yamldoc.Values(source.Code),
		Ready: source.Ready.Value, Settled: strings.TrimSpace(source.Settled.Value),
		Reset: yamldoc.Values(source.Reset), Restart: source.Restart,
		Stdio: slices.ContainsFunc(c.Upstreams, func(entry yamldoc.Entry[Upstream]) bool {
			return entry.Value.App.Value == name && !entry.Value.URL.Given()
		}),
	}
}

// WithCompanions names the apps that start for one, in the order in which they do. It is the last.
func (c *Config) WithCompanions(name string) (names []string) {
	seen := map[string]bool{"": true}
	var visit func(string)
	visit = func(name string) {
		if !seen[name] {
			seen[name] = true
			for _, companion := range c.App(name).With {
				visit(companion.Value)
			}
			names = append(names, name)
		}
	}
	visit(name)
	return names
}

// AppOf names the app that a tool runs in during a gate. A stand-in of the tool's own comes before its upstream's app.
func (c *Config) AppOf(tool *Tool) string {
	if tool.Twin != nil {
		return tool.Twin.App.Value
	}
	for _, entry := range c.Upstreams {
		if tool.Proxy != nil && entry.Key.Value == tool.Proxy.Upstream.Value {
			return entry.Value.App.Value
		}
	}
	return ""
}
