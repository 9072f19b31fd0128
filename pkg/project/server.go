package project

import "github.com/shipyard-dev/shipyard/pkg/project/yamldoc"

// A Server is one item under servers/.
type Server struct {
	Node         node        `yaml:",self"`
	Name         text        `yaml:"name,required"`
	Description  text        `yaml:"description"`
	Version      text        `yaml:"version"`
	Team         text        `yaml:"team"`
	Tools        []text      `yaml:"tools"`
	Knowledge    []Knowledge `yaml:"knowledge"`
	Agents       []text      `yaml:"agents"`
	MaxRisk      text        `yaml:"max_risk"`
	Transport    text        `yaml:"transport"`
	Port         *int64      `yaml:"port"`
	RegistryName text        `yaml:"registry_name"`
	Target       text        `yaml:"target"`
	AutoRun      bool        `yaml:"auto_run"`
	Others       *Others     `yaml:"others"`
	Gate         ServerGate  `yaml:"gate"`
}

// A ServerGate is what a server is held to besides its tests.
type ServerGate struct {
	Explore *int64 `yaml:"explore"`
}

// An Upstream is another MCP server. The last four fields are read only to say why they cannot work.
type Upstream struct {
	Node      node                  `yaml:",self"`
	URL       text                  `yaml:"url,short"`
	App       text                  `yaml:"app"`
	Headers   []yamldoc.Entry[text] `yaml:"headers"`
	Transport text                  `yaml:"transport"`
	Command   node                  `yaml:"command"`
	Args      node                  `yaml:"args"`
	OAuth     node                  `yaml:"oauth"`
	Auth      node                  `yaml:"auth"`
}

// A Proxy is a tool of an upstream.
type Proxy struct {
	Upstream text `yaml:"upstream,required"`
	Tool     text `yaml:"tool,required"`
}

// A Target is a Docker engine: a context, or an ssh:// or tcp:// host.
type Target struct {
	Node    node `yaml:",self"`
	Host    text `yaml:"host,short"`
	Context text `yaml:"context"`
}
