package gateworker

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

const agentSessions = 1000

// serveTools makes the handler of the agent's endpoint, with the project's tools over MCP.
func (g *externalAgent) serveTools() error {
	for _, name := range g.c.Agent.Tools {
		tool, err := mcpserve.DefineForAgent(g.e.loaded.bundle, g.e.loaded.toolbox, name)
		if err != nil {
			return err
		}
		g.tools = append(g.tools, tool)
	}
	tools := mcpserve.New(g.life, g, mcpserve.Options{
		Name: g.c.Agent.Name, Version: version.Version,
		Identify: func(*mcp.RequestExtra) (mcpserve.Identity, error) { return mcpserve.Identity{}, nil },
	})
	tools.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if strings.HasPrefix(method, "tools/") {
				g.listed.Store(true)
			}
			// The SDK would refuse it with no trace, and a made-up tool is the agent's behaviour.
			if call, ok := request.(*mcp.CallToolRequest); ok && g.c.Agent.ToolNamed(call.Params.Name) == call.Params.Name {
				return g.Call(ctx, &mcpserve.Call{Tool: call.Params.Name, Arguments: mcpserve.Arguments(call)})
			}
			return next(ctx, method, request)
		}
	})
	g.handler, g.server = http.NewServeMux(), tools.Server
	g.handler.Handle("/mcp", g.endpoint.Sessions(tools.Handler(mcpserve.Limits{SessionsPerToken: agentSessions, Streams: g.life})))
	g.handler.HandleFunc("/", g.answer)
	context.AfterFunc(g.life, func() {
		for session := range tools.Sessions() {
			_ = session.Close()
		}
	})
	return nil
}

func (g *externalAgent) Tools() ([]*mcp.Tool, <-chan struct{}) { return g.tools, nil }

func (g *externalAgent) Call(_ context.Context, call *mcpserve.Call) (result *mcp.CallToolResult, err error) {
	err = g.serve(func() error {
		tool := g.c.Agent.ToolNamed(call.Tool)
		// This is the call that the model asked for, which must not be traced twice.
		if i := slices.IndexFunc(g.waiting, func(w *modelCall) bool { return w.step == nil && w.tool == tool }); i >= 0 {
			g.waiting = slices.Delete(g.waiting, i, i+1)
		}
		// A tool that runs in the agent's own app uses its relay and its proxy.
		if err := g.takeRequests(); err != nil {
			return err
		}
		defer g.nameWriter()
		err := g.c.Call(g.life, &modelv1.ToolCall{Tool: tool, Arguments: string(call.Arguments)})
		result = mcpserve.Text(toolcall.ForModel(g.c.Trace[len(g.c.Trace)-1].GetCall()))
		return err
	})
	return result, err
}
