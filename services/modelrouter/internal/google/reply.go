package google

import (
	"cmp"
	"encoding/json"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/modelrouter/internal/provider"
)

type response struct {
	Candidates []struct {
		Content       content
		FinishReason  string
		FinishMessage string
	}
	PromptFeedback struct{ BlockReason string }
	UsageMetadata  *struct {
		PromptTokenCount, CachedContentTokenCount, ToolUsePromptTokenCount uint32
		CandidatesTokenCount, ThoughtsTokenCount                           uint32
	}
}

// A textMark is one part of a message's text, in its provider data.
type textMark struct {
	Bytes     uint32 `json:"bytes,omitempty"`
	Thought   string `json:"thought,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// A callMark is a call's provider data. The id is Gemini's own, which may be empty or repeated.
type callMark struct {
	ID        string `json:"id,omitempty"`
	Signature string `json:"signature,omitempty"`
}

func decodeReply(body []byte) (*provider.Reply, error) {
	var reply response
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, provider.Fail(provider.Transient, "the reply is not generated content (%v): %s", err, body)
	}
	var usage *provider.Usage
	if u := reply.UsageMetadata; u != nil {
		usage = &provider.Usage{
			InputTokens:       int64(u.PromptTokenCount) + int64(u.ToolUsePromptTokenCount),
			CachedInputTokens: int64(u.CachedContentTokenCount),
			OutputTokens:      int64(u.CandidatesTokenCount) + int64(u.ThoughtsTokenCount),
		}
	}
	if reason := reply.PromptFeedback.BlockReason; reason != "" {
		return nil, provider.Fail(provider.CutOff, "the prompt was blocked by the provider's content filter: %s", reason).Using(usage)
	}
	if len(reply.Candidates) == 0 {
		return nil, provider.Fail(provider.Transient, "the reply has no candidates: %s", body).Using(usage)
	}
	candidate := reply.Candidates[0]
	switch reason := candidate.FinishReason; reason {
	case "STOP": // Also when it calls tools.
		return &provider.Reply{Message: decodeParts(candidate.Content.Parts), Usage: usage}, nil
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS":
		return provider.Malformed(cmp.Or(candidate.FinishMessage, reason), usage), nil
	case "MAX_TOKENS", "CONTINUATION":
		return nil, provider.AtLengthLimit(usage)
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION", "MODEL_ARMOR":
		return nil, provider.Fail(provider.CutOff, "the reply was cut off by the provider's content filter: %s", reason).Using(usage)
	case "MISSING_THOUGHT_SIGNATURE", "PUP_LIMITED_DISABLED":
		return nil, provider.Fail(provider.Permanent, "the request was refused: %s", reason).Using(usage)
	default:
		return nil, provider.UnknownFinish(reason, usage)
	}
}

func decodeParts(parts []part) *modelv1.Message {
	message, signed := &modelv1.Message{}, false
	var marks []textMark
	for _, p := range parts {
		if p.Call != nil {
			message.Calls = append(message.Calls, &modelv1.ToolCall{
				Id: p.Call.ID, Tool: p.Call.Name, Arguments: string(p.Call.Args),
				ProviderData: writeData(callMark{p.Call.ID, p.Signature}),
			})
			continue
		}
		mark := textMark{Signature: p.Signature}
		if p.Text != nil && p.Thought {
			mark.Thought = *p.Text
		} else if p.Text != nil {
			message.Text, mark.Bytes = message.Text+*p.Text, uint32(len(*p.Text))
		}
		if mark != (textMark{}) {
			marks, signed = append(marks, mark), signed || p.Signature != ""
		}
	}
	if signed {
		message.ProviderData = writeData(marks)
	}
	return message
}

func writeData(value any) *modelv1.ProviderData {
	content, _ := json.Marshal(value) // Strings and numbers always encode.
	return &modelv1.ProviderData{Content: content}
}
