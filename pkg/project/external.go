package project

import (
	"path"
	"strings"
)

// External is an agent that runs outside Shipyard.
type External struct {
	Node    node   `yaml:",self"`
	Command []text `yaml:"command"`
	Env     []text `yaml:"env"`
	URL     text   `yaml:"url"`
	Code    []text `yaml:"code"`
	App     text   `yaml:"app"`
	Path    text   `yaml:"path"`
	// Tools are the agent's own, and ReadOnly those of them that change nothing.
	Tools    []text        `yaml:"tools"`
	ReadOnly []text        `yaml:"read_only"`
	Outside  []FetchAnswer `yaml:"outside"`
	Timeout  *int64        `yaml:"timeout_seconds"`
}

// IsAgentFile reports whether a path is that of an agent's own file.
func IsAgentFile(file string) bool {
	parts := strings.Split(strings.TrimSuffix(file, path.Ext(file)), "/")
	return len(parts) == 3 && parts[0] == "agents" && strings.EqualFold(parts[2], "agent")
}
