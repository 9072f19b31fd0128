package mcpserve

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/inputschema"
)

// forClients gives a tool a name and an input that the strictest clients take.
func forClients(own *mcp.Tool) *mcp.Tool {
	tool := *own
	if tool.Name = modelname.ClientName(own.Name); tool.Name != own.Name {
		// Other descriptions, and policies' messages, use the project's name.
		tool.Description = strings.TrimSpace(tool.Description + " (Also known as " + own.Name + ".)")
	}
	schema := exact.String(own.InputSchema)
	if portable, description := inputschema.Portable(schema, tool.Description); portable != schema {
		tool.InputSchema, tool.Description = json.RawMessage(portable), description
	}
	return &tool
}

// eitherSpelling lets a call have the project's name for a tool, as well as the listed one.
func eitherSpelling(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil {
			// The SDK finds the tool by its listed name. A refusal is recorded under the name that was sent.
			sent := call.Params.Name
			call.Params.Name = modelname.ClientName(sent)
			defer func() { call.Params.Name = sent }()
		}
		return next(ctx, method, request)
	}
}
