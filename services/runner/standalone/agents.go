package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

// A Router is the model router, in this process.
type Router interface {
	Chat(context.Context, *modelv1.ChatRequest) (*modelv1.ChatResponse, error)
	Embed(context.Context, *modelv1.EmbedRequest) (*modelv1.EmbedResponse, error)
	Probe(context.Context, *modelv1.ProbeRequest) (*modelv1.ProbeResponse, error)
	Close()
}

func (s *Server) refuseDummies() error {
	for _, a := range s.bundle.Agents {
		if model := a.Models[0].Name; modelname.IsDummy(model) {
			return fmt.Errorf(
				"agent %s was gated with %s, and a dummy's verdict is good for a sandbox only; export it with a real model",
				a.Name,
				model,
			)
		}
	}
	return nil
}

func (s *Server) passedModels(a *bundle.Agent) []bundle.Model {
	return serve.Models(a, func(model string) bool {
		return model == a.Models[0].Name || slices.ContainsFunc(s.report.GetLanes(), func(lane *gatev1.Lane) bool {
			return lane.GetAgent() == a.Name && lane.GetModel() == model && lane.GetVerdict() == gatev1.Verdict_VERDICT_PASSED
		})
	})
}

// openRouter is called only for a bundle that has a model.
func (s *Server) openRouter() (err error) {
	if s.router != nil {
		return nil
	}
	if s.router, err = s.Router(); err != nil {
		return SettingError{err}
	}
	s.closers, s.models = append(s.closers, s.router.Close), map[string]*dependency{}
	return nil
}

func (s *Server) dependOnModel(model bundle.Model) *dependency {
	if s.models[model.Name] == nil {
		s.models[model.Name] = s.dependOn("model", model.Name, func(ctx context.Context) finding { return s.probeModel(ctx, model) })
	}
	return s.models[model.Name]
}

func (s *Server) verifyAgents() error {
	for _, a := range s.bundle.Agents {
		if err := s.openRouter(); err != nil {
			return err
		}
		for _, model := range s.passedModels(&a) {
			s.dependOnModel(model)
		}
	}
	return nil
}

func (s *Server) probeModel(ctx context.Context, model bundle.Model) finding {
	found, err := s.router.Probe(ctx, &modelv1.ProbeRequest{Model: model.Name})
	if err != nil {
		return finding{down: errors.New(status.Convert(err).Message())}
	}
	changed := model.CheckDigest(found.GetDigest())
	return finding{digest: found.GetDigest(), down: changed, refuses: changed != nil}
}

// A servedAgent is an agent behind its ask_ tool.
type servedAgent struct {
	*Server
	agent  *bundle.Agent
	passed []bundle.Model
}

func (s *Server) serveAgent(o *offer) {
	a := &servedAgent{Server: s, agent: s.bundle.Agent(strings.TrimPrefix(o.Name, bundle.AskPrefix))}
	a.passed = s.passedModels(a.agent)
	o.withheld, o.call = a.withheld, a.ask
}

// usableModels are those that answer. With none, or with one that has changed, the error says why.
func (a *servedAgent) usableModels() (names []string, err error) {
	for _, model := range a.passed {
		switch found := a.models[model.Name].latest.Load(); {
		case found.refuses:
			return nil, found.down
		case found.down == nil:
			names = append(names, model.Name)
		}
	}
	if len(names) == 0 {
		return nil, cmp.Or(a.models[a.passed[0].Name].down(), errors.New("no model answers"))
	}
	return names, nil
}

// withheld counts the agent's tools too: without one of them, it is not the agent that was tested.
func (a *servedAgent) withheld() error {
	_, err := a.usableModels()
	for _, name := range a.agent.Tools {
		err = cmp.Or(err, a.tools[name].withheld())
	}
	return err
}

func (a *servedAgent) ask(ctx context.Context, call *mcpserve.Call) (*mcp.CallToolResult, error) {
	e := &entry{
		Event: "call", Tool: call.Tool, Outcome: "invalid", Person: call.Principal,
		mask: a.mask.Fresh(), caller: call.Caller, run: call.Run,
		arguments: string(call.Arguments), known: true,
	}
	began := time.Now()
	result, err := a.play(ctx, call, e)
	if e.Time, e.took = time.Now(), time.Since(began); err != nil {
		e.result = status.Convert(err).Message()
		err = errors.New(e.result)
	}
	if a.audit.add(e); result != nil {
		return result, nil
	}
	return nil, err
}

// play fills in the audit log's entry. It has a result, even with an error, once the turn has begun.
func (a *servedAgent) play(ctx context.Context, call *mcpserve.Call, e *entry) (*mcp.CallToolResult, error) {
	message, id, err := mcpserve.ParseAsk(call.Arguments)
	opened := a.newRun(call)
	if err == nil && id != "" {
		opened, err = a.state.OpenRun(ctx, &registryv1.OpenRunRequest{
			Token: &registryv1.Token{Name: call.Principal}, RunId: id, Project: a.deployment, CallerJson: call.Caller,
		})
	}
	if err != nil {
		return nil, err
	}
	r := &request{Server: a.Server, call: call, agent: a.agent.Name}
	var calls []map[string]string
	var models []string
	masker := a.mask.Fresh
	turn := serve.Turn{Client: r.client(ctx), Agent: a.agent.Name, Message: message}
	turn.Observe = func(step *gatev1.Step, m func() *mask.Mask) {
		masker = m
		if used := serve.Used(step); used != nil {
			calls = append(calls, mcpserve.UsedTool(used.GetTool(), used.GetOutcome(), used.GetCallId()))
		} else if step.GetCall() != nil && call.Progress != nil {
			call.Progress(float64(len(calls)+1), 0, fmt.Sprintf("Calling %.128s", step.GetCall().GetTool()))
		}
		r.observe(step, m)
	}
	turn.Begin = func(context.Context, *serve.Version, *bundle.Agent) (_ serve.Play, err error) {
		e.Outcome = "broken"
		models, err = a.usableModels()
		return serve.Play{Models: models, Router: clientsRouter{a.router, ctx}}, err
	}
	done, err := a.engine.Chat(opened, turn)
	if e.mask = masker(); done == nil {
		return nil, err
	}
	if err == nil {
		e.Outcome = "ok"
	} else {
		for _, name := range models {
			a.models[name].doubt()
		}
	}
	return mcpserve.Reply(done.GetReply(), done.GetRunId(), calls, err), err
}

// clientsRouter ends a model's work when the client gives up, though not a tool's.
type clientsRouter struct {
	router Router
	client context.Context
}

func (r clientsRouter) Chat(
	ctx context.Context,
	request *modelv1.ChatRequest,
	_ ...grpc.CallOption,
) (*modelv1.ChatResponse, error) {
	forClient, cancel := context.WithCancel(r.client)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return r.router.Chat(forClient, request)
}
