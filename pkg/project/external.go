package project

// External is an agent that runs outside Shipyard.
type External struct {
	Node    node   `yaml:",self"`
	Command []text `yaml:"command"`
	Env     []text `yaml:"env"`
	URL     text   `yaml:"url"`
	Code    []text `yaml:"code"`
	Timeout *int64 `yaml:"timeout_seconds"`
}
