// Package toolimport makes tool files from an OpenAPI document, or from the tools that an upstream lists.
package toolimport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.yaml.in/yaml/v4"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

// A Tool is the content of one file.
type Tool struct {
	Name        string            `yaml:"name"`
	Description string            `yaml:"description"`
	ReadOnly    bool              `yaml:"read_only,omitempty"`
	Destructive bool              `yaml:"destructive,omitempty"`
	Draft       bool              `yaml:"draft,omitempty"`
	Input       object            `yaml:"input,omitempty"`
	HTTP        *request          `yaml:"http,omitempty"`
	Proxy       map[string]string `yaml:"proxy,omitempty,flow"`
	Twin        object            `yaml:"twin,omitempty,flow"`

	// Skipped says why it cannot be a tool.
	Skipped error `yaml:"-"`
	// LeftOut names the optional arguments that a tool cannot send.
	LeftOut []string `yaml:"-"`
}

type object = map[string]any

// YAML spells the tool's file.
func (t *Tool) YAML() ([]byte, error) {
	var file bytes.Buffer
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(t), encoder.Close())
	return file.Bytes(), err
}

// makeDraft is for a tool that has no app. Its stand-in does nothing, so nothing may use it until that is written.
func (t *Tool) makeDraft() { t.Draft, t.Twin = true, object{"result": object{}} }

var notInName = lazy.Regexp(`[^A-Za-z0-9_.-]+`)

// names gives each tool a name that is allowed, and that no other has to a model or a file system.
type names map[string]bool

func (taken names) add(wanted string) string {
	base := cmp.Or(strings.Trim(notInName().ReplaceAllString(wanted, "_"), "_.-"), "tool")
	for n := 1; ; n++ {
		name := base
		if n > 1 {
			name = fmt.Sprintf("%s_%d", base, n)
		}
		wire := modelname.ClientName(name)
		if wire != modelname.WireName(name) {
			name = wire
		}
		if key := strings.ToLower(wire); !taken[key] {
			taken[key] = true
			return name
		}
	}
}

// FromUpstream takes an upstream's accepted definitions. As in MCP, a tool is destructive unless it says otherwise.
func FromUpstream(name string, definitions map[string]string, prefix string, hasApp bool) (tools []*Tool) {
	taken := names{}
	for _, listed := range slices.Sorted(maps.Keys(definitions)) {
		if listed == upstream.Instructions {
			continue
		}
		var source mcp.Tool
		err := json.Unmarshal([]byte(definitions[listed]), &source)
		hints := cmp.Or(source.Annotations, &mcp.ToolAnnotations{})
		tool := &Tool{
			Name:        taken.add(prefix + listed),
			Description: cmp.Or(strings.TrimSpace(source.Description), source.Title, listed),
			ReadOnly:    hints.ReadOnlyHint,
			Destructive: !hints.ReadOnlyHint && *cmp.Or(hints.DestructiveHint, new(true)),
			Proxy:       map[string]string{"upstream": name, "tool": listed},
			Skipped:     err,
		}
		if !hasApp {
			tool.makeDraft()
		}
		tools = append(tools, tool)
	}
	return tools
}
