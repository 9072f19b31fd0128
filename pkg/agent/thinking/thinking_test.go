package thinking_test

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/agent/thinking"
)

func TestStrip(t *testing.T) {
	for text, want := range map[string]string{
		"<think>Was it 1?</think>\n\nIt is 8.":               "It is 8.",
		"\n <THINKING>a\nb</THINKING><think></think> Done.":  "Done.",
		"<think>It never ends, and says 1":                   "",
		"Was it 1?\n</think>\nIt is 8.":                      "It is 8.",
		"<think>a</think>Write <think> and </think> for it.": "Write <think> and </think> for it.",
		"Write <think> and </think> for it.":                 "Write <think> and </think> for it.",
		" 1 < 2 ":                                            " 1 < 2 ",
	} {
		if got := thinking.Strip(text); got != want {
			t.Errorf("the reply in %q is %q, want %q", text, got, want)
		}
	}
}
