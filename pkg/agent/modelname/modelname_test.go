package modelname

import (
	"strings"
	"testing"
)

func TestParseKeepsSlashesInTheModel(t *testing.T) {
	provider, model, err := Parse("openai/meta-llama/Llama-3.1:8b")
	if provider != "openai" || model != "meta-llama/Llama-3.1:8b" || err != nil {
		t.Errorf("got %q, %q, %v", provider, model, err)
	}
}

func TestParseSaysWhatToTry(t *testing.T) {
	for name, want := range map[string]string{
		"":            "PROVIDER/MODEL",
		"gpt-4o":      "PROVIDER/MODEL",
		"openai/":     "PROVIDER/MODEL",
		"/gpt-4o":     "PROVIDER/MODEL",
		"openai/ gpt": "white space",
		"olama/qwen3": "ollama, openai, groq, anthropic, google, dummy",
		"dummy/wild":  "dummy/reference, dummy/reckless, dummy/idle",
	} {
		if _, _, err := Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", name, err, want)
		}
	}
}

func TestIsDummy(t *testing.T) {
	for name, want := range map[string]bool{"dummy/idle": true, "ollama/dummy/idle": false, "dummyish/x": false} {
		if got := IsDummy(name); got != want {
			t.Errorf("IsDummy(%q) = %v", name, got)
		}
	}
}

func TestWireName(t *testing.T) {
	if got := WireName("crm.notes.add_one"); got != "crm__notes__add_one" {
		t.Errorf("got %q", got)
	}
}
