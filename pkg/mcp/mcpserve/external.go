package mcpserve

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// DefineForAgent describes a tool to an external agent, under a name that every model provider takes.
// Its results are what a model would be told, so they follow no output schema.
func DefineForAgent(b *bundle.Bundle, toolbox *toolcall.Toolbox, name string) (*mcp.Tool, error) {
	tool, err := Define(b, toolbox, bundle.Offer{Name: name, Description: b.Tool(name).Description})
	if err == nil {
		tool.Name, tool.OutputSchema = modelname.WireName(name), nil
	}
	return tool, err
}
