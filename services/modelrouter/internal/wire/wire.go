// Package wire translates between a project's conversation and one that every provider accepts.
package wire

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/inputschema"
)

// maxName is the shortest limit on a tool's name among the providers.
const maxName = 64

// Names maps wire names back to the project's.
type Names map[string]string

// Encode returns req as a provider takes it: the bare model name, legal tool names, and a JSON
// object for every schema and every earlier call's arguments. Provider data goes only to the
// model that made it, and extra parameters only to their provider. The name is PROVIDER/MODEL. It leaves req unchanged.
func Encode(name string, req *modelv1.ChatRequest) (*modelv1.ChatRequest, Names, error) {
	provider, model, _ := strings.Cut(name, "/")
	out := &modelv1.ChatRequest{
		Model:    model,
		Sampling: req.GetSampling(),
		Tools:    make([]*modelv1.ToolSpec, len(req.GetTools())),
		Messages: make([]*modelv1.Message, len(req.GetMessages())),
	}
	if out.Sampling.GetExtraJson() != "" && out.Sampling.GetExtraProvider() != provider {
		out.Sampling = proto.CloneOf(out.Sampling)
		out.Sampling.ExtraJson = ""
	}
	names := make(Names, len(out.Tools))
	for i, tool := range req.GetTools() {
		spec, err := encodeTool(tool)
		if err != nil {
			return nil, nil, err
		}
		if other, taken := names[spec.Name]; taken {
			return nil, nil, fmt.Errorf("tools %q and %q would both be called %q; rename one", other, tool.GetName(), spec.Name)
		}
		names[spec.Name], out.Tools[i] = tool.GetName(), spec
	}
	for i, message := range req.GetMessages() {
		out.Messages[i] = encodeMessage(message, name)
	}
	return out, names, nil
}

func encodeTool(tool *modelv1.ToolSpec) (*modelv1.ToolSpec, error) {
	spec := &modelv1.ToolSpec{
		Name:        modelname.WireName(tool.GetName()),
		Description: tool.GetDescription(),
		InputSchema: tool.GetInputSchema(),
	}
	if spec.Name != legalName(tool.GetName()) {
		return nil, fmt.Errorf("tool name %q does not suit a model: use letters, digits, _, - and dots, "+
			"up to %d characters with a dot counting as two", tool.GetName(), maxName)
	}
	if spec.Name != tool.GetName() {
		// Instructions and policy messages use the project's name.
		spec.Description = strings.TrimSpace(spec.Description + " (Also known as " + tool.GetName() + ".)")
	}
	if spec.InputSchema == "" {
		spec.InputSchema = `{"type":"object","properties":{}}`
	} else if !isObject(spec.InputSchema) {
		return nil, fmt.Errorf("the input schema of tool %q is not a JSON object", tool.GetName())
	}
	spec.InputSchema, spec.Description = inputschema.Portable(spec.InputSchema, spec.Description)
	return spec, nil
}

// encodeMessage repairs the model's earlier mistakes as far as servers demand. They refuse a whole
// conversation over one, which would turn a gradable mistake into an outage.
func encodeMessage(message *modelv1.Message, model string) *modelv1.Message {
	out := &modelv1.Message{Role: message.GetRole(), Text: message.GetText(), CallId: message.GetCallId()}
	out.ProviderData = madeBy(model, message.GetProviderData())
	if message.GetTool() != "" {
		out.Tool = legalName(message.GetTool())
	}
	for _, call := range message.GetCalls() {
		arguments := call.GetArguments()
		if !isObject(arguments) {
			quoted, _ := json.Marshal(arguments) // A string always encodes.
			arguments = `{"malformed_arguments":` + string(quoted) + `}`
		}
		out.Calls = append(out.Calls, &modelv1.ToolCall{
			Id: call.GetId(), Tool: legalName(call.GetTool()), Arguments: arguments,
			ProviderData: madeBy(model, call.GetProviderData()),
		})
	}
	return out
}

func madeBy(model string, data *modelv1.ProviderData) *modelv1.ProviderData {
	if data.GetModel() != model {
		return nil
	}
	return data
}

// Sign names the model that made the provider data in reply.
func Sign(reply *modelv1.Message, model string) {
	if reply.ProviderData != nil {
		reply.ProviderData.Model = model
	}
	for _, call := range reply.Calls {
		if call.ProviderData != nil {
			call.ProviderData.Model = model
		}
	}
}

func legalName(tool string) string {
	name := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, modelname.WireName(tool))
	if name == "" {
		return "_"
	}
	return name[:min(len(name), maxName)]
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && gjson.Valid(text)
}

// Decode makes reply the next assistant message after history: the project's tool names, valid
// UTF-8, and an id on each call that no other has. A name that is not in names stays as written.
func Decode(reply *modelv1.Message, names Names, history []*modelv1.Message) {
	reply.Role = modelv1.Role_ROLE_ASSISTANT
	reply.Text = validText(reply.Text)
	if len(reply.Calls) == 0 {
		return
	}
	used := map[string]bool{}
	for _, message := range history {
		for _, call := range message.GetCalls() {
			used[call.GetId()] = true
		}
	}
	for _, call := range reply.Calls {
		if name, ok := names[call.Tool]; ok {
			call.Tool = name
		}
		call.Id, call.Tool, call.Arguments = validText(call.Id), validText(call.Tool), validText(call.Arguments)
		if strings.TrimSpace(call.Arguments) == "" {
			call.Arguments = "{}" // How some servers spell a call without arguments.
		}
		for n := len(used) + 1; call.Id == "" || used[call.Id]; n++ {
			call.Id = "call_" + strconv.Itoa(n)
		}
		used[call.Id] = true
	}
}

// Read makes a message of a reply that the agent gets as it came, so its ids and names must stay.
func Read(reply *modelv1.Message) {
	reply.Role, reply.Text, reply.ProviderData = modelv1.Role_ROLE_ASSISTANT, validText(reply.Text), nil
	for _, call := range reply.Calls {
		call.Id, call.Tool, call.Arguments = validText(call.Id), validText(call.Tool), validText(call.Arguments)
		call.ProviderData = nil
	}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
