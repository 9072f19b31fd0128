package project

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
