package project

import "github.com/shipyard-dev/shipyard/pkg/project/yamldoc"

// A Tool is one item under tools/.
type Tool struct {
	Node        node                  `yaml:",self"`
	Name        text                  `yaml:"name,required"`
	Description text                  `yaml:"description,required"`
	Input       node                  `yaml:"input"`
	ReadOnly    bool                  `yaml:"read_only"`
	Destructive bool                  `yaml:"destructive"`
	Approval    bool                  `yaml:"approval"`
	Draft       bool                  `yaml:"draft"`
	Bind        []yamldoc.Entry[text] `yaml:"bind"`
	Variables   []yamldoc.Entry[text] `yaml:"variables"`
	Sensitive   []text                `yaml:"sensitive"`
	SQL         []Step                `yaml:"sql"`
	Script      text                  `yaml:"script"`
	HTTP        *HTTP                 `yaml:"http"`
	Proxy       *Proxy                `yaml:"proxy"`
	Builtin     text                  `yaml:"builtin"`
	AllowHosts  []text                `yaml:"allow_hosts"`
	Twin        *StandIn              `yaml:"twin"`
	Tests       []ToolTest            `yaml:"tests"`
}

// A Step is SQL of a tool.
type Step struct {
	SQL        text   `yaml:"sql,required,short"`
	ExpectRows *int64 `yaml:"expect_rows"`
	Error      text   `yaml:"error"`
}

// A StandIn is what a tool does in a gate, in place of its body.
type StandIn struct {
	Node   node   `yaml:",self"`
	SQL    []Step `yaml:"sql"`
	Script text   `yaml:"script"`
	Result node   `yaml:"result"`
	App    text   `yaml:"app"`
}

// HTTP is the request that a tool sends.
type HTTP struct {
	Node    node                  `yaml:",self"`
	Method  text                  `yaml:"method"`
	URL     text                  `yaml:"url,required"`
	Headers []yamldoc.Entry[text] `yaml:"headers"`
	Body    node                  `yaml:"body"`
	Form    []yamldoc.Entry[text] `yaml:"form"`
	Timeout text                  `yaml:"timeout"`
}
