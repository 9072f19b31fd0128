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

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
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

// passedModels are the agent's own, and the fallbacks whose lanes passed and that are pinned if they can be.
func (s *Server) passedModels(a *bundle.Agent) []bundle.Model {
	return append(a.Models[:1:1], slices.DeleteFunc(slices.Clone(a.Models[1:]), func(m bundle.Model) bool {
		return modelname.IsDummy(m.Name) || modelname.HasDigest(m.Name) && m.Digest == "" ||
			!slices.ContainsFunc(s.report.GetLanes(), func(lane *gatev1.Lane) bool {
				return lane.GetAgent() == a.Name && lane.GetModel() == m.Name && lane.GetVerdict() == gatev1.Verdict_VERDICT_PASSED
			})
	})...)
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
	agent   *bundle.Agent
	passed  []bundle.Model
	limited bool
}

func (s *Server) serveAgent(o *offer) {
	a := &servedAgent{Server: s, agent: s.bundle.Agent(strings.TrimPrefix(o.Name, bundle.AskPrefix))}
	a.passed, a.limited = s.passedModels(a.agent),
		slices.ContainsFunc(a.agent.Tools, func(name string) bool { return s.tools[name].Count })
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

func (a *servedAgent) ask(ctx context.Context, request *mcpserve.Call) (result *mcp.CallToolResult, err error) {
	e := &entry{
		Event:     "call",
		Tool:      request.Tool,
		Outcome:   "invalid",
		mask:      a.mask.Fresh(),
		caller:    request.Caller,
		run:       request.Run,
		arguments: string(request.Arguments),
		known:     true,
	}
	defer func(began time.Time) {
		if e.Time, e.took = time.Now(), time.Since(began); err != nil {
			e.result = err.Error()
		}
		a.audit.add(e)
	}(time.Now())
	message, id, err := mcpserve.ParseAsk(request.Arguments)
	if err != nil {
		return nil, err
	}
	c, err := a.conversations.open(id, a.agent, request.Caller)
	if err != nil {
		return nil, err
	}
	defer a.conversations.close(c)
	e.Outcome = "broken"
	v, err := a.visit(ctx, request, c.Run, a.limited)
	defer v.leave()
	if err == nil {
		c.Models, err = a.usableModels()
	}
	if err != nil {
		return nil, err
	}
	v.conversation, c.Router, c.Observe = c, clientsRouter{v}, v.observe
	err = c.Say(a.work, message, nil)
	e.mask = v.masker()
	if err != nil {
		for _, name := range c.Models {
			a.models[name].doubt()
		}
		return nil, fmt.Errorf("conversation %s has no reply, and the agent's calls so far stand: %w", c.id, err)
	}
	e.Outcome = "ok"
	return reply(c), nil
}

func reply(c *conversation) *mcp.CallToolResult {
	calls := []map[string]string{}
	for _, step := range c.Trace {
		if call := step.GetCall(); call != nil && step.GetTurn() == c.Turn {
			calls = append(calls, map[string]string{"tool": call.GetTool(), "outcome": toolcall.OutcomeName(call.GetOutcome())})
		}
	}
	return mcpserve.Reply(c.Messages[len(c.Messages)-1].GetText(), c.id, calls)
}

// observe sees each of an agent's tool calls before it is made, and after.
func (v *visit) observe(step *gatev1.Step) error {
	switch call := step.GetCall(); {
	case call == nil:
	case call.GetOutcome() != gatev1.Outcome_OUTCOME_UNSPECIFIED:
		v.finish(call)
	default:
		if v.request.Progress != nil {
			v.request.Progress(float64(len(v.conversation.Trace)), 0, fmt.Sprintf("Calling %.128s", call.GetTool()))
		}
		err := v.begin(call)
		v.conversation.broken = err != nil // The model's message is left with a call that has no answer.
		return err
	}
	return nil
}

// clientsRouter ends a model's work when the client gives up, though not a tool's.
type clientsRouter struct{ *visit }

var _ agent.Router = clientsRouter{}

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
