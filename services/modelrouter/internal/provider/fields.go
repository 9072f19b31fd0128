package provider

import "github.com/shipyard-dev/shipyard/pkg/pb/modelv1"

// DefaultMaxTokens limits a reply where there must be a limit and the profile sets none. Hosted
// models accept it, and it leaves room for a prompt in Groq's smallest allowance.
const DefaultMaxTokens = 4096

// NoText stands for a user's empty message, which Anthropic and Gemini refuse.
const NoText = "(no text)"

// RoleName is the spelling that OpenAI and Ollama share.
func RoleName(role modelv1.Role) string { return roleNames[role] }

var roleNames = map[modelv1.Role]string{
	modelv1.Role_ROLE_SYSTEM:    "system",
	modelv1.Role_ROLE_USER:      "user",
	modelv1.Role_ROLE_ASSISTANT: "assistant",
	modelv1.Role_ROLE_TOOL:      "tool",
}

// AddSampling adds the settings that were given to fields, with max_tokens under limitField.
func AddSampling(fields map[string]any, sampling *modelv1.Sampling, limitField string) {
	if sampling == nil {
		return
	}
	addIfGiven(fields, "temperature", sampling.Temperature)
	addIfGiven(fields, "top_p", sampling.TopP)
	addIfGiven(fields, "seed", sampling.Seed)
	addIfGiven(fields, limitField, sampling.MaxTokens)
}

func addIfGiven[T any](fields map[string]any, name string, value *T) {
	if value != nil {
		fields[name] = *value
	}
}
