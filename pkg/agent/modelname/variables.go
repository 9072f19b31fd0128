package modelname

import "strings"

var variables = map[string][]string{
	"ollama":    {"OLLAMA_HOST"},
	"openai":    {"OPENAI_API_KEY", "OPENAI_BASE_URL"},
	"groq":      {"GROQ_API_KEY", "GROQ_BASE_URL"},
	"anthropic": {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"},
	"google":    {"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_GEMINI_BASE_URL"},
}

// Variables lists those by which a model's provider is reached.
func Variables(name string) []string {
	provider, _, _ := strings.Cut(name, "/")
	return variables[provider]
}
