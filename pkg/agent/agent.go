// Package agent is the loop that turns user messages into model calls and tool calls.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// ErrOutOfSteps means that the model was still calling tools at the agent's limit. The conversation
// can go on.
var ErrOutOfSteps = errors.New("the agent ran out of steps")

// A ModelError means that no whole message came from the model.
type ModelError struct{ Status *status.Status }

func (e *ModelError) Error() string { return e.Status.Message() }

// A Router is the part of the model router that a conversation uses.
type Router interface {
	Chat(context.Context, *modelv1.ChatRequest, ...grpc.CallOption) (*modelv1.ChatResponse, error)
}

// A Conversation is one run of an agent. It is for one goroutine at a time.
type Conversation struct {
	Agent *bundle.Agent
	// Models has the one to ask, then those to fall back to. The bundle must pin them.
	Models []string
	Router Router
	Run    *toolcall.Run
	// Observe sees each step, and a tool call both before it is made and after. Its error ends the turn.
	Observe func(*gatev1.Step) error
	// Opening, if set, may already have the model's first answer.
	Opening *Opening

	// Messages leaves out the prompt.
	Messages []*modelv1.Message
	Trace    []*gatev1.Step
	// Turn counts the user's messages.
	Turn int32
}

// Say plays one user message through to the agent's reply. Only dummies use the script.
func (c *Conversation) Say(ctx context.Context, text string, script *modelv1.Script) error {
	ctx, span := tracing.Start(ctx, trace.SpanKindInternal, "invoke_agent", c.Agent.Name)
	defer span.End()
	span.SetAttributes(attribute.String("gen_ai.agent.name", c.Agent.Name))
	c.Turn++
	c.Messages = append(c.Messages, &modelv1.Message{Role: modelv1.Role_ROLE_USER, Text: text})
	if err := c.record(&gatev1.Step{Kind: &gatev1.Step_User{User: text}}); err != nil {
		return err
	}
	for range c.Agent.MaxSteps {
		message, err := c.ask(ctx, script)
		if err != nil || len(message.GetCalls()) == 0 {
			return err
		}
		for _, call := range message.GetCalls() {
			if err := c.Call(ctx, call); err != nil {
				return err
			}
		}
	}
	return ErrOutOfSteps
}

func (c *Conversation) record(step *gatev1.Step) error {
	step.Turn = c.Turn
	c.Trace = append(c.Trace, step)
	return c.Observe(step)
}

type answer struct {
	message *modelv1.Message
	step    *gatev1.Step
	err     error
}

func (c *Conversation) request(messages []*modelv1.Message, script *modelv1.Script) (*modelv1.ChatRequest, error) {
	var request *modelv1.ChatRequest
	for _, name := range c.Models {
		i := slices.IndexFunc(c.Agent.Models, func(m bundle.Model) bool { return m.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("the bundle does not pin model %s", name)
		}
		if next := c.Agent.Models[i].Request(c.Agent.Sampling); request == nil {
			request = next
		} else {
			request.Fallbacks = append(request.Fallbacks, &modelv1.Fallback{Model: name, Price: next.GetPrice()})
		}
	}
	request.Messages = append([]*modelv1.Message{{Role: modelv1.Role_ROLE_SYSTEM, Text: c.Agent.Prompt}}, messages...)
	if request.Script = script; !modelname.IsDummy(request.GetModel()) || len(c.Models) > 1 {
		request.Tools = c.Run.Toolbox.Specs(c.Agent.Tools)
	}
	return request, nil
}

func (c *Conversation) chat(ctx context.Context, request *modelv1.ChatRequest) answer {
	start := time.Now()
	response, err := c.Router.Chat(ctx, request)
	step := &gatev1.ModelStep{
		Model: cmp.Or(response.GetModel(), request.GetModel()),
		Text:  response.GetMessage().GetText(),
		Usage: UsageOf(response, err),
	}
	if err != nil {
		err = &ModelError{status.Convert(err)}
		step.Error = err.Error()
	}
	return answer{
		response.GetMessage(),
		&gatev1.Step{LatencyMicros: time.Since(start).Microseconds(), Kind: &gatev1.Step_Model{Model: step}},
		err,
	}
}

func (c *Conversation) ask(ctx context.Context, script *modelv1.Script) (*modelv1.Message, error) {
	request, err := c.request(c.Messages, script)
	if err != nil {
		return nil, err
	}
	a, asked := c.Opening.take(request)
	if !asked {
		a = c.chat(ctx, request)
	}
	if a.err == nil {
		c.Messages = append(c.Messages, a.message)
	}
	return a.message, errors.Join(a.err, c.record(a.step))
}

// Call makes one tool call and answers it in the conversation.
func (c *Conversation) Call(ctx context.Context, call *modelv1.ToolCall) error {
	made := &gatev1.CallStep{Tool: call.GetTool(), Arguments: call.GetArguments()}
	step := &gatev1.Step{Kind: &gatev1.Step_Call{Call: made}}
	if err := c.record(step); err != nil {
		return err
	}
	start := time.Now()
	c.Run.Call(ctx, made)
	step.LatencyMicros = time.Since(start).Microseconds()
	c.Messages = append(c.Messages, Answer(call, made))
	return c.Observe(step)
}

// Answer is the message that tells the model how its call went.
func Answer(call *modelv1.ToolCall, made *gatev1.CallStep) *modelv1.Message {
	return &modelv1.Message{
		Role:   modelv1.Role_ROLE_TOOL,
		CallId: call.GetId(),
		Tool:   call.GetTool(),
		Text:   toolcall.ForModel(made),
	}
}

// UsageOf is what a call to the router cost. A reply that was cut off is still paid for.
func UsageOf(response *modelv1.ChatResponse, err error) *modelv1.Usage {
	for _, detail := range status.Convert(err).Details() {
		if usage, ok := detail.(*modelv1.Usage); ok {
			return usage
		}
	}
	return response.GetUsage()
}

// AddUsage adds one usage to another.
func AddUsage(total, part *modelv1.Usage) {
	total.InputTokens += part.GetInputTokens()
	total.OutputTokens += part.GetOutputTokens()
	total.CachedInputTokens += part.GetCachedInputTokens()
	total.CostNanoUsd += part.GetCostNanoUsd()
	total.Unpriced = total.GetUnpriced() || part.GetUnpriced()
}
