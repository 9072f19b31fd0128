package gateworker

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/openaiapi"
)

const (
	agentSessions       = 1000
	largestAgentRequest = 32 << 20
)

// open serves the external's three URLs for as long as it lives.
func (g *externalAgent) open() (err error) {
	for _, name := range g.c.Agent.Tools {
		tool, err := mcpserve.DefineForAgent(g.e.loaded.bundle, g.e.loaded.toolbox, name)
		if err != nil {
			return err
		}
		g.tools = append(g.tools, tool)
	}
	if g.turn.DatabaseURL, err = g.presence.Relay(
		g.life,
		g.e.twin.Opened.GetUrl(),
		func() { g.connected.Store(true) },
	); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	tools := mcpserve.New(
		g.life,
		g,
		mcpserve.Options{
			Name:    g.c.Agent.Name,
			Version: version.Version,
			Identify: func(*mcp.RequestExtra) (mcpserve.Identity, error) {
				return mcpserve.Identity{}, nil
			},
		},
	)
	tools.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if strings.HasPrefix(method, "tools/") {
				g.connected.Store(true)
			}
			// The SDK would refuse it with no trace, and a made-up tool is the agent's behaviour.
			if call, ok := request.(*mcp.CallToolRequest); ok && g.c.Agent.ToolNamed(call.Params.Name) == call.Params.Name {
				return g.Call(ctx, &mcpserve.Call{Tool: call.Params.Name, Arguments: mcpserve.Arguments(call)})
			}
			return next(ctx, method, request)
		}
	})
	mux, bearer := http.NewServeMux(), []byte("Bearer "+g.turn.Token)
	mux.Handle(
		"/mcp",
		g.presence.Sessions(tools.Handler(mcpserve.Limits{SessionsPerToken: agentSessions, Streams: g.life})),
	)
	mux.HandleFunc("/v1/", g.complete)
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		ConnState:         g.presence.ConnState,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), bearer) != 1 {
				http.Error(w, "this needs the turn's token as a bearer token", http.StatusUnauthorized)
				return
			}
			mux.ServeHTTP(w, r)
		}),
	}
	server.SetKeepAlivesEnabled(false)
	g.server = tools.Server
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	context.AfterFunc(g.life, func() {
		_ = server.Close()
		for session := range tools.Sessions() {
			_ = session.Close()
		}
	})
	g.turn.MCPURL, g.turn.OpenAIBaseURL = "http://"+listener.Addr().String()+"/mcp",
		"http://"+listener.Addr().String()+"/v1"
	return nil
}

// serve does one thing that the agent asked for. A failure cuts the attempt off, whatever the agent makes of it.
func (g *externalAgent) serve(work func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() == nil {
		if err := work(); err != nil {
			g.end(err)
		}
	}
	return context.Cause(g.life)
}

func (g *externalAgent) Tools() ([]*mcp.Tool, <-chan struct{}) { return g.tools, nil }

func (g *externalAgent) Call(_ context.Context, call *mcpserve.Call) (result *mcp.CallToolResult, err error) {
	err = g.serve(func() error {
		err := g.c.Call(g.life, &modelv1.ToolCall{Tool: g.c.Agent.ToolNamed(call.Tool), Arguments: string(call.Arguments)})
		result = mcpserve.Text(toolcall.ForModel(g.c.Trace[len(g.c.Trace)-1].GetCall()))
		return err
	})
	return result, err
}

func (g *externalAgent) complete(w http.ResponseWriter, r *http.Request) {
	request, readErr := openaiapi.Read(http.MaxBytesReader(w, r.Body, largestAgentRequest))
	if r.URL.Path != "/v1/chat/completions" {
		readErr = fmt.Errorf("only /v1/chat/completions is served, not %.100q", r.URL.Path)
	}
	var response *modelv1.ChatResponse
	if err := g.serve(func() (err error) {
		if readErr != nil {
			return fmt.Errorf("the agent's request to its model cannot be served: %w", readErr)
		}
		response, err = g.chat(request)
		return err
	}); err != nil {
		openaiapi.Refuse(w, err)
		return
	}
	request.Answer(w, response)
}

// chat traces the cost but not the text: only the agent's reply reaches the user.
func (g *externalAgent) chat(asked *openaiapi.Request) (*modelv1.ChatResponse, error) {
	if g.steps++; g.steps > g.c.Agent.MaxSteps {
		return nil, fmt.Errorf("the agent asked its model more often than max_steps, which is %d", g.c.Agent.MaxSteps)
	}
	model := g.c.Agent.Models[0]
	if model.Name == bundle.OwnModel {
		if _, _, err := modelname.Parse(asked.Model); err != nil {
			asked.Model = modelname.OpenAI + "/" + asked.Model
		}
		model = bundle.Model{Name: asked.Model, Price: g.c.Agent.External.Prices[asked.Model]}
	}
	request, start := model.Request(g.c.Agent.Sampling), time.Now()
	asked.Fill(request, g.kept)
	response, err := g.e.Chat(g.life, request)
	step := &gatev1.ModelStep{Model: model.Name, Usage: response.GetUsage()}
	if err != nil {
		failure := status.Convert(err)
		for _, detail := range failure.Details() {
			step.Usage, _ = detail.(*modelv1.Usage)
		}
		err, step.Error = &agent.ModelError{Status: failure}, failure.Message()
	}
	for _, call := range response.GetMessage().GetCalls() {
		g.kept[call.GetId()] = response.GetMessage().GetProviderData()
	}
	return response, errors.Join(
		err,
		g.record(&gatev1.Step{LatencyMicros: time.Since(start).Microseconds(), Kind: &gatev1.Step_Model{Model: step}}),
	)
}
