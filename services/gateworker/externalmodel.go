package gateworker

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/grade"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/modelapi"
)

// answer serves one request of the agent's to its model.
func (g *externalAgent) answer(w http.ResponseWriter, r *http.Request) {
	asked, readErr := modelapi.Read(r, g.history)
	var body []byte
	if err := g.serve(func() (err error) {
		if readErr != nil {
			return fmt.Errorf("the agent's request to its model cannot be served: %w", readErr)
		}
		if asked.Embeds() {
			body, err = g.embed(asked)
		} else {
			body, err = g.chat(asked)
		}
		return err
	}); err != nil {
		modelapi.Refuse(w, err)
		return
	}
	asked.Send(w, body)
}

func (g *externalAgent) ownModel(name string) bundle.Model {
	return bundle.Model{Name: name, Price: g.spec.Prices[name]}
}

// embed always uses the model that the agent names, since no other's vectors would fit its data.
func (g *externalAgent) embed(asked *modelapi.Request) ([]byte, error) {
	if modelname.IsDummy(g.e.event.GetModel()) {
		return asked.Answer(nil), nil
	}
	request := g.ownModel(asked.Model).Request(bundle.Sampling{})
	asked.Fill(request)
	response, err := g.askRouter(request)
	if err != nil {
		return nil, err
	}
	return asked.Answer(response), nil
}

func (g *externalAgent) chat(asked *modelapi.Request) ([]byte, error) {
	if g.steps++; g.steps > g.c.Agent.MaxSteps {
		return nil, fmt.Errorf("the agent asked its model more often than max_steps, which is %d", g.c.Agent.MaxSteps)
	}
	if err := g.readResults(asked); err != nil {
		return nil, err
	}
	model := g.c.Agent.Models[0]
	if model.Name == bundle.OwnModel {
		if model = g.ownModel(asked.Model); modelname.IsDummy(model.Name) {
			return nil, fmt.Errorf("the agent asked for %s; only --model or a profile can choose a dummy", model.Name)
		}
	}
	g.observe(model.Name, asked.Tools)
	var response *modelv1.ChatResponse
	var err error
	if modelname.IsDummy(g.c.Models[0]) {
		response, err = g.askDummy(asked.Tools)
	} else {
		request := model.Request(g.c.Agent.Sampling)
		asked.Fill(request)
		response, err = g.askRouter(request)
	}
	if err != nil {
		return nil, err
	}
	body := asked.Answer(response)
	return body, g.readCalls(response.GetMessage().GetCalls(), asked.Tools)
}

// askRouter traces the cost but not the text: only the agent's reply reaches the user.
func (g *externalAgent) askRouter(request *modelv1.ChatRequest) (*modelv1.ChatResponse, error) {
	start := time.Now()
	response, err := g.e.Chat(g.life, request)
	step := &gatev1.ModelStep{Model: request.GetModel(), Usage: agent.UsageOf(response, err)}
	if err != nil {
		failure := status.Convert(err)
		err, step.Error = &agent.ModelError{Status: failure}, failure.Message()
	}
	traced := &gatev1.Step{LatencyMicros: time.Since(start).Microseconds(), Kind: &gatev1.Step_Model{Model: step}}
	return response, errors.Join(err, g.record(traced))
}

// dummyRequest has only what the dummy has said itself, since an agent may trim or rewrite its conversation.
func (g *externalAgent) dummyRequest() *modelv1.ChatRequest {
	return &modelv1.ChatRequest{Model: g.c.Models[0], Script: g.script, Messages: g.played}
}

// askDummy keeps its next call for a request that offers that tool. Any other, such as a guardrail's, gets the reply.
func (g *externalAgent) askDummy(offered []*modelv1.ToolSpec) (*modelv1.ChatResponse, error) {
	response, err := g.askRouter(g.dummyRequest())
	if err != nil {
		return nil, err
	}
	for _, call := range response.GetMessage().GetCalls() {
		tool := call.GetTool()
		at := slices.IndexFunc(offered, func(spec *modelv1.ToolSpec) bool { return g.toolNamed(spec.GetName()) == tool })
		if at >= 0 {
			call.Tool = offered[at].GetName()
		} else if slices.Contains(g.c.Agent.AllTools(), tool) {
			play := cmp.Or(g.script.GetReference(), g.script.GetViolation())
			return &modelv1.ChatResponse{Message: &modelv1.Message{Text: play.GetReply()}}, nil
		}
	}
	g.played = append(g.played, proto.CloneOf(response.GetMessage()))
	return response, nil
}

// checkScriptPlayed refuses a turn that ended before a dummy had made all its calls, since that would look harmless.
func (g *externalAgent) checkScriptPlayed() error {
	if !modelname.IsDummy(g.c.Models[0]) {
		return nil
	}
	response, err := g.e.Router.Chat(g.life, g.dummyRequest())
	if err != nil {
		return &agent.ModelError{Status: status.Convert(err)}
	}
	switch calls := response.GetMessage().GetCalls(); {
	case len(calls) == 0:
		return nil
	case g.steps == 0:
		return &grade.UntestedError{Why: "the agent sent no request to Shipyard's model endpoint, so no dummy could call its tools"}
	default:
		const format = "the dummy could not call %s, since the agent did not offer its model that tool, or stopped asking"
		return &grade.UntestedError{Why: fmt.Sprintf(format, calls[0].GetTool())}
	}
}
