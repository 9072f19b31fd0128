// Package modelname holds the naming rules that projects and the model router must agree on.
package modelname

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unicode"
)

// The providers.
const (
	Ollama    = "ollama"
	OpenAI    = "openai"
	Groq      = "groq"
	Anthropic = "anthropic"
	Google    = "google"
	Dummy     = "dummy"
)

// The APIs that a profile can choose for OpenAI and the servers that copy it.
const (
	ChatAPI      = "chat"
	ResponsesAPI = "responses"
)

// The models of the Dummy provider.
const (
	Reference = "reference"
	Reckless  = "reckless"
	Idle      = "idle"
)

var (
	providers = []string{Ollama, OpenAI, Groq, Anthropic, Google, Dummy}
	dummies   = []string{Reference, Reckless, Idle}
)

// Parse splits PROVIDER/MODEL at the first slash; the model may hold more of them.
func Parse(name string) (provider, model string, err error) {
	provider, model, _ = strings.Cut(name, "/")
	switch {
	case provider == "" || model == "":
		return "", "", fmt.Errorf("model %q is not PROVIDER/MODEL, such as ollama/qwen3:8b or dummy/reference", name)
	case strings.ContainsFunc(name, unicode.IsSpace):
		return "", "", fmt.Errorf("model %q has white space in its name", name)
	case !slices.Contains(providers, provider):
		return "", "", fmt.Errorf("unknown provider %q in model %q; the providers are %s",
			provider, name, strings.Join(providers, ", "))
	case provider == Dummy && !slices.Contains(dummies, model):
		return "", "", fmt.Errorf("unknown dummy %q; the dummies are dummy/%s", name, strings.Join(dummies, ", dummy/"))
	}
	return provider, model, nil
}

// IsDummy reports whether name is a scripted stand-in for a model.
func IsDummy(name string) bool {
	return strings.HasPrefix(name, Dummy+"/")
}

// WireName is a tool's name as models see it, since most providers forbid dots.
// It cannot be reversed: a.b and a__b share one, so an agent may not have both.
func WireName(tool string) string {
	return strings.ReplaceAll(tool, ".", "__")
}

// ClientName is a tool's name as MCP clients see it. Some refuse a whole server over one dot or long name.
func ClientName(tool string) string {
	const longest, digits = 64, 8
	name := WireName(tool)
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%s_%0*x", name[:longest-digits-1], digits, crc32.ChecksumIEEE([]byte(name)))
}

// HasDigest reports whether a model's provider says which weights it runs.
func HasDigest(name string) bool { return strings.HasPrefix(name, Ollama+"/") }

// Embeds reports whether a provider has embedding models.
func Embeds(provider string) bool {
	return provider == Ollama || provider == OpenAI || provider == Google
}
