package project

import "github.com/shipyard-dev/shipyard/pkg/project/yamldoc"

// A FetchAnswer is one request that a script or an app makes in a gate, and what it gets back.
type FetchAnswer struct {
	Node    node                  `yaml:",self"`
	Method  text                  `yaml:"method"`
	URL     text                  `yaml:"url,required"`
	Status  *int64                `yaml:"status"`
	Headers []yamldoc.Entry[text] `yaml:"headers"`
	Body    node                  `yaml:"body"`
}
