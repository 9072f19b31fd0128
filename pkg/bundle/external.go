package bundle

import (
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
)

// OwnModel stands for the model of an external agent that chooses its own.
const OwnModel = "external"

// NoTool names the step of a trace that has what an external agent sent outside, if no one call of its own did.
const NoTool = "(the agent)"

// External says how a gate reaches an agent that Shipyard does not run.
type External struct {
	Command        []string `json:"command,omitempty"`
	Env            []string `json:"env,omitempty"`
	URL            string   `json:"url,omitempty"`
	Code           []string `json:"code"`
	CodeDigest     string   `json:"code_digest"`
	TimeoutSeconds int      `json:"timeout_seconds"`
	// App answers each turn at Path.
	App  string `json:"app,omitempty"`
	Path string `json:"path,omitempty"`
	// Tools names those that the agent runs by itself.
	Tools []string `json:"tools,omitempty"`
	// Prices are by model, for an agent that chooses its own.
	Prices map[string]*Price `json:"prices,omitempty"`
}

// ExternalAgent is nil unless the bundle is that of an external agent.
func (b *Bundle) ExternalAgent() *Agent {
	for i := range b.Agents {
		if b.Agents[i].External != nil {
			return &b.Agents[i]
		}
	}
	return nil
}

// AllTools lists the project's tools that an agent has, and an external one's own.
func (a *Agent) AllTools() []string {
	if a.External == nil {
		return a.Tools
	}
	return slices.Concat(a.Tools, a.External.Tools)
}

// ToolNamed undoes modelname.WireName. Any other name comes back as it is.
func (a *Agent) ToolNamed(wire string) string {
	for _, name := range a.Tools {
		if modelname.WireName(name) == wire {
			return name
		}
	}
	return wire
}
