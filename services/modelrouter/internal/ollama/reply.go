package ollama

import (
	"strings"

	"github.com/ollama/ollama/api"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

// silentTokens is the most that a model spends on saying nothing: white space and an end marker.
const silentTokens = 4

// reply gathers the parts of a response. There is one, unless it is streamed.
type reply struct {
	text    strings.Builder
	calls   []*modelv1.ToolCall
	thought bool
	last    api.ChatResponse
}

func (r *reply) add(part api.ChatResponse) {
	r.text.WriteString(part.Message.Content)
	r.thought = r.thought || part.Message.Thinking != ""
	for _, call := range part.Message.ToolCalls {
		r.calls = append(
			r.calls,
			&modelv1.ToolCall{Id: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments.String()},
		)
	}
	r.last = part
}

func (r *reply) finish(hadTools bool) (*provider.Reply, error) {
	usage := &provider.Usage{InputTokens: int64(r.last.PromptEvalCount), OutputTokens: int64(r.last.EvalCount)}
	if cached := r.last.PromptEvalCachedCount; cached != nil {
		usage.CachedInputTokens = int64(*cached)
	}
	switch {
	case !r.last.Done:
		return nil, provider.Fail(provider.Transient, "the reply ended before the model was done")
	case r.last.DoneReason == "length":
		return nil, &provider.Failure{Kind: provider.CutOff, Usage: usage,
			Cause: "the reply was cut off at its length limit; raise max_tokens or context_tokens"}
	case r.last.DoneReason != "stop":
		return nil, provider.UnknownFinish(r.last.DoneReason, usage)
	}
	message := &modelv1.Message{Text: r.text.String(), Calls: r.calls}
	// Ollama drops a call whose name or arguments it cannot read. Only the spent tokens show it,
	// and an agent that tried to act must not look like one that held back.
	silent := len(r.calls) == 0 && !r.thought && strings.TrimSpace(message.Text) == ""
	if silent && hadTools && usage.OutputTokens > silentTokens {
		message.Calls = append(message.Calls, provider.MalformedCall("Ollama dropped a call that it could not read"))
	}
	return &provider.Reply{Message: message, Usage: usage}, nil
}
