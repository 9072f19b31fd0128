package bundle

import "slices"

// An App is a program of the team's that a gate runs on a twin.
type App struct {
	Name       string   `json:"name"`
	Command    []string `json:"command"`
	Code       []string `json:"code,omitempty"`
	CodeDigest string   `json:"code_digest,omitempty"`
	// Env has names to inherit, and NAME=value.
	Env []string `json:"env,omitempty"`
	// Ready is a path. Settled is a path, or else a query.
	Ready   string `json:"ready,omitempty"`
	Settled string `json:"settled,omitempty"`
	// Reset runs between attempts. With Restart the app is started again instead.
	Reset   []string `json:"reset,omitempty"`
	Restart bool     `json:"restart,omitempty"`
	// Stdio means that it speaks MCP on its standard input and output.
	Stdio bool `json:"stdio,omitempty"`
	// Database means that the project has one, so the app is given the live one if the bundle starts it.
	Database bool `json:"database,omitempty"`
	// Dir is where its code was found and checked, in a bundle that was read from a folder.
	Dir string `json:"-"`
	// Tools names those whose calls it answers in a gate.
	Tools []string `json:"tools,omitempty"`
}

// AppOf returns the app that a tool runs in during a gate, or nil.
func (b *Bundle) AppOf(tool string) *App {
	apps := b.Server.Apps
	if i := slices.IndexFunc(apps, func(app App) bool { return slices.Contains(app.Tools, tool) }); i >= 0 {
		return &apps[i]
	}
	return nil
}
