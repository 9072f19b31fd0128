// Package upstream talks to the MCP servers whose tools a project proxies.
package upstream

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// Folder holds, as NAME.json, the tools of each upstream as a person accepted them.
const Folder = "upstreams"

// File is the path of one.
func File(name string) string { return Folder + "/" + name + ".json" }

// Accepted is the content of such a file.
type Accepted struct {
	// Instructions is nil in a file that was written without asking for them.
	Instructions *string           `json:"instructions,omitempty"`
	Tools        []json.RawMessage `json:"tools"`
}

// Instructions is the name under which an upstream's instructions stand, as JSON, among its tools' definitions.
const Instructions = "(instructions)"

// InstructionsIn returns nil if the definitions say nothing of them.
func InstructionsIn(definitions map[string]string) (text *string) {
	_ = json.Unmarshal([]byte(definitions[Instructions]), &text)
	return text
}

// defining are the fields of a tool that decide what a model or a person makes of it.
var defining = []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations"}

// Define spells a tool's definition so that equal ones are equal text, and returns its name.
func Define(tool []byte) (name, definition string) {
	object := exact.Object(string(tool))
	maps.DeleteFunc(object, func(key string, _ any) bool { return !slices.Contains(defining, key) })
	name, _ = object["name"].(string)
	return name, exact.Canonical(object)
}

// ParseAccepted returns a file's definitions by name.
func ParseAccepted(content []byte) (map[string]string, error) {
	var accepted Accepted
	err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &accepted)
	tools := map[string]string{}
	for _, tool := range accepted.Tools {
		name, definition := Define(tool)
		tools[name] = definition
	}
	if accepted.Instructions != nil {
		tools[Instructions] = exact.String(*accepted.Instructions)
	}
	return tools, err
}
